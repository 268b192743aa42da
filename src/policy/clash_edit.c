/* Adds a rule to a Clash file as text, so that its comments and layout stay. */
#include "policy/clash_document.h"

#include <stdlib.h>
#include <string.h>

static bool check_matcher(const struct sexpr *forms, enum effect effect, struct error *error)
{
    struct clash_rule rule = {.effect = effect};

    if (forms->count != 1)
        return sexpr_reject(forms, "is not one matcher", "give each as an argument of its own, in single quotes",
                            error);
    if (sexpr_is_call(forms->items, "net"))
        return sexpr_reject(forms->items, "needs no matcher", "name the host itself, such as example.com", error);

    bool sound = clash_matcher_parse(&(struct clash_document){.root = "/"}, forms->items, &rule, error);
    clash_rule_free(&rule);
    return sound;
}

bool clash_edit_spell_rule(struct buffer *rule, enum effect effect, const char *matcher, struct error *error)
{
    struct sexpr forms;
    bool sound = sexpr_read(reader_of_text(matcher), &forms, error) && check_matcher(&forms, effect, error);

    if (sound) {
        buffer_add_text(rule, effect == EFFECT_ALLOW ? "(allow " : "(deny ");
        sexpr_print(rule, forms.items);
        buffer_add_text(rule, ")");
        must_be_whole(rule);
    }
    sexpr_free(&forms);
    return sound || error_prefix(error, "in the rule, at ");
}

static bool has_rule(const struct clash_group *policy, const char *rule)
{
    for (size_t i = 0; i < policy->rule_count; i++)
        if (strcmp(policy->rules[i].origin.text, rule) == 0)
            return true;
    return false;
}

/* The rule goes last, after any comment and before the blanks that lead up to the closing parenthesis. */
static void insert(struct buffer *after, struct reader before, size_t place, const char *newline, const char *rule)
{
    while (strchr(" \t\r\n", before.data[place - 1]))
        place--;
    buffer_add(after, before.data, place);
    buffer_printf(after, "%s  %s", newline, rule);
    buffer_add(after, before.data + place, before.length - place);
}

bool clash_edit_add_rule(const char *path, struct reader before, const char *rule, struct buffer *after,
                         struct error *error)
{
    struct clash_document document = {.path = must_format("%s", path), .root = "/"};
    bool parsed = clash_document_parse(&document, before, error) || error_prefix(error, "%s:", path);
    const char *newline = reader_contains(before, '\r') ? "\r\n" : "\n";

    if (parsed && document.active && !has_rule(document.active, rule))
        insert(after, before, document.active->closing, newline, rule);
    else
        buffer_add_reader(after, before);
    if (parsed && !document.active)
        buffer_printf(after, "%s(policy \"main\"%s  %s)%s", before.length ? newline : "", newline, rule, newline);
    must_be_whole(after);
    clash_document_free(&document);
    return parsed;
}
