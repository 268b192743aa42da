#include "state/grant.h"

#include "base/escape.h"
#include "policy/clash.h"
#include "policy/edit.h"
#include "policy/preset.h"
#include "policy/rule.h"
#include "state/approval.h"
#include "state/control.h"
#include "state/launch.h"
#include "state/lock.h"

#include <stdlib.h>
#include <string.h>

struct entry {
    enum grant_kind kind;
    struct rule_text item;
};

struct plan {
    const struct project *project;
    enum layer layer;
    struct launch launch; /* of the running gate, whose policy is the one to amend; or empty */
    bool keeps_mode;      /* allow rules must not turn the policy into an allowlist */
    struct entry *entries;
    size_t count;
    struct grant_outcome *outcome;
    bool reported;
};

static void add_line(struct string_list *list, char *line)
{
    string_list_add(list, line);
    free(line);
}

static void plan_entry(struct plan *plan, enum grant_kind kind, struct rule_text item)
{
    plan->entries = must_grow(plan->entries, plan->count, sizeof *plan->entries);
    plan->entries[plan->count++] = (struct entry){kind, item};
}

static bool plan_preset(struct plan *plan, const char *name, struct error *error)
{
    const struct preset *preset = preset_find(reader_of_text(name), error);
    struct rule_text item;

    if (!preset)
        return false;
    snprintf(item.text, sizeof item.text, "%s", preset->name);
    plan_entry(plan, GRANT_PRESET, item);
    return true;
}

/* An ask wins against its equal, so only a rule with a port of its own can answer it for good. */
static bool ties_with_ask(const struct policy *policy, const struct rule *rule)
{
    struct target example = rule_example(rule);
    struct verdict verdict = policy_judge(policy, &example);

    return rule->port == 0 && verdict.reason == REASON_ASK_RULE &&
           strcmp(verdict.rule.text, rule_format(rule).text) == 0;
}

static bool plan_rule(struct plan *plan, const struct policy *policy, const struct grant *grant, struct error *error)
{
    struct rule rule;

    if (!rule_parse(&rule, reader_trimmed(reader_of_text(grant->text)), error))
        return false;
    if (grant->kind == GRANT_ALLOW && rule.kind == RULE_ANY_NAME)
        return error_allows_everything(error);
    if (grant->kind == GRANT_ALLOW && plan->layer != LAYER_SESSION && ties_with_ask(policy, &rule)) {
        rule.port = 80;
        plan_entry(plan, GRANT_ALLOW, rule_format(&rule));
        rule.port = 443;
    }
    plan_entry(plan, grant->kind, rule_format(&rule));
    return true;
}

static struct policy *load(const struct plan *plan, bool whole, struct error *error)
{
    struct string_list waiting = {0};
    struct policy *policy =
        (whole ? approval_load : approval_skim)(plan->project, &plan->launch.flags, true, &waiting, NULL, error);

    string_list_free(&waiting);
    return policy;
}

/* A project whose allow rules are all in human's file goes on keeping them there, for those who still use human. */
static const char *project_file_for(const struct plan *plan, const struct policy *policy)
{
    const char *file = NULL;

    for (size_t i = 0; i < plan->count; i++)
        if (plan->entries[i].kind != GRANT_ALLOW || plan->keeps_mode)
            return NULL;
    for (size_t i = 0; i < policy_rule_count(policy); i++) {
        struct policy_rule rule = policy_rule_at(policy, i);

        if (rule.layer != LAYER_PROJECT || rule.effect != EFFECT_ALLOW)
            continue;
        if (!policy_file_is_humans(rule.origin.file))
            return NULL;
        file = rule.origin.file;
    }
    return file;
}

static bool choose_file(const struct plan *plan, const struct policy *policy, struct error *error)
{
    const struct project *project = plan->project;
    const char *humans = plan->layer == LAYER_PROJECT ? project_file_for(plan, policy) : NULL;
    const char *config = plan->launch.flags.config;
    char *path;

    if (plan->layer == LAYER_SESSION)
        path = must_format("%s/" POLICY_SESSION_FILE, project_path(project, PROJECT_SESSION_FOLDER).text);
    else if (plan->layer == LAYER_PROJECT && config && !clash_is_file_name(config))
        path = must_format("%s", config);
    else if (plan->layer == LAYER_USER || !project->root[0])
        path = policy_user_file();
    else
        path = humans ? must_format("%s", humans) : must_format("%s/" POLICY_PROJECT_FILE, project->root);

    bool chosen = path && snprintf(plan->outcome->path, PATH_MAX, "%s", path) < PATH_MAX;
    free(path);
    return chosen || error_set(error, "cannot tell where the policy's file belongs: check HOME and XDG_CONFIG_HOME");
}

static bool recall_running_gate(struct plan *plan, struct error *error)
{
    int fd = -1;
    bool running = control_connect(plan->project, &fd, error) != CONTROL_NOT_RUNNING;
    enum file_status status = running ? launch_load(&plan->launch, plan->project, error) : FILE_MISSING;

    file_close(&fd);
    if (status == FILE_OK)
        launch_apply_variables(&plan->launch);
    return status != FILE_FAILED;
}

static bool make_plan(struct plan *plan, const struct grant *grants, size_t count, struct error *error)
{
    struct policy *policy = recall_running_gate(plan, error) ? load(plan, false, error) : NULL;
    bool made = policy != NULL;

    plan->keeps_mode = made && !policy_is_allowlist(policy);
    for (size_t i = 0; made && i < count; i++)
        made = grants[i].kind == GRANT_PRESET ? plan_preset(plan, grants[i].text, error)
                                              : plan_rule(plan, policy, &grants[i], error);
    made = made && choose_file(plan, policy, error);
    policy_free(policy);
    return made;
}

static bool edit_one(struct plan *plan, const struct entry *entry, bool keeps_mode, struct buffer *text,
                     struct error *error)
{
    static const char *const keys[] = {
        [GRANT_ALLOW] = "domains", [GRANT_DENY] = "deny", [GRANT_PRIVATE] = "private", [GRANT_PRESET] = "presets"};
    const char *key = entry->kind == GRANT_ALLOW && keeps_mode ? "extra" : keys[entry->kind];
    struct grant_outcome *outcome = plan->outcome;
    struct buffer edited = {0};

    if (entry->kind == GRANT_PRESET && keeps_mode) {
        error_set(error, "presets are for allowlists, and this policy does not refuse the names that it does not list");
        return error_fix(error, "to change that, write `mode: allowlist` in its file");
    }

    bool done = edit_add_item(outcome->path, buffer_reader(text), key, entry->item.text, &edited, error);
    if (done && !plan->reported)
        add_line(edited.length == text->length ? &outcome->unneeded : &outcome->added,
                 must_format("%s: %s", key, entry->item.text));
    buffer_free(text);
    *text = edited;
    return done;
}

/* An approval_editor. Its first call is for the approved form, which is the one to report on. */
static bool edit_all(void *context, struct reader before, struct buffer *after, struct error *error)
{
    struct plan *plan = context;
    bool keeps_mode = plan->keeps_mode || edit_is_blocklist(before), done = true;

    buffer_add_reader(after, before);
    must_be_whole(after);
    for (size_t i = 0; done && i < plan->count; i++)
        done = edit_one(plan, &plan->entries[i], keeps_mode, after, error);
    plan->reported = true;
    return done;
}

/* Says so if something that the user has just allowed is still refused. */
static void review_rule(struct grant_outcome *outcome, const struct policy *policy, struct reader text)
{
    struct buffer line = {0};
    struct error ignored;
    struct rule rule;

    if (!rule_parse(&rule, text, &ignored) || rule.kind == RULE_ANY_NAME)
        return;

    struct target example = rule_example(&rule);
    struct verdict verdict = policy_foresee(policy, &example);
    bool overruled = verdict.rule.text || verdict.reason == REASON_ABOVE_CEILING;
    if (verdict.effect == EFFECT_ALLOW && !verdict.would_deny)
        return;
    buffer_printf(&line, "%.*s is still %s%s: %s", READER_PRINTF(text),
                  verdict.would_deny             ? "logged as would-deny"
                  : verdict.effect == EFFECT_ASK ? "asked for"
                                                 : "refused",
                  verdict.reason == REASON_PORT_NOT_LISTED ? " on port 443" : "",
                  verdict.reason == REASON_ASK_RULE ? "a rule as specific says to ask" : reason_phrase(verdict.reason));
    if (verdict.rule.text) {
        buffer_add_text(&line, ": ");
        rule_origin_describe(&line, &verdict.rule);
        buffer_add_text(&line, "; remove that rule, then run snigate reload");
    } else if (verdict.reason == REASON_PRIVATE_ADDRESS || verdict.reason == REASON_RESERVED_ADDRESS) {
        buffer_add_text(&line, "; to allow it: snigate allow --private ");
        escape_shell(&line, rule_format(&rule).text);
    } else {
        buffer_add_text(&line, "; to allow it: ");
        reason_advice(&line, verdict.reason, &example, NULL);
    }
    string_list_add(overruled ? &outcome->obstacles : &outcome->remarks, buffer_text(&line));
    buffer_free(&line);
}

static void review_deny(struct grant_outcome *outcome, const struct policy *policy, struct reader text)
{
    struct error ignored;
    struct rule rule;

    if (!policy_settings(policy)->enforce && rule_parse(&rule, text, &ignored) && rule.kind != RULE_RANGE)
        add_line(&outcome->obstacles,
                 must_format("%.*s still gets through, since the policy says `enforce: false`", READER_PRINTF(text)));
}

static bool review(const struct plan *plan, struct error *error)
{
    bool needs_verdicts = false;

    for (size_t i = 0; i < plan->count; i++)
        needs_verdicts |= plan->entries[i].kind == GRANT_ALLOW || plan->entries[i].kind == GRANT_PRESET;

    struct policy *policy = load(plan, needs_verdicts, error);
    for (size_t i = 0; policy && i < plan->count; i++) {
        struct reader item = reader_of_text(plan->entries[i].item.text);
        const struct preset *preset = plan->entries[i].kind == GRANT_PRESET ? preset_find(item, error) : NULL;
        struct reader rest = reader_of_text(preset ? preset->text : "");

        if (plan->entries[i].kind == GRANT_ALLOW)
            review_rule(plan->outcome, policy, item);
        if (plan->entries[i].kind == GRANT_DENY)
            review_deny(plan->outcome, policy, item);
        for (struct preset_host host = {0}; preset_next_host(&rest, &host);)
            review_rule(plan->outcome, policy, host.rule);
    }

    bool loaded = policy != NULL;
    policy_free(policy);
    return loaded;
}

static bool reload(const struct project *project, struct grant_outcome *outcome, struct error *error)
{
    json_t *reply = NULL;
    enum control_status status = control_reload(project, &reply, error);

    if (status == CONTROL_FAILED)
        return error_prefix(error, "the edit is saved, but the gate of %s keeps its old policy: ", project->name);
    if (status == CONTROL_OK) {
        outcome->applied = true;
        outcome->cut += (size_t)json_integer_value(json_object_get(reply, "cut"));
        json_decref(reply);
    }
    return true;
}

/* The user's file is part of every project's policy, and one gate's failure must not keep a deny from the rest. */
static bool reload_others(const struct plan *plan, struct error *error)
{
    struct project *projects;
    size_t count;

    if (!project_list(&projects, &count, error))
        return false;
    for (size_t i = 0; i < count; i++)
        if (strcmp(projects[i].id, plan->project->id) != 0 && !reload(&projects[i], plan->outcome, error))
            string_list_add(&plan->outcome->obstacles, error->message);
    free(projects);
    return true;
}

static bool apply(const struct plan *plan, struct error *error)
{
    struct grant_outcome *outcome = plan->outcome;
    const char *config = plan->launch.flags.config;
    bool is_users = plan->layer == LAYER_USER || (plan->layer == LAYER_PROJECT && !plan->project->root[0]);

    if (is_users && !reload_others(plan, error))
        return false;
    if (!config || plan->layer == LAYER_SESSION || strcmp(config, outcome->path) == 0)
        return reload(plan->project, outcome, error) && review(plan, error);
    outcome->applied = false;
    add_line(&outcome->obstacles,
             must_format("the running gate reads %s in place of that file; edit it, or use --session", config));
    return true;
}

/* A gate starts with an empty session, so a rule written before that would be lost. */
static bool check_session_is_open(const struct project *project, struct error *error)
{
    if (control_has_gates(project, error))
        return true;
    error_set(error, "no gate is running, so there is no session to add to");
    return error_fix(error, "run snigate start first, or leave --session out");
}

bool grant_edit(const struct project *project, enum layer layer, approval_editor *editor, void *context,
                struct grant_outcome *outcome, struct error *error)
{
    if (layer == LAYER_SESSION && !check_session_is_open(project, error))
        return false;

    int lock = lock_take(project, LOCK_EDITS, error);
    bool edited = lock >= 0 && approval_edit(project, outcome->path, editor, context, &outcome->waits, error);
    file_close(&lock);
    if (!edited) {
        string_list_free(&outcome->added);
        string_list_free(&outcome->unneeded);
    }
    return edited;
}

static bool has_matcher(const struct grant *grants, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (grant_is_matcher(&grants[i]))
            return true;
    return false;
}

enum exit_status grant_add(const struct project *project, enum layer layer, const struct grant *grants, size_t count,
                           struct grant_outcome *outcome, struct error *error)
{
    struct plan plan = {project, layer, .outcome = outcome};
    enum exit_status status = EXIT_USAGE;

    *outcome = (struct grant_outcome){0};
    /* A gate that is starting would miss the reload, and a racing edit could pass for a change that nobody approved. */
    int lock = project_make_folders(project, error) ? lock_take(project, LOCK_START, error) : -1;
    if (lock < 0)
        return EXIT_REFUSED;
    if (has_matcher(grants, count))
        status = grant_add_matchers(project, layer, grants, count, outcome, error);
    else if (make_plan(&plan, grants, count, error))
        status =
            grant_edit(project, layer, edit_all, &plan, outcome, error) && apply(&plan, error) ? EXIT_OK : EXIT_REFUSED;
    file_close(&lock);
    free(plan.entries);
    launch_free(&plan.launch);
    return status;
}

void grant_outcome_free(struct grant_outcome *outcome)
{
    string_list_free(&outcome->added);
    string_list_free(&outcome->unneeded);
    string_list_free(&outcome->obstacles);
    string_list_free(&outcome->remarks);
}
