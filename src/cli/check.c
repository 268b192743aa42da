#include "hook/check.h"
#include "base/escape.h"
#include "base/terminal.h"
#include "cli/lifecycle.h"
#include "policy/rule.h"
#include "state/approval.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct answer {
    struct target target;
    struct verdict verdict;
    struct string_list waiting; /* empty unless the policy in force gives another verdict */
    const char *in_force;       /* that verdict; "none" if no policy is in force; or NULL */
};

static const char *verdict_word(const struct verdict *verdict)
{
    static const char *const words[] = {[EFFECT_DENY] = "deny", [EFFECT_ASK] = "ask", [EFFECT_ALLOW] = "allow"};

    return verdict->would_deny ? "would-deny" : words[verdict->effect];
}

static bool parse_target(struct target *target, const char *text, struct error *error)
{
    struct rule rule;

    if (!rule_parse(&rule, reader_of_text(text), error))
        return false;
    if (rule.kind != RULE_NAME && !(rule.kind == RULE_RANGE && rule.range.prefix == rule.range.base.length * 8)) {
        error_set(error, "\"%s\" stands for many hosts, and check takes one", text);
        return error_fix(error, "write a name or an address, such as api.example.com or git.example.com:22");
    }
    *target = rule_example(&rule);
    return true;
}

/* Gives the policy as written, to which the answer's rule belongs. Unless a change waits, that is the approved one. */
static struct policy *find_answer(struct answer *answer, const struct project *project,
                                  const struct policy_flags *flags, struct string_list *notices, struct error *error)
{
    struct policy *policy = approval_load(project, flags, false, &answer->waiting, notices, error);
    const char *in_force = "none";

    if (policy) {
        answer->verdict = policy_foresee(policy, &answer->target);
        in_force = verdict_word(&answer->verdict);
    }
    if (policy && answer->waiting.count == 0)
        return policy;
    policy_free(policy);
    string_list_free(notices);

    policy = approval_load_as_written(project, flags, notices, error);
    if (policy)
        answer->verdict = policy_foresee(policy, &answer->target);
    if (policy && answer->waiting.count > 0 && strcmp(in_force, verdict_word(&answer->verdict)) != 0)
        answer->in_force = in_force;
    else
        string_list_free(&answer->waiting);
    return policy;
}

static void add_json_field(struct buffer *out, const char *name, const char *value)
{
    buffer_printf(out, ",\"%s\":", name);
    escape_json(out, reader_of_text(value));
}

static void render_json(struct buffer *out, const struct answer *answer)
{
    const struct verdict *verdict = &answer->verdict;
    struct buffer part = {0};

    buffer_printf(out, "{\"verdict\":\"%s\"", verdict_word(verdict));
    add_json_field(out, "host", target_format_host(&answer->target).text);
    buffer_printf(out, ",\"port\":%u", answer->target.port);
    add_json_field(out, "reason", reason_word(verdict->reason));
    if (verdict->rule.text) {
        add_json_field(out, "rule", verdict->rule.text);
        add_json_field(out, "file", verdict->rule.file);
    }
    if (verdict->rule.line)
        buffer_printf(out, ",\"line\":%u", verdict->rule.line);
    if (verdict->effect != EFFECT_ALLOW || verdict->would_deny) {
        reason_advice(&part, verdict->reason, &answer->target, NULL);
        add_json_field(out, "fix", buffer_text(&part));
    }
    if (answer->in_force)
        add_json_field(out, "in_force", answer->in_force);
    buffer_add_text(out, ",\"waiting\":[");
    for (size_t i = 0; i < answer->waiting.count; i++) {
        buffer_add_text(out, i ? "," : "");
        escape_json(out, reader_of_text(answer->waiting.items[i]));
    }
    buffer_add_text(out, "]}\n");
    buffer_free(&part);
}

static void render_waiting(struct buffer *out, const struct answer *answer, const struct policy_flags *flags)
{
    buffer_add_text(out, "  this rests on a change that waits for approval, in");
    for (size_t i = 0; i < answer->waiting.count; i++) {
        buffer_add_text(out, i ? ", " : " ");
        escape_display(out, reader_of_text(answer->waiting.items[i]));
    }
    if (strcmp(answer->in_force, "none") != 0)
        buffer_printf(out, "; until then the verdict is %s", answer->in_force);
    buffer_add_text(out, "\n  review it: ");
    approval_add_trust_command(out, flags);
    buffer_add_byte(out, '\n');
}

static void render_text(struct buffer *out, const struct answer *answer, const struct policy_flags *flags)
{
    const struct palette *palette = terminal_palette(STDOUT_FILENO);
    const struct verdict *verdict = &answer->verdict;
    bool allowed = verdict->effect == EFFECT_ALLOW && !verdict->would_deny;
    const char *colour = allowed ? palette->green : verdict->effect == EFFECT_DENY ? palette->red : palette->yellow;

    buffer_printf(out, "%s%s%s %s: %s%s\n", colour, verdict_word(verdict), palette->reset,
                  target_format(&answer->target).text,
                  verdict->reason == REASON_ASK_RULE ? "a rule says to ask" : reason_phrase(verdict->reason),
                  verdict->would_deny ? ", but `enforce: false` lets it through" : "");
    if (verdict->rule.text) {
        buffer_add_text(out, "  rule: ");
        rule_origin_describe(out, &verdict->rule);
        buffer_add_byte(out, '\n');
    }
    if (!allowed) {
        buffer_add_text(out, "  to allow it: ");
        reason_advice(out, verdict->reason, &answer->target, NULL);
        buffer_add_byte(out, '\n');
    }
    if (answer->in_force)
        render_waiting(out, answer, flags);
}

static int check_host(const struct project *project, const struct policy_flags *flags, const char *host, bool json)
{
    struct string_list notices = {0};
    struct answer answer = {0};
    struct buffer out = {0};
    struct error error;

    if (!parse_target(&answer.target, host, &error))
        return cli_fail(EXIT_USAGE, &error);

    struct policy *policy = find_answer(&answer, project, flags, &notices, &error);
    cli_print_notices(&notices);
    if (!policy)
        return cli_fail(EXIT_USAGE, &error);
    if (json)
        render_json(&out, &answer);
    else
        render_text(&out, &answer, flags);
    must_be_whole(&out);
    fputs(buffer_text(&out), stdout);
    buffer_free(&out);
    string_list_free(&answer.waiting);
    policy_free(policy);
    return answer.verdict.effect == EFFECT_ALLOW ? EXIT_OK : EXIT_REFUSED;
}

/* Answers for the gate that serves this folder, or that `start` would give it. */
static int check_host_here(const struct project *found, const struct policy_flags *flags, const char *host, bool json)
{
    struct project project = *found;
    struct launch own = {0}, gate = {0};
    struct error error;
    bool ready = launch_capture(&own, &error) &&
                 (!approval_nested_differs(found) || project_at(&project, found->nested, &error));
    bool names_policy = launch_has_flags(&(struct launch){.flags = *flags}) || launch_has_clearance_variables(&own);

    if (ready && !names_policy && gate_may_be_running(&project)) {
        ready = recall_launch(&gate, &project, &error);
        flags = &gate.flags;
    }

    int status = ready ? check_host(&project, flags, host, json) : cli_fail(EXIT_USAGE, &error);
    launch_free(&own);
    launch_free(&gate);
    return status;
}

static int check_call(const struct project *project, const struct policy_flags *flags, enum hook_question question,
                      const char *subject, bool json)
{
    struct string_list notices = {0}, waiting = {0};
    struct error error, ignored;
    int status = hook_check(project, flags, question, subject, json, &notices, &error);

    policy_free(approval_skim(project, flags, true, &waiting, NULL, &ignored));
    if (status != EXIT_USAGE && waiting.count > 0)
        string_list_add(&notices, "this is the policy as written; hooks follow it once you run: snigate trust");
    cli_print_notices(&notices);
    string_list_free(&waiting);
    return status == EXIT_USAGE ? cli_fail(EXIT_USAGE, &error) : status;
}

/* `subjects` holds what each of the hook's questions is asked of, or NULL. */
static int check(const struct policy_flags *flags, const char *host, const char *const subjects[HOOK_WRITE + 1],
                 bool json)
{
    struct project project;
    struct error error;

    if (!!host + !!subjects[HOOK_EXEC] + !!subjects[HOOK_READ] + !!subjects[HOOK_WRITE] != 1) {
        error_set(&error, "check: give one host, or one of --exec, --read and --write");
        error_fix(&error, "see: snigate check --help");
        return cli_fail(EXIT_USAGE, &error);
    }
    if (!project_find(&project, NULL, &error))
        return cli_fail(EXIT_USAGE, &error);
    project_expire_session(&project);
    for (enum hook_question question = 0; question <= HOOK_WRITE; question++)
        if (subjects[question])
            return check_call(&project, flags, question, subjects[question], json);
    return check_host_here(&project, flags, host, json);
}

static int run(int argc, char **argv)
{
    struct policy_flags flags = {0};
    const char *subjects[HOOK_WRITE + 1] = {0};
    bool json = false;
    const struct cli_option options[] = {
        POLICY_OPTIONS(flags),
        {"json", .flag = &json},
        {"exec", .value = &subjects[HOOK_EXEC]},
        {"read", .value = &subjects[HOOK_READ]},
        {"write", .value = &subjects[HOOK_WRITE]},
        {0},
    };
    struct operands operands = cli_parse(&command_check, argc, argv, options, 0, 1);
    int status = check(&flags, operands.words[0], subjects, json);

    cli_free_policy_flags(&flags);
    return status;
}

const struct command command_check = {
    .name = "check",
    .usage = "[OPTION...] HOST[:PORT]",
    .summary = "show the verdict of the policy as written, and its rule, with no traffic",
    .options = POLICY_OPTIONS_HELP "  --exec LINE          judge a shell line, as a hook would, in place of a host\n"
                                   "  --read PATH          likewise, reading a file\n"
                                   "  --write PATH         likewise, writing a file\n"
                                   "  --json               print one JSON object\n",
    .examples = "  snigate check api.example.com        port 443; exits 0 if allowed, 1 if refused\n"
                "  snigate check git.example.com:22\n"
                "  snigate check --exec 'git push'\n",
    .run = run,
};
