#include "container/jsonc.h"

#include "base/memory.h"

#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

const char *const jsonc_mark_openings[] = {
    [JSONC_ADDED] = "/* added by snigate ",
    [JSONC_CREATED] = "/* made for snigate ",
    [JSONC_REPLACED] = "/* snigate replaced: ",
    [JSONC_REMOVED] = "/* snigate removed: ",
};

struct parser {
    struct jsonc *document;
    struct reader rest;
    struct jsonc_value *unmarked; /* the item just read, to which a mark would belong */
    struct error *error;
};

static size_t offset(const struct parser *parser)
{
    return parser->document->text.length - parser->rest.length;
}

static bool fail_at(const struct parser *parser, size_t place, const char *problem)
{
    const char *text = buffer_text(&parser->document->text);
    size_t line = 1;

    for (size_t i = 0; i < place; i++)
        line += text[i] == '\n';
    error_set(parser->error, "%s:%zu: %s", parser->document->name, line, problem);
    return error_fix(parser->error,
                     "the file must be one JSON object, in UTF-8; comments and trailing commas are fine");
}

static bool fail(const struct parser *parser, const char *problem)
{
    return fail_at(parser, offset(parser), problem);
}

static bool is_space(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static bool is_within_line(uint8_t byte)
{
    return byte != '\r' && byte != '\n';
}

static bool is_literal_byte(uint8_t byte)
{
    return isalnum(byte) || byte == '+' || byte == '-' || byte == '.';
}

static bool note_mark(struct parser *parser, size_t start)
{
    struct jsonc *document = parser->document;
    struct reader comment = reader_of(document->text.data + start, offset(parser) - start - strlen("*/"));
    struct jsonc_mark mark = {.kind = JSONC_ADDED, .start = start, .end = offset(parser)};

    while (mark.kind <= JSONC_REMOVED && !reader_accept(&comment, jsonc_mark_openings[mark.kind]))
        mark.kind++;
    if (mark.kind > JSONC_REMOVED || (mark.kind != JSONC_REMOVED && !parser->unmarked))
        return true;
    if (document->mark_count == JSONC_MARKS_MAX)
        return fail(parser, "more than 256 of snigate's edits in one file");
    if (mark.kind != JSONC_REMOVED) {
        mark.value = parser->unmarked;
        parser->unmarked->item_end = mark.end;
    }
    parser->unmarked = NULL;
    document->marks = must_grow(document->marks, document->mark_count, sizeof mark);
    document->marks[document->mark_count++] = mark;
    return true;
}

static bool skip_blanks(struct parser *parser)
{
    for (;;) {
        reader_while(&parser->rest, is_space);
        size_t start = offset(parser);

        if (reader_accept(&parser->rest, "//")) {
            reader_while(&parser->rest, is_within_line);
            continue;
        }
        if (!reader_accept(&parser->rest, "/*")) {
            parser->unmarked = NULL;
            return true;
        }
        while (!reader_accept(&parser->rest, "*/"))
            if (!reader_skip(&parser->rest, 1))
                return fail_at(parser, start, "this comment is never closed");
        if (!note_mark(parser, start))
            return false;
    }
}

/* Finds where a string or a literal ends, and leaves it to jansson to judge and decode. */
static bool read_scalar(struct parser *parser, char **text)
{
    struct reader start = parser->rest;
    bool quoted = reader_accept(&parser->rest, "\"");

    for (uint8_t byte; quoted && reader_u8(&parser->rest, &byte) && byte != '"';)
        if (byte == '\\' && !reader_skip(&parser->rest, 1))
            break;
    if (!quoted)
        reader_while(&parser->rest, is_literal_byte);

    struct reader token = reader_consumed(start, parser->rest);
    json_t *value = json_loadb((const char *)token.data, token.length, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
    if (!value) {
        parser->rest = start;
        return fail(parser, quoted ? "this string is not closed, or holds a bad escape or byte" : "expected a value");
    }
    *text = must_copy(quoted ? reader_of_text(json_string_value(value)) : token);
    json_decref(value);
    return true;
}

/* Readers differ on which of two equal keys counts, so an edit to either could be lost. */
static bool read_key(struct parser *parser, struct jsonc_value *item, json_t *seen)
{
    if (reader_peek(&parser->rest) != '"')
        return fail(parser, "expected a key in double quotes");
    if (!read_scalar(parser, &item->key))
        return false;
    if (json_object_get(seen, item->key) || json_object_set_new(seen, item->key, json_null()) != 0)
        return fail(parser, "this key is given twice");
    if (!skip_blanks(parser))
        return false;
    return reader_accept(&parser->rest, ":") ? skip_blanks(parser) : fail(parser, "expected a colon");
}

static struct jsonc_value *append_item(struct jsonc_value *container, size_t start)
{
    struct jsonc_value *item = must_allocate(1, sizeof *item);

    *item = (struct jsonc_value){.parent = container, .previous = container->last, .item_start = start};
    *(container->last ? &container->last->next : &container->first) = item;
    container->last = item;
    return item;
}

static bool read_value(struct parser *parser, struct jsonc_value *value, int depth);

static bool read_items(struct parser *parser, struct jsonc_value *container, json_t *seen, int depth)
{
    while (skip_blanks(parser)) {
        if (reader_accept(&parser->rest, container->type == JSONC_OBJECT ? "}" : "]"))
            return true;
        if (reader_done(&parser->rest))
            return fail_at(parser, container->start, "this bracket is never closed");
        if (container->last && !container->last->comma)
            return fail(parser, "expected a comma or a closing bracket");

        struct jsonc_value *item = append_item(container, offset(parser));
        if ((container->type == JSONC_OBJECT && !read_key(parser, item, seen)) || !read_value(parser, item, depth + 1))
            return false;
        parser->unmarked = item;
        if (!skip_blanks(parser))
            return false;
        if (reader_accept(&parser->rest, ","))
            item->comma = offset(parser) - 1;
    }
    return false;
}

static bool read_value(struct parser *parser, struct jsonc_value *value, int depth)
{
    int first = reader_peek(&parser->rest);
    bool read;

    if (depth > JSONC_DEPTH_MAX)
        return fail(parser, "values are nested more than 64 deep");
    value->start = offset(parser);
    if (reader_accept(&parser->rest, "{") || reader_accept(&parser->rest, "[")) {
        json_t *seen = first == '{' ? json_object() : NULL;

        value->type = first == '{' ? JSONC_OBJECT : JSONC_ARRAY;
        read = read_items(parser, value, seen, depth);
        json_decref(seen);
    } else {
        value->type = first == '"' ? JSONC_STRING : JSONC_LITERAL;
        read = read_scalar(parser, &value->text);
    }
    value->end = value->item_end = offset(parser);
    return read;
}

bool jsonc_parse(struct jsonc *document, const char *name, struct reader text, struct error *error)
{
    *document = (struct jsonc){.name = name};
    if (text.length > JSONC_SIZE_MAX)
        return error_set(error, "%s is larger than the limit of %zu KiB", name, JSONC_SIZE_MAX / KIB);
    buffer_add_reader(&document->text, text);
    must_be_whole(&document->text);
    document->root = must_allocate(1, sizeof *document->root);

    struct parser parser = {document, buffer_reader(&document->text), NULL, error};
    reader_accept(&parser.rest, "\xEF\xBB\xBF");
    if (!skip_blanks(&parser))
        return false;
    if (reader_peek(&parser.rest) != '{')
        return fail(&parser, "expected {");
    if (!read_value(&parser, document->root, 1) || !skip_blanks(&parser))
        return false;
    return reader_done(&parser.rest) || fail(&parser, "there is more after the last }");
}

static void free_values(struct jsonc_value *value)
{
    for (struct jsonc_value *next; value; value = next) {
        next = value->next;
        free_values(value->first);
        free(value->key);
        free(value->text);
        free(value);
    }
}

void jsonc_free(struct jsonc *document)
{
    free_values(document->root);
    free(document->marks);
    buffer_free(&document->text);
    *document = (struct jsonc){0};
}

const struct jsonc_value *jsonc_first(const struct jsonc_value *container)
{
    return container ? container->first : NULL;
}

const struct jsonc_value *jsonc_member(const struct jsonc_value *object, const char *key)
{
    for (const struct jsonc_value *item = jsonc_first(object); item; item = item->next)
        if (item->key && strcmp(item->key, key) == 0)
            return item;
    return NULL;
}

const char *jsonc_text(const struct jsonc_value *value)
{
    return value && value->text ? value->text : "";
}

const struct jsonc_value *jsonc_top(const struct jsonc *document, const char *key)
{
    return jsonc_member(document->root, key);
}

struct reader jsonc_source(const struct jsonc *document, const struct jsonc_value *value)
{
    return reader_of(document->text.data + value->start, value->end - value->start);
}
