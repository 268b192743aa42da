/* Verdicts on paths and tools, and the precedence that all of Clash's rules share. */
#include "policy/clash_document.h"

static bool prevails(const struct clash_rule *rule, uint64_t rank, const struct clash_contest *contest)
{
    const struct clash_rule *holder = contest->verdict.rule;

    if (!holder)
        return true;
    if ((rule->effect == EFFECT_DENY) != (holder->effect == EFFECT_DENY))
        return rule->effect == EFFECT_DENY;
    if (rank != contest->rank)
        return rank > contest->rank;
    return rule->effect != holder->effect ? rule->effect < holder->effect : rule->sandbox && !holder->sandbox;
}

void clash_contest_enter(struct clash_contest *contest, const struct clash_rule *rule, uint64_t rank)
{
    if (!prevails(rule, rank, contest))
        return;
    contest->verdict =
        (struct clash_verdict){.decided = true, .effect = rule->effect, .rule = rule, .origin = rule->origin};
    contest->rank = rank;
}

static struct clash_verdict judge(const struct clash *clash, enum clash_domain domain, const char *text,
                                  unsigned operations)
{
    struct clash_contest contest = {.verdict = clash->fallback};

    for (size_t i = 0; i < clash->rule_count; i++) {
        const struct clash_rule *rule = clash->rules[i];
        enum clash_match needed = rule->effect == EFFECT_ALLOW ? MATCH_YES : MATCH_MAYBE;

        if (rule->domain != domain || (domain == CLASH_FS && !(rule->operations & operations)) ||
            clash_pattern_test(&rule->subject, clash_leaf_matches, text) < needed)
            continue;
        /* Between equal paths, the rule with fewer operations is the more specific. */
        uint64_t rank = clash_pattern_rank(&rule->subject, text);
        clash_contest_enter(&contest, rule, rank << 8 | (unsigned)__builtin_popcount(~rule->operations));
    }
    return contest.verdict;
}

struct clash_verdict clash_judge_path(const struct clash *clash, const char *path, enum clash_operation operation)
{
    return judge(clash, CLASH_FS, path, operation);
}

struct clash_verdict clash_judge_tool(const struct clash *clash, const char *name)
{
    return judge(clash, CLASH_TOOL, name, 0);
}
