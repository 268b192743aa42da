/* Writes the log (state/logfile.h has its format) to its file, the terminal and whoever watches. */
#pragma once

#include "base/terminal.h"
#include "gate/outlet.h"
#include "policy/policy.h"

#include <limits.h>

struct gate;
struct client;

enum via {
    VIA_TLS,
    VIA_HTTP,
    VIA_CONNECT,
    VIA_SOCKS,
    VIA_DNS,
};

enum outcome {
    OUTCOME_ALLOW,
    OUTCOME_DENY,
    OUTCOME_WOULD_DENY,
    OUTCOME_ERROR,
    OUTCOME_COUNT,
};

/* Who asked for what. */
struct attempt {
    struct client *client;
    enum via via;
    struct target target;
    struct address address; /* what the target resolved to, if it did */
};

struct log {
    char path[PATH_MAX]; /* "-" for standard output alone */
    struct outlet file, echo;
    const struct palette *palette; /* NULL unless the echo is for a person */
    ev_timer flush_timer;
    struct buffer line, rendered;
    bool reopening, overfull;
    uint64_t lost, counters[OUTCOME_COUNT];
    int64_t stamp_ms;
    char stamp[40];
};

const char *via_word(enum via via);
const char *outcome_word(enum outcome outcome);

/* A refusal or a failure that no rule decided. */
static inline struct verdict verdict_against(enum reason reason)
{
    return (struct verdict){.effect = EFFECT_DENY, .reason = reason};
}

MUST_USE bool log_open(struct gate *gate, struct error *error);
void log_close(struct gate *gate);
void log_reopen(struct gate *gate);
/* Takes the keeper's result: a descriptor to own, or -1. */
void log_reopened(struct gate *gate, int fd);
/* Once a second: rotates, and tries again what could not be written. */
void log_tick(struct gate *gate);

/* One line, for `count` like verdicts. Callers want report_verdict, which limits the rate. */
void log_verdict(struct gate *gate, const struct attempt *attempt, enum outcome outcome, const struct verdict *verdict,
                 const char *detail, uint64_t count);
void log_end(struct gate *gate, const struct attempt *attempt, uint64_t bytes_out, uint64_t bytes_in, double seconds);
void log_policy(struct gate *gate, const char *occasion);
void log_policy_error(struct gate *gate, const struct error *error);
void log_suppressed(struct gate *gate, const struct client *client, uint64_t count);
