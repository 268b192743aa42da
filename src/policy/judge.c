/* Turns the rules that match into verdicts. */
#include "policy/match.h"

static struct verdict verdict_of(const struct policy *policy, enum effect effect, enum reason reason,
                                 const struct image_rule *rule)
{
    return (struct verdict){effect, reason, .rule = image_rule_origin(policy, rule)};
}

/* The verdict before the ceiling and `enforce` have their say. */
static struct verdict weigh_rules(const struct policy *policy, const struct findings *found, bool is_name)
{
    const struct image_rule *allow = found->best[LIST_ALLOW], *ask = found->best[LIST_ASK];

    if (found->best[LIST_DENY])
        return verdict_of(policy, EFFECT_DENY, REASON_DENY_RULE, found->best[LIST_DENY]);
    if (allow && (!ask || found->specificity[LIST_ALLOW] > found->specificity[LIST_ASK]))
        return verdict_of(policy, EFFECT_ALLOW, REASON_ALLOW_RULE, allow);
    if (ask)
        return verdict_of(policy, EFFECT_ASK, REASON_ASK_RULE, ask);
    if (found->best[LIST_FALLBACK] && policy->header->fallback == EFFECT_ASK)
        return verdict_of(policy, EFFECT_ASK, REASON_ASK_RULE, found->best[LIST_FALLBACK]);
    if (found->best[LIST_FALLBACK] && policy->header->fallback == EFFECT_ALLOW)
        return verdict_of(policy, EFFECT_ALLOW, REASON_NOT_BLOCKED, NULL);
    if (found->listed_elsewhere)
        return verdict_of(policy, EFFECT_DENY, REASON_PORT_NOT_LISTED, NULL);
    return verdict_of(policy, EFFECT_DENY, is_name ? REASON_NOT_LISTED : REASON_ADDRESS_NOT_LISTED, NULL);
}

static struct verdict judge_port(const struct matches *matches, uint16_t port, bool is_name)
{
    const struct policy *policy = matches->policy;
    struct findings found = match_port(matches, port);
    struct verdict verdict = weigh_rules(policy, &found, is_name);

    /* Even without enforcement, or any layer could lift the ceiling. */
    if (policy->header->has_ceiling && !found.best[LIST_CEILING])
        return found.best[LIST_DENY] ? verdict : verdict_of(policy, EFFECT_DENY, REASON_ABOVE_CEILING, NULL);
    if (verdict.effect != EFFECT_ALLOW && is_name && !policy->header->settings.enforce) {
        verdict.effect = EFFECT_ALLOW;
        verdict.would_deny = true;
    }
    return verdict;
}

static void match_target(struct matches *matches, const struct policy *policy, const struct target *target)
{
    if (target_is_name(target))
        match_name(matches, policy, &target->name);
    else
        match_address(matches, policy, &target->address);
}

static struct findings find(const struct policy *policy, const struct target *target)
{
    struct matches matches;

    match_target(&matches, policy, target);
    return match_port(&matches, target->port);
}

struct verdict policy_judge(const struct policy *policy, const struct target *target)
{
    struct matches matches;

    if (!target_is_name(target) && !target_is_address(target))
        return verdict_of(policy, EFFECT_DENY, REASON_NO_NAME, NULL);
    match_target(&matches, policy, target);
    return judge_port(&matches, target->port, target_is_name(target));
}

struct verdict policy_vet(const struct policy *policy, const struct target *target, const struct address *address,
                          bool own)
{
    enum address_kind kind = address_kind(address);
    struct matches matches;

    match_address(&matches, policy, address);

    struct findings found = match_port(&matches, target->port);
    const struct image_rule *opener = found.best[LIST_PRIVATE];
    if (found.best[LIST_DENY])
        return verdict_of(policy, EFFECT_DENY, REASON_DENIED_ADDRESS, found.best[LIST_DENY]);
    if (kind == ADDRESS_PUBLIC && !own)
        return verdict_of(policy, EFFECT_ALLOW, REASON_ALLOW_RULE, NULL);
    if (!opener && kind == ADDRESS_PRIVATE && target_is_name(target))
        opener = find(policy, target).best[LIST_PRIVATE];
    if (opener)
        return verdict_of(policy, EFFECT_ALLOW, REASON_ALLOW_RULE, opener);
    return verdict_of(policy, EFFECT_DENY, kind == ADDRESS_PRIVATE ? REASON_PRIVATE_ADDRESS : REASON_RESERVED_ADDRESS,
                      NULL);
}

struct verdict policy_foresee(const struct policy *policy, const struct target *target)
{
    struct verdict judged = policy_judge(policy, target);

    if (judged.effect != EFFECT_ALLOW || !target_is_address(target))
        return judged;

    struct verdict vetted = policy_vet(policy, target, &target->address, false);
    return vetted.effect == EFFECT_ALLOW ? judged : vetted;
}

bool policy_bypasses_upstream(const struct policy *policy, const struct target *target)
{
    return find(policy, target).best[LIST_NO_PROXY] != NULL;
}

struct survey {
    const struct matches *matches;
    struct verdict best;
    bool other_ports;
};

static unsigned favour(const struct verdict *verdict)
{
    return (unsigned)verdict->effect * 2 + (verdict->would_deny ? 0 : 1);
}

static enum effect survey_port(struct survey *survey, uint16_t port)
{
    struct verdict verdict = judge_port(survey->matches, port, true);

    if (favour(&verdict) > favour(&survey->best))
        survey->best = verdict;
    return verdict.effect;
}

static bool survey_other_port(void *context, uint16_t port)
{
    struct survey *survey = context;

    if (port != 80 && port != 443 && survey_port(survey, port) != EFFECT_DENY)
        survey->other_ports = true;
    return !survey->other_ports || survey->best.effect != EFFECT_ALLOW || survey->best.would_deny;
}

enum name_reach policy_reach(const struct policy *policy, const struct hostname *name, struct verdict *verdict)
{
    struct matches matches;

    match_name(&matches, policy, name);

    struct survey survey = {&matches, judge_port(&matches, 443, true), false};
    survey_port(&survey, 80);
    match_each_port(&matches, survey_other_port, &survey);
    *verdict = survey.best;
    if (verdict->effect != EFFECT_ALLOW)
        return NAME_REFUSED;

    bool every_port = !policy->header->settings.enforce && !policy->header->has_ceiling;
    return survey.other_ports || every_port ? NAME_OTHER_PORTS : NAME_WEB_ONLY;
}
