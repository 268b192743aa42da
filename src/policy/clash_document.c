#include "policy/clash_document.h"

#include <stdlib.h>
#include <string.h>

static const char *const effect_names[] = {[EFFECT_DENY] = "deny", [EFFECT_ASK] = "ask", [EFFECT_ALLOW] = "allow"};

static bool read_effect(const struct sexpr *form, enum effect *effect)
{
    for (*effect = 0; *effect < COUNT_OF(effect_names); (*effect)++)
        if (sexpr_is_atom(form, effect_names[*effect]))
            return true;
    return false;
}

/* The caller frees the text. */
static struct rule_origin origin_of(const struct clash_document *document, const struct sexpr *form)
{
    struct buffer text = {0};

    sexpr_print(&text, form);
    must_be_whole(&text);
    return (struct rule_origin){text.data, document->path, form->line};
}

/* Takes over the name. */
static struct clash_group *add_group(struct clash_document *document, char *name, const struct sexpr *form)
{
    struct clash_group *group = must_allocate(1, sizeof *group);

    *group = (struct clash_group){.name = name, .form = form, .closing = form ? form->closing : 0};
    document->groups = must_grow(document->groups, document->group_count, sizeof(struct clash_group *));
    document->groups[document->group_count++] = group;
    return group;
}

static struct clash_group *find_policy(const struct clash_document *document, const char *name)
{
    for (size_t i = 0; i < document->policy_count; i++)
        if (strcmp(document->groups[i]->name, name) == 0)
            return document->groups[i];
    return NULL;
}

static struct clash_group *refer_to(const struct clash_document *document, const struct sexpr *name,
                                    struct error *error)
{
    struct clash_group *group = name->kind == SEXPR_STRING ? find_policy(document, name->text) : NULL;

    if (group)
        group->referenced = true;
    else
        sexpr_reject(name, "names no policy in this file",
                     "write a policy's name in double quotes, or add (policy \"name\" ...)", error);
    return group;
}

char *clash_sandbox_name(const struct clash_document *document, const struct clash_group *group)
{
    static const char *const layers[] = {
        [LAYER_SYSTEM] = "system", [LAYER_USER] = "user", [LAYER_PROJECT] = "project", [LAYER_SESSION] = "session"};

    return must_format("%s:%s", layers[document->layer], group->name);
}

static bool parse_rule(struct clash_document *document, struct clash_group *group, const struct sexpr *form,
                       struct error *error);

static struct clash_group *parse_inline_sandbox(struct clash_document *document, const struct sexpr *form,
                                                struct error *error)
{
    const struct sexpr *keyword = &form->items[2];
    struct clash_group *group = add_group(document, must_format("%u.%u", keyword->line, keyword->column), NULL);

    for (size_t i = 3; i < form->count; i++)
        if (!parse_rule(document, group, &form->items[i], error))
            return NULL;
    return group;
}

static bool parse_sandbox(struct clash_document *document, const struct clash_group *owner, const struct sexpr *form,
                          struct clash_rule *rule, struct error *error)
{
    const struct sexpr *keyword = &form->items[2];

    if (!sexpr_is_atom(keyword, ":sandbox"))
        return sexpr_reject(keyword, "follows the end of a rule",
                            "give each matcher a rule of its own, or add the missing ) before it", error);
    if (rule->domain != CLASH_EXEC || !owner->form || form->count == 3)
        return sexpr_reject(keyword, "goes on an exec rule, outside any sandbox, with a name or rules after it",
                            "write: (allow (exec \"cargo\" *) :sandbox (allow (net \"example.com\")))", error);
    bool named = form->count == 4 && form->items[3].kind != SEXPR_LIST;
    struct clash_group *group =
        named ? refer_to(document, &form->items[3], error) : parse_inline_sandbox(document, form, error);

    if (group)
        rule->sandbox = clash_sandbox_name(document, group);
    return group != NULL;
}

static bool parse_rule(struct clash_document *document, struct clash_group *group, const struct sexpr *form,
                       struct error *error)
{
    enum effect effect;

    if (form->count < 2 || !read_effect(&form->items[0], &effect))
        return sexpr_reject(form, "is not a rule",
                            "write (allow ...), (ask ...) or (deny ...) around a matcher, or (include \"name\")",
                            error);
    group->rules = must_grow(group->rules, group->rule_count, sizeof *group->rules);
    struct clash_rule *rule = &group->rules[group->rule_count++];

    *rule = (struct clash_rule){.effect = effect, .layer = document->layer, .origin = origin_of(document, form)};
    return clash_matcher_parse(document, &form->items[1], rule, error) &&
           (form->count == 2 || parse_sandbox(document, group, form, rule, error));
}

static bool parse_policy(struct clash_document *document, struct clash_group *group, struct error *error);

static bool parse_include(struct clash_document *document, struct clash_group *group, const struct sexpr *form,
                          struct error *error)
{
    if (form->count != 2)
        return sexpr_reject(form, "must name one policy", "write: (include \"name\")", error);
    struct clash_group *included = refer_to(document, &form->items[1], error);

    if (!included)
        return false;
    if (included->progress == GROUP_ENTERED)
        return sexpr_reject(form, "makes a cycle of includes", "remove it, or move the shared rules to a third policy",
                            error);
    group->includes = must_grow(group->includes, group->include_count, sizeof(struct clash_group *));
    group->includes[group->include_count++] = included;
    return parse_policy(document, included, error);
}

static bool parse_policy(struct clash_document *document, struct clash_group *group, struct error *error)
{
    if (group->progress == GROUP_LINKED)
        return true;
    group->progress = GROUP_ENTERED;
    for (size_t i = 2; i < group->form->count; i++) {
        const struct sexpr *item = &group->form->items[i];

        if (!(sexpr_is_call(item, "include") ? parse_include : parse_rule)(document, group, item, error))
            return false;
    }
    group->progress = GROUP_LINKED;
    return true;
}

static bool declare_policy(struct clash_document *document, const struct sexpr *form, struct error *error)
{
    if (form->kind == SEXPR_ATOM && (strcmp(form->text, "load") == 0 || strcmp(form->text, "def") == 0))
        return sexpr_reject(form, "looks like Starlark, which snigate does not read",
                            "write the policy in s-expressions, as Clash 0.3.4 did", error);
    if (!sexpr_is_call(form, "policy") || form->count < 2 || form->items[1].kind != SEXPR_STRING)
        return sexpr_reject(form, "is neither a policy nor a default",
                            "write (policy \"main\" RULE...) or (default ask \"main\"); comments start with ;", error);
    if (find_policy(document, form->items[1].text))
        return sexpr_reject(&form->items[1], "is the name of an earlier policy", "rename one, or join them", error);
    if (document->policy_count == CLASH_POLICIES_MAX)
        return sexpr_reject(form, "is past the limit of 1024 policies", "join some of them", error);
    add_group(document, must_format("%s", form->items[1].text), form);
    document->policy_count++;
    return true;
}

static bool parse_default(struct clash_document *document, const struct sexpr *form, struct error *error)
{
    if (document->fallback.decided)
        return sexpr_reject(form, "is a second default", "keep one", error);
    if (form->count != 3 || !read_effect(&form->items[1], &document->fallback.effect))
        return sexpr_reject(form, "needs an effect and a policy's name", "write: (default ask \"main\")", error);
    document->fallback.decided = true;
    document->fallback.origin = origin_of(document, form);
    document->active = refer_to(document, &form->items[2], error);
    return document->active != NULL;
}

/* With no default: "main", or else the one policy that no other uses. */
static bool choose_active(struct clash_document *document, struct error *error)
{
    const struct sexpr *rival = NULL;

    document->active = find_policy(document, "main");
    if (document->active)
        return true;
    for (size_t i = 0; i < document->policy_count && !rival; i++) {
        struct clash_group *group = document->groups[i];

        if (!group->referenced && document->active)
            rival = &group->form->items[1];
        else if (!group->referenced)
            document->active = group;
    }
    if (!document->active && document->policy_count > 0)
        rival = &document->groups[0]->form->items[1];
    return !rival || sexpr_reject(rival, "is one of several policies, and nothing says which to use",
                                  "name one \"main\", or add (default ask \"name\")", error);
}

static bool parse_forms(struct clash_document *document, const struct sexpr *forms, struct error *error)
{
    for (size_t i = 0; i < forms->count; i++)
        if (!sexpr_is_call(&forms->items[i], "default") && !declare_policy(document, &forms->items[i], error))
            return false;
    for (size_t i = 0; i < document->policy_count; i++)
        if (!parse_policy(document, document->groups[i], error))
            return false;
    for (size_t i = 0; i < forms->count; i++)
        if (sexpr_is_call(&forms->items[i], "default") && !parse_default(document, &forms->items[i], error))
            return false;
    return document->active || choose_active(document, error);
}

bool clash_document_parse(struct clash_document *document, struct reader text, struct error *error)
{
    struct sexpr forms;
    bool parsed = sexpr_read(text, &forms, error) && parse_forms(document, &forms, error);

    sexpr_free(&forms);
    return parsed;
}

void clash_document_free(struct clash_document *document)
{
    for (size_t i = 0; i < document->group_count; i++) {
        struct clash_group *group = document->groups[i];

        for (size_t j = 0; j < group->rule_count; j++)
            clash_rule_free(&group->rules[j]);
        free(group->rules);
        free(group->includes);
        free(group->name);
        free(group);
    }
    free(document->groups);
    free((char *)document->fallback.origin.text);
    free(document->path);
}
