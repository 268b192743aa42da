#include "cli/refusals.h"

#include <stdlib.h>
#include <string.h>

static void join_group(struct refusals *report, const struct tally_row *row)
{
    if (report->group_count == 0 || row[-1].verdict != row->verdict || strcmp(row[-1].host, row->host) != 0)
        report->groups[report->group_count++] = (struct host_group){.rows = row, .first_ms = row->first_ms};

    struct host_group *group = &report->groups[report->group_count - 1];
    group->row_count++;
    group->count += row->count;
    group->vias |= row->vias;
    group->first_ms = row->first_ms < group->first_ms ? row->first_ms : group->first_ms;
    group->last_ms = row->last_ms > group->last_ms ? row->last_ms : group->last_ms;
}

static int compare_groups(const void *first, const void *second)
{
    const struct host_group *a = first, *b = second;

    if (a->rows->verdict != b->rows->verdict)
        return (int)a->rows->verdict - (int)b->rows->verdict;
    if (a->last_ms != b->last_ms)
        return a->last_ms > b->last_ms ? -1 : 1;
    return (a->rows > b->rows) - (a->rows < b->rows);
}

bool refusals_gather(struct refusals *report, struct log_source *source, struct error *error)
{
    const struct tally *tally = &report->summary.tally;

    *report = (struct refusals){.source = source};
    if (!log_source_summarise(source, false, &report->summary, error))
        return false;
    report->groups = must_allocate(tally->count, sizeof *report->groups);
    for (size_t i = 0; i < tally->count; i++)
        join_group(report, &tally->rows[i]);
    qsort(report->groups, report->group_count, sizeof *report->groups, compare_groups);
    report->policy = tally->count > 0 ? log_source_policy(source) : NULL;
    return true;
}

void refusals_free(struct refusals *report)
{
    if (report->policy)
        policy_free(report->policy);
    free(report->groups);
    tally_free(&report->summary.tally);
}

static bool lets_through(struct verdict verdict)
{
    return verdict.effect == EFFECT_ALLOW && !verdict.would_deny;
}

static bool is_allowed_now(const struct policy *policy, enum reason reason, const struct target *target,
                           const struct address *address)
{
    struct verdict verdict;

    if (target->port == 0)
        return target_is_name(target) && policy_reach(policy, &target->name, &verdict) != NAME_REFUSED &&
               lets_through(verdict) && reason <= REASON_ABOVE_CEILING;
    if (!lets_through(policy_judge(policy, target)))
        return false;
    /* The log does not say whether an address was this host's own, so a public one is not vouched for. */
    if (reason == REASON_PRIVATE_ADDRESS || reason == REASON_RESERVED_ADDRESS)
        return address && address_kind(address) != ADDRESS_PUBLIC &&
               lets_through(policy_vet(policy, target, address, reason == REASON_RESERVED_ADDRESS));
    return reason <= REASON_ABOVE_CEILING || reason == REASON_ANSWERED_NO || reason == REASON_UNANSWERED;
}

enum remedy refusals_remedy(const struct refusals *report, const struct tally_row *row, struct buffer *out)
{
    enum reason reason = tally_reason(row);
    struct address parsed;
    const struct address *address = address_parse(&parsed, reader_of_text(row->address)) ? &parsed : NULL;
    struct target target;
    bool named = tally_target(row, &target);

    if (reason == REASON_COUNT)
        return REMEDY_ADVICE;
    if (named && report->policy && is_allowed_now(report->policy, reason, &target, address))
        return REMEDY_DONE;
    return reason_advice(out, reason, &target, address) ? REMEDY_COMMAND : REMEDY_ADVICE;
}
