#include "gate/report.h"

#include "base/clock.h"
#include "gate/core.h"

#include <stdlib.h>
#include <string.h>

#define LINES_BURST 5000.0
#define LINES_A_SECOND 50.0

static enum outcome outcome_of(const struct verdict *verdict)
{
    if (verdict->effect == EFFECT_ALLOW)
        return verdict->would_deny ? OUTCOME_WOULD_DENY : OUTCOME_ALLOW;
    return reason_is_failure(verdict->reason) ? OUTCOME_ERROR : OUTCOME_DENY;
}

static void log_repeats(struct gate *gate, struct refusal *refusal)
{
    if (refusal->unlogged > 0)
        log_verdict(gate, &refusal->attempt, refusal->outcome, &(struct verdict){.reason = refusal->reason}, NULL,
                    refusal->unlogged);
    refusal->unlogged = 0;
}

static bool is_alike(const struct refusal *a, const struct refusal *b)
{
    return a->outcome == b->outcome && a->reason == b->reason && a->attempt.via == b->attempt.via &&
           a->attempt.target.port == b->attempt.target.port && target_same_host(&a->attempt.target, &b->attempt.target);
}

/* Makes it the newest of the recent ones, and says whether it was among them. */
static bool remember(struct refusals *refusals, struct refusal refusal)
{
    size_t place = 0;

    while (place < refusals->count && !is_alike(&refusals->recent[place], &refusal))
        place++;
    bool repeated = place < refusals->count;
    if (repeated) {
        refusal.unlogged = refusals->recent[place].unlogged;
    } else if (refusals->count < REPORT_RECENT_MAX) {
        refusals->count++;
    } else {
        place = 0;
        refusals->suppressed += refusals->recent[0].unlogged;
    }
    memmove(&refusals->recent[place], &refusals->recent[place + 1], (refusals->count - place - 1) * sizeof refusal);
    refusals->recent[refusals->count - 1] = refusal;
    return repeated;
}

/* Repeats may use half of the burst only, so that a flood of one refusal hides no other. */
static bool earns_line(struct refusals *refusals, bool repeated)
{
    double now = clock_seconds();

    refusals->lines_left += (now - refusals->counted_at) * LINES_A_SECOND;
    refusals->counted_at = now;
    if (refusals->lines_left > LINES_BURST)
        refusals->lines_left = LINES_BURST;
    if (refusals->lines_left < (repeated ? LINES_BURST / 2 : 1))
        return false;
    refusals->lines_left--;
    return true;
}

bool report_is_probe(const struct hostname *name)
{
    struct reader text = reader_of(name->text, name->length);

    return reader_accept_suffix(&text, ".invalid");
}

static bool should_log_refusal(const struct attempt *attempt, enum outcome outcome, enum reason reason)
{
    struct refusals *refusals = attempt->client->refusals;

    if (!refusals) {
        refusals = attempt->client->refusals = calloc(1, sizeof *refusals);
        if (!refusals)
            return true;
        refusals->lines_left = LINES_BURST;
    }
    bool repeated = remember(refusals, (struct refusal){*attempt, outcome, reason, 0});
    if (earns_line(refusals, repeated))
        return true;
    if (repeated)
        refusals->recent[refusals->count - 1].unlogged++;
    else
        refusals->suppressed++;
    return false;
}

void report_verdict(struct gate *gate, const struct attempt *attempt, const struct verdict *verdict, const char *detail)
{
    const struct gate_options *options = gate->options;
    enum outcome outcome = outcome_of(verdict);

    if (report_is_probe(&attempt->target.name))
        return;
    gate->log.counters[outcome]++;
    if (outcome == OUTCOME_DENY && options->refused)
        options->refused(options->refused_context, verdict->reason, &attempt->target,
                         attempt->address.length ? &attempt->address : NULL);
    if (outcome == OUTCOME_ALLOW || should_log_refusal(attempt, outcome, verdict->reason))
        log_verdict(gate, attempt, outcome, verdict, detail, 1);
}

void report_flush(struct gate *gate, struct client *client)
{
    struct refusals *refusals = client->refusals;

    if (!refusals)
        return;
    for (size_t i = 0; i < refusals->count; i++)
        log_repeats(gate, &refusals->recent[i]);
    if (refusals->suppressed > 0)
        log_suppressed(gate, client, refusals->suppressed);
    refusals->suppressed = 0;
}
