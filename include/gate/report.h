/* Every verdict is reported here: counted, remembered for the status page, and logged at a rate that no flood lifts. */
#pragma once

#include "gate/log.h"

#define REPORT_RECENT_MAX 16

struct refusal {
    struct attempt attempt;
    enum outcome outcome;
    enum reason reason;
    uint64_t unlogged; /* repeats that no line stands for yet */
};

/* A client's refusals, made at its first. */
struct refusals {
    double lines_left, counted_at;
    uint64_t suppressed;
    size_t count;
    struct refusal recent[REPORT_RECENT_MAX]; /* newest last */
};

/* RFC 6761 keeps names under .invalid from ever existing. So they serve as probes: always refused, never logged. */
bool report_is_probe(const struct hostname *name);
/* `detail` may be NULL. */
void report_verdict(struct gate *gate, const struct attempt *attempt, const struct verdict *verdict,
                    const char *detail);
/* Logs the counts that were held back. */
void report_flush(struct gate *gate, struct client *client);
