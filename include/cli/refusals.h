/* The report that `denied` prints: a log's refusals and failures, grouped by host. */
#pragma once

#include "cli/logsource.h"

/* The rows of one host and verdict: connections first, then lookups. */
struct host_group {
    const struct tally_row *rows;
    size_t row_count;
    uint64_t count;
    unsigned vias;
    int64_t first_ms, last_ms;
};

struct refusals {
    const struct log_source *source;
    struct log_summary summary;
    struct host_group *groups; /* by verdict, then latest first */
    size_t group_count;
    struct policy *policy; /* may be NULL */
};

enum remedy {
    REMEDY_COMMAND,
    REMEDY_ADVICE,
    REMEDY_DONE, /* the policy has changed, and allows it now */
};

/* Free the report even when this fails. */
MUST_USE bool refusals_gather(struct refusals *report, struct log_source *source, struct error *error);
void refusals_free(struct refusals *report);
/* Appends the command or the advice, which is safe to show. */
enum remedy refusals_remedy(const struct refusals *report, const struct tally_row *row, struct buffer *out);

void refusals_print_text(const struct refusals *report);
/* One object, with no newline after it. */
void refusals_print_json(const struct refusals *report);
