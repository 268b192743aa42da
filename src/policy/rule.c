#include "policy/rule.h"

#include <idn2.h>
#include <stdio.h>
#include <string.h>

/* A name of 253 letters, each of four bytes, and its port. */
#define RULE_TEXT_MAX 1024
#define QUOTED_MAX 120
#define V4_IN_V6_PREFIX 96

static bool is_ascii(uint8_t byte)
{
    return byte < 0x80;
}

static bool parse_name(struct hostname *name, struct reader text)
{
    struct reader past_ascii = text;
    char *punycode;

    if (hostname_parse(name, text))
        return true;
    reader_while(&past_ascii, is_ascii);

    char copy[RULE_TEXT_MAX] = "";
    if (reader_done(&past_ascii) || text.length >= sizeof copy || reader_contains(text, '\0') ||
        !reader_copy(&text, copy, text.length) ||
        idn2_to_ascii_8z(copy, &punycode, IDN2_NONTRANSITIONAL | IDN2_NFC_INPUT) != IDN2_OK)
        return false;
    bool parsed = hostname_parse(name, reader_of_text(punycode));
    idn2_free(punycode);
    return parsed;
}

struct range range_masked(struct range range)
{
    size_t whole = range.prefix / 8;

    if (whole < sizeof range.base.bytes) {
        range.base.bytes[whole] &= (uint8_t)(0xff00 >> range.prefix % 8);
        memset(&range.base.bytes[whole] + 1, 0, sizeof range.base.bytes - whole - 1);
    }
    return range;
}

static bool parse_range(struct range *range, struct reader text)
{
    static const struct range v4_mapped = {{16, {[10] = 0xff, 0xff}}, V4_IN_V6_PREFIX};

    if (reader_accept(&text, "[") && !(reader_accept_suffix(&text, "]") && reader_contains(text, ':')))
        return false;
    if (!range_parse(range, text))
        return false;
    /* Otherwise a deny written in this form would miss the plain address. */
    if (range->prefix >= V4_IN_V6_PREFIX && range_contains(&v4_mapped, &range->base))
        *range = (struct range){address_unwrapped(&range->base), (uint8_t)(range->prefix - V4_IN_V6_PREFIX)};
    return true;
}

static bool parse_host(struct rule *rule, struct reader text)
{
    if (reader_equals(text, "*")) {
        rule->kind = RULE_ANY_NAME;
        rule->name = (struct hostname){0};
        return true;
    }
    rule->kind = reader_accept(&text, "*.") ? RULE_BELOW : reader_accept(&text, ".") ? RULE_DOMAIN : RULE_NAME;
    if (parse_name(&rule->name, text))
        return true;
    if (rule->kind != RULE_NAME)
        return false;
    rule->kind = RULE_RANGE;
    return parse_range(&rule->range, text);
}

/* Cuts ":PORT" off the text. The colons of an IPv6 address without brackets are its own. */
static bool split_port(struct reader *text, struct reader *port)
{
    struct reader bracketed, host;

    *port = *text;
    if (reader_peek(text) == '[' && !reader_until(port, ']', &bracketed))
        return false;
    if (!reader_until(port, ':', &host) || reader_contains(*port, ':'))
        return false;
    *text = reader_consumed(*text, *port);
    return reader_accept_suffix(text, ":");
}

static bool parse(struct rule *rule, struct reader text)
{
    struct reader port;

    rule->port = 0;
    return (!split_port(&text, &port) || port_parse(&rule->port, port)) && parse_host(rule, text);
}

static bool is_in_authority(uint8_t byte)
{
    return byte != '/' && byte != '?' && byte != '#';
}

static bool is_in_word(uint8_t byte)
{
    return byte != ' ' && byte != '\t' && byte != ',' && byte != ';';
}

static bool is_star_or_dot(uint8_t byte)
{
    return byte == '*' || byte == '.';
}

/* Reads what is left of a URL without its scheme, user and path. */
static bool parse_url(struct rule *rule, struct reader text)
{
    struct reader rest = text, skipped;

    if (reader_until(&rest, ':', &skipped) && reader_accept(&rest, "//"))
        text = rest;
    text = reader_while(&text, is_in_authority);
    while (reader_until(&text, '@', &skipped))
        ;
    return parse(rule, text);
}

/* Says what is wrong with a text that is no rule, as the end of a sentence that starts with that text. */
static bool diagnose(struct reader text, struct error *error)
{
    struct reader host = text, after_word = text, port, path = text, before_path;
    struct address address;
    struct rule meant;

    reader_while(&after_word, is_in_word);
    if (!reader_done(&after_word)) {
        error_set(error, "is not one rule: it holds a space, a comma or a semicolon");
        return error_fix(error, "give each rule a line or an item of its own, and start a comment with #");
    }
    if (reader_until(&path, '/', &before_path) && address_parse(&address, before_path)) {
        error_set(error, "is not a range of addresses");
        return error_fix(error, "write a range as 10.1.0.0/24, 10.1.0.0/24:5432, fd00::/64 or \"[fd00::/64]:5432\"");
    }
    if (parse_url(&meant, text)) {
        error_set(error, "is a URL, and rules are host names");
        return error_fix(error, "write: %s", rule_format(&meant).text);
    }
    if (split_port(&host, &port) && parse(&meant, host)) {
        error_set(error, "has no valid port");
        return error_fix(error, "write one port from 1 to 65535, as in: %s:22", rule_format(&meant).text);
    }
    if (reader_contains(text, '*')) {
        reader_while(&text, is_star_or_dot);
        error_set(error, "is not a wildcard: * stands only for all the labels at the front of a name");
        return error_fix(error, "write: \"*.%s\"",
                         parse(&meant, text) && meant.kind == RULE_NAME ? rule_format(&meant).text : "example.com");
    }
    error_set(error, "is not a host name, an address or a range");
    return error_fix(error, "a rule looks like api.example.com, \"*.example.org\", git.example.com:22 or 10.1.0.0/24");
}

bool rule_parse(struct rule *rule, struct reader text, struct error *error)
{
    struct reader quoted = reader_of(text.data, smaller_of(text.length, QUOTED_MAX));

    if (!parse(rule, text)) {
        diagnose(text, error);
    } else if (rule->kind == RULE_RANGE) {
        struct range masked = range_masked(rule->range);

        if (address_equal(&masked.base, &rule->range.base))
            return true;
        rule->range = masked;
        error_set(error, "has bits set past its prefix, so it could mean one address or the range");
        error_fix(error, "for the range, write: %s", rule_format(rule).text);
    } else {
        return true;
    }
    return error_prefix(error, "\"%.*s%s\" ", READER_PRINTF(quoted), quoted.length < text.length ? "..." : "");
}

bool error_allows_everything(struct error *error)
{
    error_set(error, "\"*\" would allow every name");
    return error_fix(error,
                     "to refuse only some names, write `mode: blocklist`; to learn which are used, `enforce: false`");
}

const char *rule_prefix(enum rule_kind kind)
{
    static const char *const prefixes[] = {
        [RULE_ANY_NAME] = "*", [RULE_REGEX] = "", [RULE_DOMAIN] = ".",
        [RULE_BELOW] = "*.",   [RULE_NAME] = "",  [RULE_RANGE] = "",
    };

    return prefixes[kind];
}

static char *format_range(char *out, const struct range *range, bool has_port)
{
    bool brackets = has_port && range->base.length == 16;
    char prefix[sizeof "/128"] = "";

    if (range->prefix != range->base.length * 8)
        snprintf(prefix, sizeof prefix, "/%u", range->prefix);
    out = stpcpy(stpcpy(out, brackets ? "[" : ""), address_format(&range->base).text);
    return stpcpy(stpcpy(out, prefix), brackets ? "]" : "");
}

struct rule_text rule_format(const struct rule *rule)
{
    struct rule_text out;
    char *end = rule->kind == RULE_RANGE ? format_range(out.text, &rule->range, rule->port != 0)
                                         : stpcpy(stpcpy(out.text, rule_prefix(rule->kind)), rule->name.text);

    if (rule->port)
        snprintf(end, sizeof ":65535", ":%u", rule->port);
    return out;
}

struct target rule_example(const struct rule *rule)
{
    struct target target = {.port = rule->port ? rule->port : 443};
    char below[sizeof "_." + HOSTNAME_MAX];

    if (rule->kind == RULE_RANGE) {
        target.address = rule->range.base;
        return target;
    }
    /* A label that no other rule is likely to name. */
    snprintf(below, sizeof below, "_.%s", rule->name.text);
    if (rule->kind == RULE_NAME || !hostname_parse(&target.name, reader_of_text(below)))
        target.name = rule->name;
    return target;
}
