#include "policy/schema.h"

#define REFERENCES_MAX 4096

static bool read_mode(struct config *config, struct reader value, struct error *error)
{
    config->mode = reader_equals_nocase(value, "allowlist")   ? MODE_ALLOWLIST
                   : reader_equals_nocase(value, "blocklist") ? MODE_BLOCKLIST
                                                              : MODE_UNSET;
    if (config->mode != MODE_UNSET)
        return true;
    error_set(error, "there is no mode \"%.*s\"", READER_PRINTF(value));
    return error_fix(error, "write `mode: allowlist` or `mode: blocklist`");
}

static bool read_enforce(struct config *config, struct reader value, struct error *error)
{
    struct loader *loader = config->loader;
    bool enforce;

    if (!setting_parse_boolean(&enforce, value)) {
        error_set(error, "\"%.*s\" is neither true nor false", READER_PRINTF(value));
        return error_fix(error, "write `enforce: true` or `enforce: false`");
    }
    if (!loader->enforce_pinned)
        builder_settings(loader->builder)->enforce = enforce;
    else if (!enforce)
        loader_notice(loader, "%s:%u: `enforce: false` has no effect, since " POLICY_SYSTEM_FILE " pins it to true",
                      config->place.file, config->place.line);
    loader->enforce_pinned |= enforce && config->place.layer == LAYER_SYSTEM;
    return true;
}

static bool add_rule(struct config *config, struct rule *rule, struct reader value, struct error *error)
{
    if (!rule_parse(rule, value, error))
        return false;
    builder_add_to_group(config->loader->builder, config->group, rule, config->place.line);
    return true;
}

static bool read_rule(struct config *config, struct reader value, struct error *error)
{
    struct rule rule;

    return add_rule(config, &rule, value, error);
}

static bool read_domain(struct config *config, struct reader value, struct error *error)
{
    struct rule rule;

    if (!add_rule(config, &rule, value, error))
        return false;
    config->domain_count++;
    if (rule.kind == RULE_ANY_NAME)
        config->any_name_line = config->place.line;
    return true;
}

static bool read_extra(struct config *config, struct reader value, struct error *error)
{
    struct rule rule;

    return add_rule(config, &rule, value, error) && (rule.kind != RULE_ANY_NAME || error_allows_everything(error));
}

static bool add_reference(struct config *config, struct reader name, bool is_preset, struct error *error)
{
    if (config->reference_count == REFERENCES_MAX)
        return error_set(error, "this is past the limit of %d files and presets", REFERENCES_MAX);
    if (reader_contains(name, '\0'))
        return error_set(error, "the name holds a NUL byte");
    config->references = must_grow(config->references, config->reference_count, sizeof *config->references);
    config->references[config->reference_count++] = (struct reference){must_copy(name), config->place.line, is_preset};
    return true;
}

static bool read_file(struct config *config, struct reader value, struct error *error)
{
    return add_reference(config, value, false, error);
}

static bool read_preset(struct config *config, struct reader value, struct error *error)
{
    return add_reference(config, value, true, error);
}

static void begin_ports(struct config *config)
{
    config->ports.count = 0;
}

static bool read_port(struct config *config, struct reader value, struct error *error)
{
    return port_set_add(&config->ports, value, error);
}

static void begin_intercept(struct config *config)
{
    loader_notice(config->loader,
                  "%s:%u: snigate decrypts nothing, so names under `intercept` are filtered as any other",
                  config->place.file, config->place.line);
}

#define RULES(which) .holds_rules = true, .list = (which)

const struct key schema_keys[] = {
    {"mode", SHAPE_VALUE, SCOPE_ANY, .read = read_mode},
    {"presets", SHAPE_WORDS, SCOPE_ANY, .read = read_preset},
    {"domains", SHAPE_WORDS, SCOPE_ANY, .read = read_domain, RULES(LIST_ALLOW)},
    {"files", SHAPE_PATHS, SCOPE_ANY, .read = read_file},
    {"extra", SHAPE_WORDS, SCOPE_ANY, .read = read_extra, RULES(LIST_ALLOW)},
    {"deny", SHAPE_WORDS, SCOPE_ANY, .read = read_rule, RULES(LIST_DENY)},
    {"ask", SHAPE_WORDS, SCOPE_ANY, .read = read_rule, RULES(LIST_ASK)},
    {"ports", SHAPE_WORDS, SCOPE_ANY, .read = read_port, .begin = begin_ports},
    {"private", SHAPE_WORDS, SCOPE_ANY, .read = read_rule, RULES(LIST_PRIVATE)},
    {"enforce", SHAPE_VALUE, SCOPE_ANY, .read = read_enforce},
    {"intercept", SHAPE_IGNORED, SCOPE_ANY, .begin = begin_intercept},
    {"listen", SHAPE_VALUE, SCOPE_HOST, .read = setting_read_listen},
    {"proxy_listen", SHAPE_VALUE, SCOPE_HOST, .read = setting_read_proxy_listen},
    {"clients", SHAPE_WORDS, SCOPE_HOST, .read = setting_read_client, .begin = setting_begin_clients},
    {"dns_servers", SHAPE_WORDS, SCOPE_HOST, .read = setting_read_dns_server, .begin = setting_begin_dns_servers},
    {"upstream_proxy", SHAPE_VALUE, SCOPE_HOST, .read = setting_read_upstream},
    {"upstream_credentials_file", SHAPE_VALUE, SCOPE_HOST, .read = setting_read_credentials_file},
    {"upstream_credentials_env", SHAPE_VALUE, SCOPE_HOST, .read = setting_read_credentials_env},
    {"no_proxy", SHAPE_WORDS, SCOPE_HOST, .read = read_rule, RULES(LIST_NO_PROXY)},
    {"log", SHAPE_VALUE, SCOPE_HOST, .read = setting_read_log},
    {"ceiling", SHAPE_WORDS, SCOPE_SYSTEM, .read = read_rule, RULES(LIST_CEILING)},
    {0},
};

_Static_assert(COUNT_OF(schema_keys) <= SCHEMA_KEYS_MAX, "raise SCHEMA_KEYS_MAX");
