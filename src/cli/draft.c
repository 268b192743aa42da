#include "cli/draft.h"

#include "base/memory.h"
#include "policy/policy.h"
#include "policy/rule.h"

#include <stdlib.h>
#include <string.h>

static enum standing standing_for(enum reason reason)
{
    switch (reason) {
    case REASON_ALLOW_RULE:
    case REASON_NOT_BLOCKED:
    case REASON_NOT_LISTED:
    case REASON_PORT_NOT_LISTED:
    case REASON_ADDRESS_NOT_LISTED:
        return STANDING_USED;
    case REASON_ASK_RULE:
    case REASON_DENY_RULE:
    case REASON_ABOVE_CEILING:
    case REASON_DENIED_ADDRESS:
    case REASON_ANSWERED_YES:
    case REASON_ANSWERED_NO:
    case REASON_UNANSWERED:
        return STANDING_BARRED;
    case REASON_PRIVATE_ADDRESS:
    case REASON_RESERVED_ADDRESS:
    case REASON_OWN_LISTENER:
        return STANDING_NOT_PUBLIC;
    case REASON_NO_SUCH_NAME:
        return STANDING_UNRESOLVED;
    default:
        return reason < REASON_COUNT && reason_is_failure(reason) ? STANDING_FAILED : STANDING_NONE;
    }
}

static struct draft_entry *entry_for(struct draft *draft, const struct target *target)
{
    for (size_t i = draft->entry_count; i-- > 0 && target_same_host(&draft->entries[i].target, target);)
        if (draft->entries[i].target.port == target->port)
            return &draft->entries[i];
    draft->entries[draft->entry_count] = (struct draft_entry){*target, .standing = STANDING_NONE};
    return &draft->entries[draft->entry_count++];
}

static void add_row(struct draft *draft, const struct tally_row *row)
{
    enum standing standing = standing_for(tally_reason(row));
    struct target target;

    if (!tally_target(row, &target) || standing == STANDING_NONE || (!row->lookup && row->port == 0))
        return;
    if (row->lookup)
        standing = STANDING_LOOKED_UP;
    if (target.port == 80)
        target.port = 443;

    struct draft_entry *entry = entry_for(draft, &target);
    if (standing == STANDING_USED)
        *(row->verdict == LOG_VERDICT_DENY ? &entry->refused : &entry->passed) += row->count;
    /* A stream that a rule let through outweighs an earlier refusal, and a failure now and then. */
    entry->allowed |= standing == STANDING_USED && row->verdict == LOG_VERDICT_ALLOW;
    if (standing < entry->standing)
        entry->standing = standing;
}

static bool was_connected_to(const struct draft *draft, size_t index)
{
    const struct draft_entry *entries = draft->entries;

    return (index > 0 && target_same_host(&entries[index - 1].target, &entries[index].target)) ||
           (index + 1 < draft->entry_count && target_same_host(&entries[index + 1].target, &entries[index].target));
}

static bool is_barred(const struct policy *policy, const struct target *target)
{
    return policy && standing_for(policy_judge(policy, target).reason) == STANDING_BARRED;
}

static void settle(struct draft *draft, size_t index, const struct policy *policy)
{
    struct draft_entry *entry = &draft->entries[index];
    const struct target *target = &entry->target;
    struct rule rule;
    struct error unused;

    if (target->port == 0)
        entry->standing = was_connected_to(draft, index) ? STANDING_NONE : STANDING_LOOKED_UP;
    else if (!rule_parse(&rule, reader_of_text(target_format_rule(target).text), &unused))
        entry->standing = STANDING_NONE;
    else if (is_barred(policy, target))
        entry->standing = STANDING_BARRED;
    else if (entry->allowed)
        entry->standing = STANDING_USED;
    else if (target_is_address(target) && address_kind(&target->address) != ADDRESS_PUBLIC)
        entry->standing = STANDING_NOT_PUBLIC;
}

static bool covers(const struct rule *rule, const struct draft_entry *entry)
{
    struct reader name = reader_of_text(entry->target.name.text);

    if (entry->standing != STANDING_USED || entry->target.port != (rule->port ? rule->port : 443) ||
        !reader_accept_suffix(&name, rule->name.text))
        return false;
    if (reader_done(&name))
        return rule->kind == RULE_NAME || rule->kind == RULE_DOMAIN;
    return reader_accept_suffix(&name, ".") && (rule->kind == RULE_BELOW || rule->kind == RULE_DOMAIN);
}

/* Marks the entries that the preset covers, and those that it calls shared. */
static struct draft_preset match_preset(struct draft *draft, const struct preset *preset, bool *covered)
{
    struct reader rest = reader_of_text(preset->text);
    struct draft_preset match = {.preset = preset};
    struct preset_host host = {0};
    struct error unused;
    struct rule rule;

    memset(covered, 0, draft->entry_count * sizeof *covered);
    while (preset_next_host(&rest, &host) && rule_parse(&rule, host.rule, &unused)) {
        bool used = false;

        for (size_t i = 0; i < draft->entry_count; i++) {
            if (covers(&rule, &draft->entries[i])) {
                used = covered[i] = true;
                draft->entries[i].shared |= host.shared;
            }
        }
        match.rules++;
        match.rules_used += used;
        match.shared |= host.shared;
    }
    return match;
}

/* A preset fits when two of its rules were used, or half of them, and one by a host that no other preset lists. */
static void choose_presets(struct draft *draft)
{
    bool *covered = must_allocate(draft->entry_count, sizeof *covered);
    size_t *listings = must_allocate(draft->entry_count, sizeof *listings);

    for (const struct preset *preset = presets; preset->name; preset++) {
        match_preset(draft, preset, covered);
        for (size_t i = 0; i < draft->entry_count; i++)
            listings[i] += covered[i];
    }
    for (const struct preset *preset = presets; preset->name; preset++) {
        struct draft_preset match = match_preset(draft, preset, covered);
        bool telling = false;

        for (size_t i = 0; i < draft->entry_count; i++)
            telling |= covered[i] && listings[i] == 1;
        if (!telling || (match.rules_used < 2 && 2 * match.rules_used < match.rules))
            continue;
        draft->presets = must_grow(draft->presets, draft->preset_count, sizeof *draft->presets);
        draft->presets[draft->preset_count++] = match;
        for (size_t i = 0; i < draft->entry_count; i++)
            if (covered[i])
                draft->entries[i].standing = STANDING_IN_PRESET;
    }
    free(listings);
    free(covered);
}

void draft_make(struct draft *draft, const struct tally *tally, const struct policy *policy)
{
    *draft = (struct draft){.entries = must_allocate(tally->count, sizeof *draft->entries)};
    for (size_t i = 0; i < tally->count; i++)
        add_row(draft, &tally->rows[i]);
    for (size_t i = 0; i < draft->entry_count; i++)
        settle(draft, i, policy);
    choose_presets(draft);
}

void draft_free(struct draft *draft)
{
    free(draft->entries);
    free(draft->presets);
}
