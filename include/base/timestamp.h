/* Moments, as milliseconds of Unix time. */
#pragma once

#include "base/reader.h"

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

struct timestamp_text {
    char text[40];
};

int64_t timestamp_now(void);
/* RFC 3339; or a date, with or without a time, which is local when it names no zone. */
MUST_USE bool timestamp_parse(int64_t *moment, struct reader text);
/* A span such as "90s", "10m", "1h30m", "7d" or "2w". */
MUST_USE bool timestamp_parse_span(int64_t *span, struct reader text);
/* RFC 3339, in UTC. */
struct timestamp_text timestamp_format(int64_t moment);
/* Such as "Jan 05 17:36:22", in local time. */
struct timestamp_text timestamp_format_local(int64_t moment);
/* In the largest unit that fits, such as "3m". */
struct timestamp_text timestamp_format_span(int64_t span);
