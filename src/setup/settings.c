#include "setup/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool fits(struct reader value, struct error *error)
{
    return value.length <= SETUP_VALUE_MAX ||
           error_set(error, "\"%.*s...\" is longer than %d bytes", 40, (const char *)value.data, SETUP_VALUE_MAX);
}

bool settings_parse_gate(struct target *gate, struct reader text, struct error *error)
{
    if (!fits(text, error))
        return false;
    /* The stand-ins that the gate's DNS gives out are IPv4, and NAT cannot cross families. */
    if (target_parse(gate, text, 0) && gate->address.length != 16)
        return true;
    *gate = (struct target){0};
    error_set(error, "\"%.*s\" is not the address of a gate", READER_PRINTF(text));
    return error_fix(error, "write HOST:PORT with a name or an IPv4 address, such as host.docker.internal:19287");
}

static bool set_gate(struct settings *settings, struct reader value, struct error *error)
{
    return settings_parse_gate(&settings->gate, value, error);
}

static bool set_environment(struct settings *settings, struct reader value, struct error *error)
{
    return settings_parse_gate(&settings->environment, value, error);
}

static bool set_bad_environment(struct settings *settings, UNUSED struct reader value, UNUSED struct error *error)
{
    settings->environment_was_bad = true;
    return true;
}

static bool set_stranger(struct settings *settings, UNUSED struct reader value, UNUSED struct error *error)
{
    settings->met_stranger = true;
    return true;
}

static bool set_sought(struct settings *settings, struct reader value, struct error *error)
{
    return settings_parse_gate(&settings->sought, value, error);
}

static bool set_found(struct settings *settings, struct reader value, struct error *error)
{
    return address_parse(&settings->found, value) || error_set(error, "\"%.*s\" is no address", READER_PRINTF(value));
}

static bool set_port(struct settings *settings, struct reader value, struct error *error)
{
    return port_parse(&settings->port, value) || error_set(error, "\"%.*s\" is no port", READER_PRINTF(value));
}

static bool is_visible(uint8_t byte)
{
    return byte > ' ' && byte < 0x7f;
}

static bool is_quoted(struct reader text)
{
    return reader_contains(text, '"') || reader_contains(text, '\'');
}

static bool set_project(struct settings *settings, struct reader value, struct error *error)
{
    struct reader rest = value;

    if (reader_while(&rest, is_visible).length != value.length || reader_contains(value, '#') || is_quoted(value))
        return error_set(error, "\"%.*s\" is not a project's id", READER_PRINTF(value));
    snprintf(settings->project, sizeof settings->project, "%.*s", READER_PRINTF(value));
    return fits(value, error);
}

static bool set_if_configured(struct settings *settings, struct reader value, struct error *error)
{
    settings->if_configured = reader_equals_nocase(value, "true");
    return settings->if_configured || reader_equals_nocase(value, "false") ||
           error_set(error, "if-configured is true or false, not \"%.*s\"", READER_PRINTF(value));
}

static bool check_version(UNUSED struct settings *settings, struct reader value, struct error *error)
{
    if (reader_equals(value, "1"))
        return true;
    error_set(error, "this helper reads version 1, not \"%.*s\"", READER_PRINTF(value));
    return error_fix(error, "rebuild the container with the helper that came with the host's snigate");
}

static bool parse_direct_host(struct direct *direct, struct reader host)
{
    if (hostname_parse(&direct->name, host))
        return true;
    direct->name = (struct hostname){0};
    if (reader_accept(&host, "[") && !reader_accept_suffix(&host, "]"))
        return false;
    return range_parse(&direct->range, host);
}

static bool parse_direct(struct direct *direct, struct reader text)
{
    size_t colon = text.length;

    if (parse_direct_host(direct, text))
        return true;
    while (colon > 0 && text.data[colon - 1] != ':')
        colon--;
    return colon > 0 && port_parse(&direct->port, reader_of(text.data + colon, text.length - colon)) &&
           parse_direct_host(direct, reader_of(text.data, colon - 1));
}

static bool add_one_direct(struct settings *settings, struct reader text, struct error *error)
{
    struct direct direct = {0};

    if (!fits(text, error))
        return false;
    if (!parse_direct(&direct, text)) {
        error_set(error, "\"%.*s\" is not a name, an address or a range", READER_PRINTF(text));
        return error_fix(error, "write for example: db, cache:6379, 10.1.0.0/24:5432, [fd00::/64]:5432");
    }
    if (direct.name.length == 0 && direct.range.prefix == 0) {
        error_set(error, "\"%.*s\" would let every address be reached without the gate", READER_PRINTF(text));
        return error_fix(error, "list only the siblings' names or their network");
    }
    if (settings->direct_count == SETUP_DIRECT_MAX) {
        error_set(error, "direct lists more than %d entries", SETUP_DIRECT_MAX);
        return error_fix(error, "list their network as one range");
    }
    settings->direct[settings->direct_count++] = direct;
    return true;
}

static bool is_separator(uint8_t byte)
{
    return byte == ',' || byte == ' ' || byte == '\t';
}

static bool is_part_of_entry(uint8_t byte)
{
    return !is_separator(byte);
}

static bool add_direct(struct settings *settings, struct reader list, struct error *error)
{
    for (reader_while(&list, is_separator); !reader_done(&list); reader_while(&list, is_separator))
        if (!add_one_direct(settings, reader_while(&list, is_part_of_entry), error))
            return false;
    return true;
}

static const struct key {
    const char *name;
    unsigned sources;
    bool (*set)(struct settings *settings, struct reader value, struct error *error);
} keys[] = {
    {"version", SETTINGS_CONFIG | SETTINGS_HOST | SETTINGS_MEMO, check_version},
    {"project", SETTINGS_CONFIG | SETTINGS_HOST | SETTINGS_MEMO, set_project},
    {"gate", SETTINGS_CONFIG | SETTINGS_MEMO, set_gate},
    {"direct", SETTINGS_CONFIG | SETTINGS_MEMO, add_direct},
    {"if-configured", SETTINGS_CONFIG, set_if_configured},
    {"port", SETTINGS_HOST, set_port},
    {"environment", SETTINGS_MEMO, set_environment},
    {"bad-environment", SETTINGS_MEMO, set_bad_environment},
    {"stranger", SETTINGS_MEMO, set_stranger},
    {"sought", SETTINGS_MEMO, set_sought},
    {"found", SETTINGS_MEMO, set_found},
};

bool settings_set(struct settings *settings, enum settings_source source, struct reader key, struct reader value,
                  struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if ((keys[i].sources & source) && reader_equals(key, keys[i].name))
            return reader_done(&value) || keys[i].set(settings, value, error);
    /* The host's snigate may be newer than the image, and say more under the same version. */
    if (source == SETTINGS_HOST)
        return true;
    error_set(error, "unknown key \"%.*s\"", READER_PRINTF(key));
    return error_fix(error, "the keys are version, gate, project, direct and if-configured");
}

static bool parse_line(struct settings *settings, enum settings_source source, struct reader line, struct error *error)
{
    struct reader content, key;

    if (reader_contains(reader_trimmed(line), '\r')) {
        error_set(error, "the lines end in CR alone");
        return error_fix(error, "save the file with LF or CRLF line endings");
    }
    if (!reader_field(&line, '#', &content) || reader_trimmed(content).length == 0)
        return true;
    content = reader_trimmed(content);
    if (reader_contains(content, '\0')) {
        error_set(error, "the line holds a NUL byte");
        return error_fix(error, "save the file as UTF-8");
    }
    if (is_quoted(content))
        return error_set(error, "values take no quotes");
    if (!reader_until(&content, '=', &key))
        return error_set(error, "\"%.*s\" is not KEY=VALUE", READER_PRINTF(content));
    return settings_set(settings, source, reader_trimmed(key), reader_trimmed(content), error);
}

bool settings_parse(struct settings *settings, enum settings_source source, const char *name, struct reader text,
                    struct error *error)
{
    struct reader line;

    reader_accept(&text, "\xef\xbb\xbf");
    for (unsigned number = 1; reader_field(&text, '\n', &line); number++)
        if (!parse_line(settings, source, line, error))
            return error_prefix(error, "%s:%u: ", name, number);
    return true;
}

static void add_line(struct string_list *lines, const char *key, const char *value, uint16_t port)
{
    bool brackets = port && strchr(value, ':');
    char *line = port ? must_format("%s=%s%s%s:%u", key, brackets ? "[" : "", value, brackets ? "]" : "", port)
                      : must_format("%s=%s", key, value);

    if (value[0])
        string_list_add(lines, line);
    free(line);
}

static void add_direct_line(struct string_list *lines, const struct direct *direct)
{
    char *range = must_format("%s/%u", address_format(&direct->range.base).text, direct->range.prefix);

    add_line(lines, "direct", direct->name.length ? direct->name.text : range, direct->port);
    free(range);
}

void settings_write_memo(const struct settings *settings, struct string_list *lines)
{
    add_line(lines, "version", "1", 0);
    add_line(lines, "gate", target_format_host(&settings->gate).text, settings->gate.port);
    add_line(lines, "project", settings->project, 0);
    add_line(lines, "environment", target_format_host(&settings->environment).text, settings->environment.port);
    add_line(lines, "bad-environment", settings->environment_was_bad ? "true" : "", 0);
    add_line(lines, "stranger", settings->met_stranger ? "true" : "", 0);
    add_line(lines, "sought", target_format_host(&settings->sought).text, 0);
    add_line(lines, "found", address_format(&settings->found).text, 0);
    for (size_t i = 0; i < settings->direct_count; i++)
        add_direct_line(lines, &settings->direct[i]);
}

bool settings_choose_anything(const struct settings *settings)
{
    return target_is_set(&settings->gate) || settings->project[0] || settings->direct_count > 0;
}

bool settings_same_direct(const struct settings *a, const struct settings *b)
{
    for (size_t i = 0; i < a->direct_count && i < b->direct_count; i++) {
        const struct direct *one = &a->direct[i], *other = &b->direct[i];

        if (!hostname_equal(&one->name, &other->name) || !address_equal(&one->range.base, &other->range.base) ||
            one->range.prefix != other->range.prefix || one->port != other->port)
            return false;
    }
    return a->direct_count == b->direct_count;
}
