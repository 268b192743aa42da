#include "base/timestamp.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

static const struct {
    const char *suffix;
    int64_t length;
} units[] = {{"w", 7 * DAY_MS}, {"d", DAY_MS}, {"h", HOUR_MS}, {"ms", 1}, {"m", MINUTE_MS}, {"s", SECOND_MS}};

int64_t timestamp_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * SECOND_MS + now.tv_nsec / 1000000;
}

static bool is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

static bool read_digits(struct reader *text, size_t width, int least, int most, int *value)
{
    struct reader digits;
    uint64_t wide;

    if (!reader_take(text, width, &digits) || !reader_decimal(digits, (uint64_t)most, &wide))
        return false;
    *value = (int)wide;
    return *value >= least;
}

static bool accept_byte(struct reader *text, char byte)
{
    return reader_peek(text) == byte && reader_skip(text, 1);
}

static bool read_date(struct reader *text, struct tm *parts)
{
    static const int days[] = {31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    int year, month;

    if (!read_digits(text, 4, 1970, 9999, &year) || !accept_byte(text, '-') || !read_digits(text, 2, 1, 12, &month))
        return false;
    parts->tm_year = year - 1900;
    parts->tm_mon = month - 1;
    return accept_byte(text, '-') && read_digits(text, 2, 1, days[month - 1], &parts->tm_mday);
}

static bool read_time(struct reader *text, struct tm *parts, int *milliseconds)
{
    if (!read_digits(text, 2, 0, 23, &parts->tm_hour) || !accept_byte(text, ':') ||
        !read_digits(text, 2, 0, 59, &parts->tm_min))
        return false;
    if (accept_byte(text, ':') && !read_digits(text, 2, 0, 60, &parts->tm_sec))
        return false;
    if (!accept_byte(text, '.'))
        return true;

    struct reader fraction = reader_while(text, is_digit);
    for (size_t i = 0; i < 3; i++)
        *milliseconds = *milliseconds * 10 + (i < fraction.length ? fraction.data[i] - '0' : 0);
    return fraction.length > 0;
}

static bool read_zone(struct reader text, int64_t *ahead)
{
    int sign = reader_peek(&text) == '-' ? -1 : 1, hours = 0, minutes = 0;

    if (!accept_byte(&text, 'Z') &&
        !((accept_byte(&text, '+') || accept_byte(&text, '-')) && read_digits(&text, 2, 0, 23, &hours) &&
          accept_byte(&text, ':') && read_digits(&text, 2, 0, 59, &minutes)))
        return false;
    *ahead = sign * (hours * HOUR_MS + minutes * MINUTE_MS);
    return reader_done(&text);
}

bool timestamp_parse(int64_t *moment, struct reader text)
{
    struct tm parts = {.tm_isdst = -1};
    int milliseconds = 0;
    int64_t ahead = 0;

    if (!read_date(&text, &parts))
        return false;
    if ((accept_byte(&text, 'T') || accept_byte(&text, ' ')) && !read_time(&text, &parts, &milliseconds))
        return false;
    if (!reader_done(&text) && !read_zone(text, &ahead))
        return false;
    *moment = (reader_done(&text) ? mktime(&parts) : timegm(&parts)) * SECOND_MS + milliseconds - ahead;
    return true;
}

bool timestamp_parse_span(int64_t *span, struct reader text)
{
    const int64_t longest = 36500 * DAY_MS;

    *span = 0;
    do {
        uint64_t count;
        size_t unit = 0;

        if (!reader_decimal(reader_while(&text, is_digit), UINT32_MAX, &count))
            return false;
        while (unit < COUNT_OF(units) && !reader_accept(&text, units[unit].suffix))
            unit++;
        if (unit == COUNT_OF(units))
            return false;
        *span += (int64_t)count * units[unit].length;
    } while (!reader_done(&text) && *span <= longest);
    return *span <= longest;
}

struct timestamp_text timestamp_format(int64_t moment)
{
    time_t seconds = moment / SECOND_MS;
    struct timestamp_text out;
    struct tm parts = {0};

    gmtime_r(&seconds, &parts);
    size_t length = strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(&out.text[length], sizeof out.text - length, ".%03dZ", (int)(moment % SECOND_MS));
    return out;
}

struct timestamp_text timestamp_format_local(int64_t moment)
{
    time_t seconds = moment / SECOND_MS;
    struct timestamp_text out = {""};
    struct tm parts;

    if (localtime_r(&seconds, &parts))
        strftime(out.text, sizeof out.text, "%b %d %H:%M:%S", &parts);
    return out;
}

struct timestamp_text timestamp_format_span(int64_t span)
{
    struct timestamp_text out;
    size_t best = 0;

    span = span > 0 ? span : 0;
    while (best < COUNT_OF(units) - 1 && (span < 2 * units[best].length || units[best].length == 1))
        best++;
    snprintf(out.text, sizeof out.text, "%" PRId64 "%s", span / units[best].length, units[best].suffix);
    return out;
}
