/* Grants that are Clash matchers. No gate needs to hear of them: hooks read the files at each call. */
#include "state/grant.h"

#include "policy/clash.h"

#include <stdlib.h>

struct clash_edit {
    struct string_list rules;
    struct grant_outcome *outcome;
    bool reported;
};

bool grant_is_matcher(const struct grant *grant)
{
    struct reader text = reader_trimmed(reader_of_text(grant->text));

    return reader_peek(&text) == '(';
}

static bool spell_rule(struct string_list *rules, const struct grant *grant, struct error *error)
{
    struct buffer rule = {0};

    if (!grant_is_matcher(grant) || (grant->kind != GRANT_ALLOW && grant->kind != GRANT_DENY)) {
        error_set(error, "a matcher does not go with hosts, --preset or --private");
        return error_fix(error, "give those in a command of their own");
    }

    bool spelled =
        clash_edit_spell_rule(&rule, grant->kind == GRANT_ALLOW ? EFFECT_ALLOW : EFFECT_DENY, grant->text, error);
    if (spelled)
        string_list_add(rules, buffer_text(&rule));
    buffer_free(&rule);
    return spelled;
}

static bool choose_file(const struct project *project, enum layer layer, char path[PATH_MAX], struct error *error)
{
    struct project_path session = project_path(project, PROJECT_SESSION_FOLDER);
    const char *folder = layer == LAYER_SESSION                       ? session.text
                         : layer == LAYER_PROJECT && project->root[0] ? project->root
                                                                      : getenv("HOME");
    const char *name = layer == LAYER_SESSION ? CLASH_SESSION_FILE : CLASH_PROJECT_FILE;

    return (folder && folder[0] == '/' && snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX) ||
           error_set(error, "cannot tell where the policy's file belongs: check HOME");
}

/* An approval_editor. Its first call is for the approved form, which is the one to report on. */
static bool add_rules(void *context, struct reader before, struct buffer *after, struct error *error)
{
    struct clash_edit *edit = context;
    struct grant_outcome *outcome = edit->outcome;
    bool done = true;

    buffer_add_reader(after, before);
    must_be_whole(after);
    for (size_t i = 0; done && i < edit->rules.count; i++) {
        struct buffer edited = {0};

        done = clash_edit_add_rule(outcome->path, buffer_reader(after), edit->rules.items[i], &edited, error);
        if (!edit->reported)
            string_list_add(edited.length == after->length ? &outcome->unneeded : &outcome->added,
                            edit->rules.items[i]);
        buffer_free(after);
        *after = edited;
    }
    edit->reported = true;
    return done;
}

enum exit_status grant_add_matchers(const struct project *project, enum layer layer, const struct grant *grants,
                                    size_t count, struct grant_outcome *outcome, struct error *error)
{
    struct clash_edit edit = {.outcome = outcome};
    bool sound = choose_file(project, layer, outcome->path, error);

    for (size_t i = 0; sound && i < count; i++)
        sound = spell_rule(&edit.rules, &grants[i], error);

    bool edited = sound && grant_edit(project, layer, add_rules, &edit, outcome, error);
    outcome->for_hooks = edited;
    string_list_free(&edit.rules);
    return edited ? EXIT_OK : sound ? EXIT_REFUSED : EXIT_USAGE;
}
