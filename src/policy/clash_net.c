/* Turns `net` rules into rules of the gate. */
#include "policy/builder.h"
#include "policy/clash_document.h"

static bool add_name_regex(struct buffer *regex, const char *text, struct error *error)
{
    struct reader rest = reader_of_text(text);
    const char *below = reader_accept(&rest, "*.") ? ".+\\." : reader_accept(&rest, ".") ? "(?:.+\\.)?" : "";
    struct hostname name;

    if (!hostname_parse(&name, rest)) {
        error_set(error, "\"%s\" is not a host name, and (not ...) takes nothing else", text);
        return error_fix(error, "write a name such as \"example.com\", in punycode and without a port");
    }
    buffer_printf(regex, "%s\\Q%s\\E", below, name.text);
    return true;
}

/* Appends a regex that matches from here to the end of a name just when the pattern matches that name. */
static bool add_regex(struct buffer *regex, const struct clash_pattern *pattern, struct error *error)
{
    bool added = true;

    buffer_add_text(regex, pattern->kind == CLASH_NOT ? "(?!" : "(?:");
    if (pattern->kind == CLASH_TEXT)
        added = add_name_regex(regex, pattern->text, error);
    else if (pattern->count == 0)
        buffer_add_text(regex, pattern->kind == CLASH_REGEX ? pattern->text : ".*");
    for (size_t i = 0; added && i < pattern->count; i++) {
        buffer_add_text(regex, i ? "|" : "");
        added = add_regex(regex, &pattern->children[i], error);
    }
    buffer_add_text(regex, pattern->kind == CLASH_NOT ? ").*$" : ")$");
    return added;
}

static bool feed_negation(struct builder *builder, const struct place *place, const struct clash_rule *rule,
                          const struct clash_pattern *pattern, struct error *error)
{
    struct buffer regex = {0};
    bool fed = add_regex(&regex, pattern, error) || error_prefix(error, "%s:%u: ", place->file, place->line);

    must_be_whole(&regex);
    fed = fed && builder_add_regex(builder, place, rule->effect, buffer_reader(&regex), rule->origin.text, error);
    buffer_free(&regex);
    return fed;
}

static bool feed_pattern(struct builder *builder, const struct clash_rule *rule, const struct clash_pattern *pattern,
                         struct error *error)
{
    struct place place = {rule->layer, rule->origin.file, rule->origin.line};

    if (pattern->kind == CLASH_TEXT)
        return builder_add_rule(builder, &place, rule->effect, reader_of_text(pattern->text), error);
    if (pattern->kind == CLASH_REGEX)
        return builder_add_regex(builder, &place, rule->effect, reader_of_text(pattern->text), rule->origin.text,
                                 error);
    if (pattern->kind == CLASH_NOT)
        return feed_negation(builder, &place, rule, pattern, error);
    if (pattern->kind == CLASH_ANY)
        builder_add_any_name(builder, &place, rule->effect);
    for (size_t i = 0; i < pattern->count; i++)
        if (!feed_pattern(builder, rule, &pattern->children[i], error))
            return false;
    return true;
}

/* In a file with no default, a rule that allows a host makes an allowlist, as it does in every other kind of file. */
static void feed_allowlist(const struct clash *clash, struct builder *builder, const struct clash_rule *rule)
{
    if (rule->effect == EFFECT_ALLOW && !clash->documents[rule->layer].fallback.decided)
        builder_set_fallback(builder, &(struct place){rule->layer, rule->origin.file, rule->origin.line}, EFFECT_DENY);
}

bool clash_feed(const struct clash *clash, struct builder *builder, struct error *error)
{
    for (size_t i = 0; i < clash->rule_count; i++) {
        const struct clash_rule *rule = clash->rules[i];

        if (rule->domain != CLASH_NET)
            continue;
        if (!feed_pattern(builder, rule, &rule->subject, error))
            return false;
        feed_allowlist(clash, builder, rule);
    }
    for (enum layer layer = 0; layer < COUNT_OF(clash->documents); layer++) {
        const struct rule_origin *origin = &clash->fallback.origin;

        if (clash->fallback.decided && origin->file == clash->documents[layer].path)
            builder_set_fallback(builder, &(struct place){layer, origin->file, origin->line}, clash->fallback.effect);
    }
    return true;
}
