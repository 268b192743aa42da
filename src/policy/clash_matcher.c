/* The part of a rule that says what it applies to. */
#include "policy/clash_document.h"

#include <stdlib.h>
#include <string.h>

#define ARGUMENTS_MAX 64

static bool parse_arguments(const struct sexpr *form, struct clash_rule *rule, struct error *error)
{
    bool any_order = false;

    rule->arguments = must_allocate(form->count, sizeof *rule->arguments);
    for (size_t i = 2; i < form->count; i++) {
        const struct sexpr *item = &form->items[i];

        if (sexpr_is_atom(item, ":has") && (any_order || i + 1 == form->count))
            return sexpr_reject(item, "must come once, with patterns after it",
                                "write: (exec \"git\" \"push\" :has \"--force\")", error);
        if (sexpr_is_atom(item, ":sandbox"))
            return sexpr_reject(item, "belongs after the (exec ...)",
                                "write: (allow (exec \"cargo\" *) :sandbox \"name\")", error);
        if (sexpr_is_atom(item, ":has"))
            any_order = true;
        else if (!clash_pattern_parse(item, &rule->arguments[rule->argument_count++], error))
            return false;
        rule->positional = any_order ? rule->positional : rule->argument_count;
    }
    bool last_is_any = !any_order && rule->positional > 0 && rule->arguments[rule->positional - 1].kind == CLASH_ANY;
    if (last_is_any)
        rule->argument_count = --rule->positional;
    rule->open_ended = any_order || last_is_any || rule->positional == 0;
    return true;
}

static bool parse_exec(UNUSED const struct clash_document *document, const struct sexpr *form, struct clash_rule *rule,
                       struct error *error)
{
    const struct sexpr *program = form->count > 1 ? &form->items[1] : NULL;

    if (form->count > ARGUMENTS_MAX + 2)
        return sexpr_reject(form, "has more arguments than the limit of 64", "end it sooner, with *", error);
    if (program && sexpr_is_atom(program, ":has"))
        return sexpr_reject(program, "needs a program before it", "write: (exec * :has \"--force\")", error);
    if (program && program->kind == SEXPR_STRING && strcspn(program->text, " ") < strcspn(program->text, "/"))
        return sexpr_reject(program, "is several words, and no program has that name",
                            "quote each word, as in (exec \"git\" \"push\" *)", error);
    return (!program || clash_pattern_parse(program, &rule->subject, error)) && parse_arguments(form, rule, error);
}

/* 0 if the form names no operations. */
static unsigned operations_of(const struct sexpr *form)
{
    static const struct {
        const char *name;
        unsigned operations;
    } names[] = {{"read", CLASH_READ},
                 {"write", CLASH_CHANGE},
                 {"create", CLASH_CREATE},
                 {"delete", CLASH_DELETE},
                 {"*", CLASH_READ | CLASH_CHANGE}};
    unsigned all = 0;

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (sexpr_is_atom(form, names[i].name))
            return names[i].operations;
    for (size_t i = 1; sexpr_is_call(form, "or") && i < form->count; i++) {
        unsigned operations = operations_of(&form->items[i]);

        if (!operations)
            return 0;
        all |= operations;
    }
    return all;
}

static void take_in_contents(struct clash_pattern *pattern)
{
    if (pattern->kind == CLASH_TEXT)
        pattern->kind = CLASH_SUBPATH;
    for (size_t i = 0; i < pattern->count; i++)
        take_in_contents(&pattern->children[i]);
}

static bool parse_fs(const struct clash_document *document, const struct sexpr *form, struct clash_rule *rule,
                     struct error *error)
{
    unsigned operations = form->count > 1 ? operations_of(&form->items[1]) : 0;
    size_t next = operations ? 2 : 1;

    rule->operations = operations ? operations : CLASH_READ | CLASH_CHANGE;
    if (next < form->count &&
        !clash_path_parse(document, &form->items[next++], rule->effect != EFFECT_DENY, &rule->subject, error))
        return false;
    if (next < form->count && rule->subject.kind != CLASH_REGEX && sexpr_is_atom(&form->items[next], "*")) {
        take_in_contents(&rule->subject);
        next++;
    }
    return next >= form->count || sexpr_reject(&form->items[next], "is more than an fs rule takes",
                                               "write: (fs (or read write) (or \"a\" \"b\"))", error);
}

static bool parse_single(UNUSED const struct clash_document *document, const struct sexpr *form,
                         struct clash_rule *rule, struct error *error)
{
    if (form->count > 2)
        return sexpr_reject(form, "takes one pattern", "join several with (or \"a\" \"b\")", error);
    return form->count < 2 || clash_pattern_parse(&form->items[1], &rule->subject, error);
}

bool clash_matcher_parse(const struct clash_document *document, const struct sexpr *form, struct clash_rule *rule,
                         struct error *error)
{
    static const struct {
        const char *name;
        bool (*parse)(const struct clash_document *, const struct sexpr *, struct clash_rule *, struct error *);
    } domains[] = {
        [CLASH_EXEC] = {"exec", parse_exec},
        [CLASH_FS] = {"fs", parse_fs},
        [CLASH_NET] = {"net", parse_single},
        [CLASH_TOOL] = {"tool", parse_single},
    };

    for (rule->domain = 0; rule->domain < COUNT_OF(domains); rule->domain++)
        if (sexpr_is_call(form, domains[rule->domain].name))
            return domains[rule->domain].parse(document, form, rule, error);
    return sexpr_reject(form, "is nothing that a rule can match", "write (exec ...), (fs ...), (net ...) or (tool ...)",
                        error);
}

void clash_rule_free(struct clash_rule *rule)
{
    for (size_t i = 0; i < rule->argument_count; i++)
        clash_pattern_free(&rule->arguments[i]);
    clash_pattern_free(&rule->subject);
    free(rule->arguments);
    free(rule->sandbox);
    free((char *)rule->origin.text);
}
