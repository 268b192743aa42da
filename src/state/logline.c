/* jansson builds a tree for each line, which is several times too slow for a report on a million of them. So this
 * only finds where each field lies, and leaves escapes to jansson. */
#include "state/logline.h"

#include "base/timestamp.h"

#include <jansson.h>
#include <string.h>

/* clang-format off */
#define NAME(text) {(const uint8_t *)(text), sizeof(text) - 1}
/* clang-format on */

static const struct reader field_names[LOG_FIELD_COUNT] = {
    [LOG_TIME] = NAME("time"),
    [LOG_VERDICT] = NAME("verdict"),
    [LOG_EVENT] = NAME("event"),
    [LOG_HOST] = NAME("host"),
    [LOG_PORT] = NAME("port"),
    [LOG_ADDRESS] = NAME("address"),
    [LOG_VIA] = NAME("via"),
    [LOG_CLIENT] = NAME("client"),
    [LOG_REASON] = NAME("reason"),
    [LOG_RULE] = NAME("rule"),
    [LOG_DETAIL] = NAME("detail"),
    [LOG_COUNT] = NAME("count"),
    [LOG_BYTES_OUT] = NAME("bytes_out"),
    [LOG_BYTES_IN] = NAME("bytes_in"),
    [LOG_DURATION_MS] = NAME("duration_ms"),
    [LOG_MODE] = NAME("mode"),
    [LOG_ENFORCE] = NAME("enforce"),
    [LOG_RULES] = NAME("rules"),
    [LOG_AGENT] = NAME("agent"),
    [LOG_DECISION] = NAME("decision"),
    [LOG_KIND] = NAME("kind"),
    [LOG_SUBJECT] = NAME("subject"),
};

const char *log_verdict_word(enum log_verdict verdict)
{
    static const char *const words[] = {"deny", "would-deny", "error", "allow", ""};

    return words[verdict];
}

/* The scanner's own cursor: the reader's functions, being calls, would double a report's time. */
struct scan {
    struct reader text;
    size_t at;
};

static int peek(const struct scan *scan)
{
    return scan->at < scan->text.length ? scan->text.data[scan->at] : -1;
}

static int peek_past_blanks(struct scan *scan)
{
    while (peek(scan) == ' ' || peek(scan) == '\t')
        scan->at++;
    return peek(scan);
}

static bool take(struct scan *scan, char mark)
{
    if (peek_past_blanks(scan) != mark)
        return false;
    scan->at++;
    return true;
}

static struct reader since(const struct scan *scan, size_t start)
{
    return reader_of(&scan->text.data[start], scan->at - start);
}

static bool take_string(struct scan *scan, struct reader *inside)
{
    if (!take(scan, '"'))
        return false;
    for (size_t start = scan->at; peek(scan) >= ' '; scan->at++) {
        if (peek(scan) == '"') {
            *inside = since(scan, start);
            return take(scan, '"');
        }
        if (peek(scan) == '\\' && (scan->at++, peek(scan) < ' '))
            break;
    }
    return false;
}

/* A number, a word, or an array or object, whose inside is not looked at. */
static bool take_bare(struct scan *scan, struct reader *value)
{
    size_t start = scan->at, depth = 0;

    for (int byte; (byte = peek(scan)) >= ' ';) {
        if (depth == 0 && (byte == ',' || byte == '}' || byte == ']' || byte == ' '))
            break;
        if (byte == '"') {
            if (!take_string(scan, value))
                return false;
            continue;
        }
        depth += byte == '[' || byte == '{';
        depth -= byte == ']' || byte == '}';
        scan->at++;
    }
    *value = since(scan, start);
    if (reader_equals(*value, "null"))
        value->length = 0;
    return depth == 0 && scan->at > start;
}

static bool take_member(struct scan *scan, struct logline *line)
{
    struct reader name, value;

    if (!take_string(scan, &name) || !take(scan, ':'))
        return false;
    if (peek_past_blanks(scan) == '"' ? !take_string(scan, &value) : !take_bare(scan, &value))
        return false;
    for (size_t i = 0; i < LOG_FIELD_COUNT; i++) {
        if (name.length == field_names[i].length && name.data[0] == field_names[i].data[0] &&
            memcmp(name.data, field_names[i].data, name.length) == 0) {
            line->fields[i] = value;
            break;
        }
    }
    return true;
}

bool logline_parse(struct logline *line, struct reader text)
{
    reader_accept(&text, "\xef\xbb\xbf");
    *line = (struct logline){.text = reader_trimmed(text)};

    struct scan scan = {line->text, 0};
    if (!take(&scan, '{'))
        return false;
    do {
        if (!take_member(&scan, line))
            return false;
    } while (take(&scan, ','));

    if (!timestamp_parse(&line->time_ms, line->fields[LOG_TIME]))
        line->time_ms = 0;
    while (line->verdict < LOG_VERDICT_NONE &&
           !reader_equals(line->fields[LOG_VERDICT], log_verdict_word(line->verdict)))
        line->verdict++;
    return take(&scan, '}') && peek(&scan) < 0;
}

void logline_decode(struct buffer *out, struct reader field)
{
    json_t *decoded = NULL;

    if (reader_contains(field, '\\')) {
        struct buffer quoted = {0};

        buffer_printf(&quoted, "\"%.*s\"", READER_PRINTF(field));
        decoded = json_loads(buffer_text(&quoted), JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        buffer_free(&quoted);
    }
    buffer_add_reader(out, decoded ? reader_of(json_string_value(decoded), json_string_length(decoded)) : field);
    json_decref(decoded);
}

uint64_t logline_number(const struct logline *line, enum log_field field, uint64_t absent)
{
    uint64_t value;

    return reader_decimal(line->fields[field], INT64_MAX, &value) ? value : absent;
}
