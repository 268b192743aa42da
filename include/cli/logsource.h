/* What `log`, `denied` and `suggest` share: which logs to read, and from when. */
#pragma once

#include "cli/command.h"
#include "state/logreader.h"
#include "state/logtally.h"
#include "state/project.h"

struct log_flags {
    const char *since, *path;
    bool all;
};

/* clang-format off */
#define LOG_OPTIONS(flags) {"since", .value = &(flags).since}, {"log", .value = &(flags).path}
/* clang-format on */
#define LOG_OPTIONS_HELP                                                                                               \
    "  --since WHEN         only from WHEN on: 10m, 2h, 7d, 2027-01-05 or 2027-01-05T17:30\n"                          \
    "  --log FILE           read FILE in place of this project's log\n"

struct log_source {
    struct project project;
    struct logreader reader;
    int64_t since_ms;
};

struct log_sources {
    struct log_source *items;
    size_t count;
};

/* The log of a project is its running gate's, else the policy's `log`, else its own. Close the sources even when this
 * fails. */
MUST_USE bool log_sources_open(struct log_sources *sources, const struct log_flags *flags, struct error *error);
void log_sources_close(struct log_sources *sources);

MUST_USE bool log_source_next(struct log_source *source, struct logline *line);
/* Fails if a read did, and warns of damaged lines. */
MUST_USE bool log_source_finish(const struct log_source *source, struct error *error);
/* Fails, naming the fix, if no gate has written this log. */
MUST_USE bool log_source_exists(const struct log_source *source, struct error *error);

/* A whole log, counted. */
struct log_summary {
    struct tally tally; /* sorted; the caller frees it */
    uint64_t refusals;  /* every one, with those that only `enforce: false` let through */
    uint64_t suppressed, lost;
};

/* Allowed streams are counted only if asked for. */
MUST_USE bool log_source_summarise(struct log_source *source, bool with_allowed, struct log_summary *summary,
                                   struct error *error);
/* The project's approved policy, or NULL if it has none that loads. */
MUST_USE struct policy *log_source_policy(const struct log_source *source);
