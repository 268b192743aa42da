#include "hook/judge.h"

#include "base/escape.h"

#include <string.h>

#define STEPS_MAX 200000
#define SUBJECT_MAX 512

void judge_note(struct judge *judge, struct finding finding)
{
    const struct finding *held = &judge->decision;

    /* Between equal answers the first stands, unless only the later one can name a rule. */
    if (held->reason &&
        (finding.answer < held->answer || (finding.answer == held->answer && (held->rule.text || !finding.rule.text))))
        return;
    buffer_clear(&judge->subject);
    buffer_clear(&judge->advice);
    buffer_add(&judge->subject, finding.subject, strnlen(finding.subject, SUBJECT_MAX));
    finding.subject = buffer_text(&judge->subject);
    judge->decision = finding;
}

static enum answer answer_of(enum effect effect)
{
    return effect == EFFECT_DENY ? ANSWER_DENY : effect == EFFECT_ASK ? ANSWER_ASK : ANSWER_ALLOW;
}

struct finding finding_of(struct clash_verdict verdict, enum action action, const char *subject)
{
    static const char *const by_rule[] = {
        [EFFECT_DENY] = "a rule denies it", [EFFECT_ASK] = "a rule asks first", [EFFECT_ALLOW] = "a rule allows it"};
    struct finding finding = {ANSWER_NONE, action, subject, "no rule matches", verdict.origin};

    if (verdict.decided) {
        finding.answer = answer_of(verdict.effect);
        finding.reason = verdict.doubtful ? "a rule may apply, and the line does not show whether it does"
                         : verdict.rule   ? by_rule[verdict.effect]
                                          : "no rule matches, so the default decides";
    }
    return finding;
}

bool judge_spend(struct judge *judge, size_t steps)
{
    judge->steps += steps;
    if (judge->steps <= STEPS_MAX)
        return true;
    judge_note(judge,
               (struct finding){ANSWER_ASK, ACTION_TOOL, "call", "it has too many words or files to judge", {0}});
    return false;
}

const struct clash_rule *judge_restriction(const struct judge *judge, unsigned operations)
{
    const struct clash_rule *found = NULL;

    for (size_t i = 0; i < clash_rule_count(judge->clash); i++) {
        const struct clash_rule *rule = clash_rule_at(judge->clash, i);
        bool relevant = operations ? rule->operations & operations : rule->domain == CLASH_EXEC;

        if (relevant && rule->effect < (found ? found->effect : EFFECT_ALLOW))
            found = rule;
    }
    return found;
}

void judge_tool(struct judge *judge, const char *name)
{
    judge_note(judge, finding_of(clash_judge_tool(judge->clash, name), ACTION_TOOL, name));
}

static bool load_hosts(struct hosts *hosts, bool skim)
{
    if (!hosts->policy && !hosts->broken) {
        hosts->sources.skim = skim;
        hosts->policy = policy_load(&hosts->sources, hosts->notices, &hosts->error);
        hosts->broken = !hosts->policy;
    }
    return !hosts->broken;
}

bool hosts_settle(struct hosts *hosts, struct error *error)
{
    if (!load_hosts(hosts, true))
        *error = hosts->error;
    return !hosts->broken;
}

void judge_target(struct judge *judge, const struct target *target)
{
    if (!load_hosts(judge->hosts, false)) {
        judge_note(judge, (struct finding){ANSWER_DENY, ACTION_FETCH, "host", "the policy is broken", {0}});
        return;
    }
    struct verdict verdict = policy_foresee(judge->hosts->policy, target);
    struct target_text host = target_format_rule(target);

    bool by_rule = verdict.effect != EFFECT_ALLOW || verdict.reason == REASON_ALLOW_RULE;
    judge_note(judge, (struct finding){by_rule ? answer_of(verdict.effect) : ANSWER_NONE, ACTION_FETCH, host.text,
                                       reason_phrase(verdict.reason), verdict.rule});
    if (verdict.effect == EFFECT_DENY && judge->advice.length == 0 && strcmp(judge->decision.subject, host.text) == 0)
        reason_advice(&judge->advice, verdict.reason, target, NULL);
}

static bool is_in_authority(uint8_t byte)
{
    return byte != '/' && byte != '?' && byte != '#';
}

/* Clients disagree on where a backslash or an escape leaves the host, so a URL with one there has none. */
static bool read_url_target(struct reader url, struct target *target)
{
    struct reader scheme, user;

    if (!reader_until(&url, ':', &scheme) || !reader_accept(&url, "//"))
        return false;
    bool secure = reader_equals_nocase(scheme, "https") || reader_equals_nocase(scheme, "wss");
    struct reader authority = reader_while(&url, is_in_authority);

    if (reader_contains(authority, '\\') ||
        !(secure || reader_equals_nocase(scheme, "http") || reader_equals_nocase(scheme, "ws")))
        return false;
    while (reader_until(&authority, '@', &user))
        continue;
    return target_parse(target, authority, secure ? 443 : 80);
}

void judge_url(struct judge *judge, struct reader url)
{
    struct target target;

    if (read_url_target(url, &target))
        judge_target(judge, &target);
    else
        judge_note(
            judge,
            (struct finding){
                ANSWER_DENY, ACTION_FETCH, "URL", "it is not an http or https URL with a plain ASCII host", {0}});
}

void judge_free(struct judge *judge)
{
    buffer_free(&judge->subject);
    buffer_free(&judge->advice);
    buffer_free(&judge->rewritten);
    string_list_free(&judge->guarded);
}

const char *answer_word(enum answer answer)
{
    static const char *const words[] = {
        [ANSWER_ALLOW] = "allow", [ANSWER_NONE] = "none", [ANSWER_ASK] = "ask", [ANSWER_DENY] = "deny"};

    return words[answer];
}

static const char *action_word(enum action action)
{
    static const char *const words[] = {[ACTION_EXEC] = "exec",
                                        [ACTION_READ] = "read",
                                        [ACTION_WRITE] = "write",
                                        [ACTION_FETCH] = "fetch",
                                        [ACTION_TOOL] = "tool"};

    return words[action];
}

void judge_explain(const struct judge *judge, struct buffer *out)
{
    const struct finding *decision = &judge->decision;

    buffer_printf(out, "%s ", action_word(decision->action));
    escape_display(out, reader_of_text(decision->subject));
    buffer_printf(out, ": %s", decision->reason);
    if (decision->rule.text) {
        buffer_add_text(out, "\n  rule: ");
        rule_origin_describe(out, &decision->rule);
    }
    buffer_add_text(out, judge->advice.length ? "\n  for the user: " : "");
    escape_display(out, buffer_reader(&judge->advice));
}

void judge_add_json(const struct judge *judge, struct buffer *out)
{
    const struct finding *decision = &judge->decision;
    struct buffer rule = {0};

    buffer_printf(out, ",\"kind\":\"%s\",\"subject\":", action_word(decision->action));
    escape_json(out, reader_of_text(decision->subject));
    buffer_add_text(out, ",\"reason\":");
    escape_json(out, reader_of_text(decision->reason));
    if (decision->rule.text) {
        rule_origin_describe(&rule, &decision->rule);
        buffer_add_text(out, ",\"rule\":");
        escape_json(out, buffer_reader(&rule));
    }
    buffer_free(&rule);
}
