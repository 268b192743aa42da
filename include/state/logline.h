/* One line of the log (state/logfile.h has its fields): read, and shown to a person. Nothing here exits. */
#pragma once

#include "base/buffer.h"
#include "base/terminal.h"

enum log_field {
    LOG_TIME,
    LOG_VERDICT,
    LOG_EVENT,
    LOG_HOST,
    LOG_PORT,
    LOG_ADDRESS,
    LOG_VIA,
    LOG_CLIENT,
    LOG_REASON,
    LOG_RULE,
    LOG_DETAIL,
    LOG_COUNT,
    LOG_BYTES_OUT,
    LOG_BYTES_IN,
    LOG_DURATION_MS,
    LOG_MODE,
    LOG_ENFORCE,
    LOG_RULES,
    LOG_AGENT,
    LOG_DECISION,
    LOG_KIND,
    LOG_SUBJECT,
    LOG_FIELD_COUNT,
};

enum log_verdict {
    LOG_VERDICT_DENY,
    LOG_VERDICT_WOULD_DENY,
    LOG_VERDICT_ERROR,
    LOG_VERDICT_ALLOW,
    LOG_VERDICT_NONE, /* an event, or a verdict of a later release */
};

/* Borrows the line. A field is as written, less a string's quotes; one that is absent or null is empty. */
struct logline {
    struct reader text;
    struct reader fields[LOG_FIELD_COUNT];
    int64_t time_ms; /* Unix time; 0 when the line has none */
    enum log_verdict verdict;
};

/* Unknown fields are skipped, so that a later release's log still reads. */
MUST_USE bool logline_parse(struct logline *line, struct reader text);
/* Appends a field with its JSON escapes undone. It is not safe to show until it has been escaped again. */
void logline_decode(struct buffer *out, struct reader field);
/* Appends `before`, the field made safe for a terminal, and `after`; or nothing if the field is empty. */
void logline_show(struct buffer *out, const char *before, struct reader field, const char *after);
/* `absent` unless the field is a whole number. */
uint64_t logline_number(const struct logline *line, enum log_field field, uint64_t absent);
const char *log_verdict_word(enum log_verdict verdict);

/* Appends the line as aligned, coloured, escaped text that ends in a newline. Times are local, so a process that
 * confines itself must call tzset first. */
void logline_render(struct buffer *out, struct reader json_line, const struct palette *palette);
