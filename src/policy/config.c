/* Walks a YAML policy, and hands each value of its `proxy:` section to the key's reader. */
#include "policy/document.h"
#include "policy/hostfile.h"
#include "policy/preset.h"
#include "policy/schema.h"
#include "policy/spelling.h"

#include <stdlib.h>
#include <string.h>

struct walk {
    struct config config;
    struct document document;
    uint32_t section_line;
    struct {
        uint32_t line; /* 0 if the file does not have the key */
        size_t group, count;
    } keys[SCHEMA_KEYS_MAX];
};

static bool reject(struct walk *walk, const char *fix)
{
    error_fix(walk->document.error, "%s", fix);
    return document_fail(&walk->document);
}

static bool deliver(struct walk *walk, const struct key *key, struct reader value)
{
    bool is_bulk = key->holds_rules && (key->list == LIST_ALLOW || key->list == LIST_DENY);

    if (is_bulk && loader_has_seen_enough(walk->config.loader, walk->keys[key - schema_keys].count++))
        return true;
    walk->config.place.line = walk->document.place.line;
    return key->read(&walk->config, value, walk->document.error) || document_fail(&walk->document);
}

static bool read_words(struct walk *walk, const struct key *key)
{
    struct reader rest = document_scalar(&walk->document), word;

    while (text_next_word(&rest, &word)) {
        /* Lines of "-name" make one string in YAML, and their rules would quietly match nothing. */
        if (reader_peek(&word) == '-') {
            error_set(walk->document.error, "\"%.*s\" starts with a dash, but is no item of a list",
                      READER_PRINTF(word));
            return reject(walk, "start each item on a line of its own, with a space after the dash");
        }
        if (!deliver(walk, key, word))
            return false;
    }
    return true;
}

static bool read_item(struct walk *walk, const struct key *key)
{
    struct document *document = &walk->document;

    if (!document_check_literal(document))
        return false;
    if (!document_is(document, YAML_SCALAR_EVENT)) {
        error_set(document->error, "an item of `%s` is itself a list or a mapping", key->name);
        return reject(walk,
                      "write a port with no space, as in git.example.com:22, and IPv6 in quotes: \"[fd00::1]:22\"");
    }
    if (document_is_null(document)) {
        error_set(document->error, "an item of `%s` is empty", key->name);
        return reject(walk, "fill it in, or remove its dash");
    }
    return deliver(walk, key, reader_trimmed(document_scalar(document)));
}

static bool read_value(struct walk *walk, const struct key *key)
{
    struct document *document = &walk->document;
    struct reader scalar = reader_trimmed(document_scalar(document));

    if (key->shape == SHAPE_IGNORED)
        return document_skip(document);
    if (!document_check_literal(document))
        return false;
    if (document_is(document, YAML_SEQUENCE_START_EVENT) && key->shape != SHAPE_VALUE) {
        while (document_next(document) && !document_is(document, YAML_SEQUENCE_END_EVENT))
            if (!read_item(walk, key))
                return false;
        return document_is(document, YAML_SEQUENCE_END_EVENT);
    }
    if (key->shape != SHAPE_VALUE && document_is_null(document))
        return true;
    if (document_is(document, YAML_SCALAR_EVENT) && key->shape == SHAPE_WORDS)
        return read_words(walk, key);
    if (!document_is_null(document) && !reader_done(&scalar))
        return deliver(walk, key, scalar);
    error_set(document->error, "`%s` takes %s", key->name, key->shape == SHAPE_VALUE ? "one value" : "a list");
    return reject(walk, key->shape == SHAPE_VALUE ? "write the value after the colon, or remove the key"
                                                  : "write [first, second], or one `- item` a line");
}

static const struct key *find_key(struct reader name)
{
    for (const struct key *key = schema_keys; key->name; key++)
        if (reader_equals_nocase(name, key->name))
            return key;
    return NULL;
}

static const char *guess_key(struct reader name)
{
    static const char *const synonyms[][2] = {
        {"allow", "domains"}, {"allowed", "domains"}, {"allowlist", "domains"}, {"hosts", "domains"},
        {"block", "deny"},    {"blocked", "deny"},    {"blocklist", "deny"},    {"dns", "dns_servers"},
    };
    struct guess guess = {.typed = name};

    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (reader_equals_nocase(name, synonyms[i][0]))
            return synonyms[i][1];
    for (const struct key *key = schema_keys; key->name; key++)
        guess_consider(&guess, key->name);
    return guess.best;
}

static bool unknown_key(struct walk *walk, struct reader name)
{
    struct error *error = walk->document.error;
    const char *meant = guess_key(name);

    error_set(error, "`proxy` has no key \"%.*s\"", READER_PRINTF(name));
    if (!meant)
        return reject(walk, "the usual keys are mode, presets, domains, files, deny, ask, ports, private and enforce");
    error_fix(error, "write: %s", meant);
    return document_fail(&walk->document);
}

static bool repeated_key(struct walk *walk, const char *name, uint32_t first_line)
{
    error_set(walk->document.error, "`%s` is repeated; the first is on line %u", name, first_line);
    return reject(walk, "merge the two into one");
}

static bool check_scope(struct walk *walk, const struct key *key)
{
    if (key->scope == SCOPE_SYSTEM && walk->config.place.layer != LAYER_SYSTEM) {
        error_set(walk->document.error, "only the system's file may set `%s`", key->name);
        return reject(walk, "move it to " POLICY_SYSTEM_FILE);
    }
    if (key->scope == SCOPE_HOST && walk->config.in_project) {
        error_set(walk->document.error, "`%s` concerns the host, so a project's file may not set it", key->name);
        return reject(walk, "move it to ~/.config/snigate/config.yaml, or to another file outside the project");
    }
    return true;
}

static bool read_key(struct walk *walk)
{
    struct config *config = &walk->config;
    struct reader name = document_scalar(&walk->document);
    const struct key *key = find_key(name);

    if (!key)
        return unknown_key(walk, name);

    size_t index = (size_t)(key - schema_keys);
    if (walk->keys[index].line)
        return repeated_key(walk, key->name, walk->keys[index].line);
    if (!check_scope(walk, key))
        return false;
    walk->keys[index].line = config->place.line = walk->document.place.line;
    if (key->holds_rules)
        walk->keys[index].group = config->group = builder_add_group(config->loader->builder, &config->place, key->list);
    if (key->begin)
        key->begin(config);
    if (!document_next(&walk->document) || !read_value(walk, key))
        return false;
    if (config->ports.count > 0)
        return true;
    error_set(walk->document.error, "`ports` is empty");
    return reject(walk, "list some, or remove the key to get 80 and 443");
}

/* Calls `read_entry` at each key of the mapping that starts at the current event. */
static bool read_mapping(struct walk *walk, bool (*read_entry)(struct walk *walk), const char *what)
{
    struct document *document = &walk->document;

    if (!document_check_literal(document))
        return false;
    if (document_is_null(document))
        return true;
    if (!document_is(document, YAML_MAPPING_START_EVENT)) {
        error_set(document->error, "%s must hold keys and their values", what);
        return reject(walk, "a policy looks like this; a plain list of hosts goes in `files` or --allow-file\n"
                            "proxy:\n  domains:\n    - api.example.com");
    }
    while (document_next(document) && !document_is(document, YAML_MAPPING_END_EVENT))
        if (!read_entry(walk))
            return false;
    return document_is(document, YAML_MAPPING_END_EVENT);
}

static bool read_section(struct walk *walk)
{
    struct document *document = &walk->document;
    struct reader name = document_scalar(document);

    if (reader_equals_nocase(name, "proxy")) {
        if (walk->section_line)
            return repeated_key(walk, "proxy", walk->section_line);
        walk->section_line = document->place.line;
        return document_next(document) && read_mapping(walk, read_key, "`proxy`");
    }
    if (policy_file_is_humans(document->place.file))
        return document_skip(document) && document_next(document) && document_skip(document);
    error_set(document->error, "there is no section \"%.*s\"", READER_PRINTF(name));
    return reject(walk, guess_key(name) ? "indent it under `proxy:`" : "the only section is `proxy:`");
}

static bool read_documents(struct walk *walk)
{
    struct document *document = &walk->document;
    bool has_content = false;

    while (document_next(document) && !document_is(document, YAML_STREAM_END_EVENT)) {
        if (!document_is(document, YAML_DOCUMENT_START_EVENT))
            continue;
        if (!document_next(document))
            return false;
        if (has_content && !document_is_null(document)) {
            error_set(document->error, "a second YAML document starts here");
            return reject(walk, "remove the --- above, and merge the two");
        }
        has_content |= !document_is_null(document);
        if (!read_mapping(walk, read_section, "the file"))
            return false;
    }
    return document_is(document, YAML_STREAM_END_EVENT);
}

static bool add_preset(struct config *config, const char *name, const struct destination *to, size_t *count)
{
    struct error *error = config->loader->error;
    const struct preset *preset = preset_find(reader_of_text(name), error);

    if (!preset)
        return error_at(error, &config->place);
    if (config->mode == MODE_BLOCKLIST) {
        error_set(error, "a preset lists hosts to allow, and this file is a blocklist");
        error_fix(error, "remove `presets`, or write `mode: allowlist`");
        return error_at(error, &config->place);
    }

    char *label = must_format("preset %s", preset->name);
    bool added = loader_add_hosts(config->loader, label, reader_of_text(preset->text), to, count);
    free(label);
    return added;
}

static bool leads_out(struct config *config, const char *name)
{
    error_set(config->loader->error, "\"%s\" leads out of the project", name);
    return error_fix(config->loader->error, "copy it into the project, or name it in ~/.config/snigate/config.yaml");
}

/* Whether the path stays below the folder at every step, going by its text. */
static bool stays_within(const char *path, const char *folder)
{
    struct reader rest = reader_of_text(path), step;
    size_t depth = 0;

    if (!path_is_within(path, folder) || !reader_accept(&rest, folder))
        return false;
    while (reader_field(&rest, '/', &step)) {
        if (!reader_equals(step, ".."))
            depth += !reader_done(&step) && !reader_equals(step, ".");
        else if (depth-- == 0)
            return false;
    }
    return true;
}

static bool fetch_host_file(struct config *config, const char *name, const char *path, struct buffer *text)
{
    const char *root = config->loader->sources->project_root;
    bool in_project;

    /* Before it is read, so that a project's file cannot make us open, or tell of, a file outside. */
    if (config->in_project && root && stays_within(config->place.file, root) && !stays_within(path, root))
        return leads_out(config, name);

    enum file_status status = loader_read(config->loader, path, text, &in_project);
    if (status == FILE_MISSING)
        error_fix(config->loader->error, "create it, or correct its name; a relative one starts at this file's folder");
    return status == FILE_OK && (in_project || !config->in_project || leads_out(config, name));
}

static bool add_host_file(struct config *config, const char *name, const struct destination *to, size_t *count)
{
    char *path = loader_resolve(config->loader, reader_of_text(name), config->place.file);
    struct buffer text = {0};
    bool added = path && fetch_host_file(config, name, path, &text)
                     ? loader_add_hosts(config->loader, path, buffer_reader(&text), to, count)
                     : error_at(config->loader->error, &config->place);

    buffer_free(&text);
    free(path);
    return added;
}

/* A deny, and the lists that only qualify other rules, cover every port. */
static void settle_groups(struct walk *walk, enum rule_list domains_list)
{
    for (size_t i = 0; schema_keys[i].name; i++) {
        const struct key *key = &schema_keys[i];

        if (key->holds_rules && walk->keys[i].line && key->list != LIST_PRIVATE && key->list != LIST_NO_PROXY)
            builder_settle_group(walk->config.loader->builder, walk->keys[i].group,
                                 strcmp(key->name, "domains") == 0 ? domains_list : key->list, &walk->config.ports);
    }
}

/* Does what had to wait for the mode and the ports. */
static bool finish(struct walk *walk)
{
    struct config *config = &walk->config;
    struct builder *builder = config->loader->builder;
    struct destination to = {config->place.layer, config->mode == MODE_BLOCKLIST ? LIST_DENY : LIST_ALLOW,
                             &config->ports};
    size_t count = config->domain_count;

    if (config->any_name_line && to.list == LIST_ALLOW) {
        config->place.line = config->any_name_line;
        error_allows_everything(config->loader->error);
        return error_at(config->loader->error, &config->place);
    }
    settle_groups(walk, to.list);
    for (size_t i = 0; i < config->reference_count; i++) {
        const struct reference *reference = &config->references[i];

        config->place.line = reference->line;
        if (!(reference->is_preset ? add_preset : add_host_file)(config, reference->name, &to, &count))
            return false;
    }
    if (config->mode == MODE_BLOCKLIST)
        builder_set_blocklist(builder, &config->place, &config->ports);
    else if (config->mode == MODE_ALLOWLIST || count > 0)
        builder_set_fallback(builder, &config->place, EFFECT_DENY);
    config->loader->found |= walk->section_line || !policy_file_is_humans(config->place.file);
    return true;
}

bool config_read(struct loader *loader, const char *path, enum layer layer, bool in_project, struct buffer *text)
{
    struct walk walk = {.config = {loader, {layer, path, 0}, in_project, .ports = web_ports}};

    document_open(&walk.document, buffer_reader(text), &walk.config.place, loader->error);

    bool read = read_documents(&walk);
    document_close(&walk.document);
    buffer_free(text);
    read = read && finish(&walk);
    for (size_t i = 0; i < walk.config.reference_count; i++)
        free(walk.config.references[i].name);
    free(walk.config.references);
    return read;
}
