#include "container/compose.h"

#include "base/tree.h"

#include <stdlib.h>
#include <string.h>
#include <yaml.h>

#define VALUE_WEIGHT 16
/* Starts the key of a value that is to replace, not join, an earlier file's. */
#define REPLACING '!'

struct loader {
    yaml_parser_t parser;
    yaml_event_t event;
    json_t *anchors; /* name: [value, weight, height] */
    size_t weight;
    int deepest; /* the greatest depth within the value being read, through aliases too */
    const char *name;
    struct error *error;
};

static bool fail(const struct loader *loader, size_t line, const char *problem)
{
    error_set(loader->error, "%s:%zu: %s", loader->name, line + 1, problem);
    return error_fix(loader->error, "see what compose makes of it: docker compose -f %s config", loader->name);
}

static json_t *reject(const struct loader *loader, const char *problem)
{
    fail(loader, loader->event.start_mark.line, problem);
    return NULL;
}

static bool advance(struct loader *loader)
{
    yaml_event_delete(&loader->event);
    if (yaml_parser_parse(&loader->parser, &loader->event))
        return true;
    return fail(loader, loader->parser.problem_mark.line, loader->parser.problem ? loader->parser.problem : "bad YAML");
}

struct properties {
    const char *anchor, *tag;
};

static struct properties properties_of(const yaml_event_t *event)
{
    if (event->type == YAML_SCALAR_EVENT)
        return (struct properties){(char *)event->data.scalar.anchor, (char *)event->data.scalar.tag};
    if (event->type == YAML_SEQUENCE_START_EVENT)
        return (struct properties){(char *)event->data.sequence_start.anchor, (char *)event->data.sequence_start.tag};
    if (event->type == YAML_MAPPING_START_EVENT)
        return (struct properties){(char *)event->data.mapping_start.anchor, (char *)event->data.mapping_start.tag};
    return (struct properties){0};
}

static bool has_tag(const yaml_event_t *event, const char *tag)
{
    const char *own = properties_of(event).tag;

    return own && strcmp(own, tag) == 0;
}

static json_t *read_scalar(struct loader *loader)
{
    struct reader text = reader_of(loader->event.data.scalar.value, loader->event.data.scalar.length);
    uint64_t number;

    loader->weight += text.length;
    if (loader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE) {
        if (text.length == 0 || reader_equals_nocase(text, "null") || reader_equals(text, "~"))
            return json_null();
        if (reader_equals_nocase(text, "true") || reader_equals_nocase(text, "false"))
            return json_boolean(reader_equals_nocase(text, "true"));
        if (reader_decimal(text, INT32_MAX, &number))
            return json_integer((json_int_t)number);
    }
    json_t *string = json_stringn((const char *)text.data, text.length);
    return string ? string : reject(loader, "this text is not UTF-8");
}

static json_t *read_alias(struct loader *loader, int depth)
{
    const json_t *entry = json_object_get(loader->anchors, (const char *)loader->event.data.alias.anchor);

    if (!entry)
        return reject(loader, "this alias has no anchor before it");
    loader->weight += (size_t)json_integer_value(json_array_get(entry, 1));
    loader->deepest = depth + (int)json_integer_value(json_array_get(entry, 2));
    return json_incref(json_array_get(entry, 0));
}

static json_t *read_value(struct loader *loader, int depth);

static bool read_element(struct loader *loader, json_t *array, int depth)
{
    json_t *value = read_value(loader, depth);

    return value && json_array_append_new(array, value) == 0;
}

static void merge_key(json_t *object, json_t *value)
{
    json_object_update_missing(object, value);
    for (size_t i = 0; i < json_array_size(value); i++)
        json_object_update_missing(object, json_array_get(value, i));
    json_decref(value);
}

static bool read_pair(struct loader *loader, json_t *object, int depth)
{
    if (loader->event.type != YAML_SCALAR_EVENT)
        return fail(loader, loader->event.start_mark.line, "a key must be plain text");

    char *marked = must_format("%c%s", REPLACING, (const char *)loader->event.data.scalar.value);
    const char *key = marked + 1;
    loader->weight += strlen(key);
    bool read = advance(loader);
    bool resets = read && has_tag(&loader->event, "!reset");
    bool replaces = resets || (read && has_tag(&loader->event, "!override"));
    json_t *value = read ? read_value(loader, depth) : NULL;

    read = value != NULL;
    if (read && resets) {
        json_decref(value);
        value = json_null();
    }
    if (read && strcmp(key, "<<") == 0)
        merge_key(object, value);
    else if (read && json_object_set_new(object, replaces ? marked : key, value) != 0)
        read = fail(loader, loader->event.start_mark.line, "this key is not UTF-8");
    free(marked);
    return read;
}

static json_t *read_container(struct loader *loader, int depth)
{
    bool is_mapping = loader->event.type == YAML_MAPPING_START_EVENT;
    json_t *container = is_mapping ? json_object() : json_array();

    while (advance(loader)) {
        if (loader->event.type == YAML_MAPPING_END_EVENT || loader->event.type == YAML_SEQUENCE_END_EVENT)
            return container;
        if (!(is_mapping ? read_pair : read_element)(loader, container, depth + 1))
            break;
    }
    json_decref(container);
    return NULL;
}

static json_t *read_value(struct loader *loader, int depth)
{
    if (depth > COMPOSE_DEPTH_MAX)
        return reject(loader, "values are nested more than 32 deep");

    const char *named = properties_of(&loader->event).anchor;
    char *anchor = named ? must_copy(reader_of_text(named)) : NULL;
    size_t weight_before = loader->weight;
    int deepest_before = loader->deepest;
    json_t *value;

    loader->deepest = depth;
    loader->weight += VALUE_WEIGHT;
    if (loader->event.type == YAML_ALIAS_EVENT)
        value = read_alias(loader, depth);
    else
        value = loader->event.type == YAML_SCALAR_EVENT ? read_scalar(loader) : read_container(loader, depth);
    if (value && (loader->weight > COMPOSE_WEIGHT_MAX || loader->deepest > COMPOSE_DEPTH_MAX)) {
        json_decref(value);
        value = reject(loader, "the file is too large or too deep, with its aliases written out");
    }
    if (value && anchor)
        json_object_set_new(loader->anchors, anchor,
                            json_pack("[Oii]", value, (int)(loader->weight - weight_before), loader->deepest - depth));
    if (deepest_before > loader->deepest)
        loader->deepest = deepest_before;
    free(anchor);
    return value;
}

/* Aliases share their values, so each is copied before a later file can change it. */
static void merge(json_t *model, json_t *layer)
{
    const char *marked;
    json_t *value;

    json_object_foreach (layer, marked, value) {
        const char *key = marked + (marked[0] == REPLACING);

        if (key != marked)
            json_object_del(model, key);
        json_t *earlier = json_object_get(model, key);

        if (json_is_array(value) && json_is_array(earlier)) {
            json_array_extend(earlier, value);
        } else if (json_is_object(value)) {
            if (!json_is_object(earlier))
                json_object_set_new(model, key, json_object());
            merge(json_object_get(model, key), value);
        } else if (!earlier || !json_is_null(value)) {
            json_object_set_new(model, key, json_copy(value));
        }
    }
}

static bool merge_documents(struct loader *loader, json_t *model)
{
    while (advance(loader)) {
        if (loader->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (loader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;

        json_t *layer = advance(loader) ? read_value(loader, 1) : NULL;
        if (!layer)
            return false;
        bool is_mapping = json_is_object(layer) || json_is_null(layer);
        merge(model, layer);
        json_decref(layer);
        if (!is_mapping)
            return fail(loader, 0, "a compose file is a mapping, with the key \"services\"");
    }
    return false;
}

bool compose_merge_text(json_t *model, const char *name, struct reader text, struct error *error)
{
    struct loader loader = {.name = name, .error = error};

    if (!yaml_parser_initialize(&loader.parser))
        return error_set(error, "out of memory");
    loader.anchors = json_object();
    yaml_parser_set_input_string(&loader.parser, text.length > 0 ? text.data : (const uint8_t *)"", text.length);
    bool merged = merge_documents(&loader, model);
    yaml_event_delete(&loader.event);
    yaml_parser_delete(&loader.parser);
    json_decref(loader.anchors);
    return merged;
}

json_t *compose_read(const char *root, const struct string_list *files, struct error *error)
{
    json_t *model = json_object();

    for (size_t i = 0; model && i < files->count; i++) {
        struct buffer text = {0};
        mode_t mode;

        if (tree_read(root, files->items[i], COMPOSE_SIZE_MAX, &text, &mode, error) != FILE_OK ||
            !compose_merge_text(model, files->items[i], buffer_reader(&text), error)) {
            json_decref(model);
            model = NULL;
        }
        buffer_free(&text);
    }
    return model;
}

const char *compose_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}
