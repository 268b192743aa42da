#include "state/logline.h"

#include "base/escape.h"
#include "base/timestamp.h"
#include "policy/reason.h"

#include <inttypes.h>

#define TARGET_WIDTH 30
#define VIA_WIDTH 7

void logline_show(struct buffer *out, const char *before, struct reader field, const char *after)
{
    struct buffer decoded = {0};

    if (reader_done(&field))
        return;
    logline_decode(&decoded, field);
    buffer_add_text(out, before);
    escape_display(out, buffer_reader(&decoded));
    buffer_add_text(out, after);
    out->failed |= decoded.failed;
    buffer_free(&decoded);
}

static void end_column(struct buffer *out, size_t start, size_t width)
{
    do
        buffer_add_byte(out, ' ');
    while (!out->failed && out->length - start <= width);
}

static void add_stream(struct buffer *out, const struct logline *line)
{
    struct reader host = line->fields[LOG_HOST];
    bool bracketed = reader_contains(host, ':') && !reader_done(&line->fields[LOG_PORT]);
    size_t start = out->length;

    logline_show(out, bracketed ? "[" : "", reader_done(&host) ? reader_of_text("(no name)") : host,
                 bracketed ? "]" : "");
    logline_show(out, ":", line->fields[LOG_PORT], "");
    end_column(out, start, TARGET_WIDTH);
    start = out->length;
    logline_show(out, "", line->fields[LOG_VIA], "");
    end_column(out, start, VIA_WIDTH);
}

/* "TEXT (FILE:LINE)" without the file's folder, which would make most lines wrap. */
static void add_rule(struct buffer *out, const char *before, struct reader rule)
{
    struct reader place = rule, text, folder;

    if (!reader_until(&place, '(', &text) || reader_peek(&place) != '/') {
        logline_show(out, before, rule, "");
        return;
    }
    logline_show(out, before, text, "(");
    while (reader_until(&place, '/', &folder))
        continue;
    logline_show(out, "", place, "");
}

static void add_verdict(struct buffer *out, const struct logline *line, const struct palette *palette)
{
    const struct reader *fields = line->fields;
    enum reason reason;
    bool known = reason_parse(&reason, fields[LOG_REASON]);
    bool rule_says_all = known && reason == REASON_ALLOW_RULE && !reader_done(&fields[LOG_RULE]);

    add_stream(out, line);
    if (!rule_says_all)
        logline_show(out, "", known ? reader_of_text(reason_phrase(reason)) : fields[LOG_REASON], "");
    if (line->verdict != LOG_VERDICT_ALLOW)
        logline_show(out, " (", fields[LOG_ADDRESS], ")");
    logline_show(out, ": ", fields[LOG_DETAIL], "");
    logline_show(out, ", ", fields[LOG_COUNT], " times");
    buffer_add_text(out, palette->dim);
    add_rule(out, rule_says_all ? "" : ": ", fields[LOG_RULE]);
    if (!reader_equals(fields[LOG_CLIENT], "127.0.0.1") && !reader_equals(fields[LOG_CLIENT], "::1"))
        logline_show(out, "  from ", fields[LOG_CLIENT], "");
}

static void add_size(struct buffer *out, uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double size = (double)bytes;
    size_t unit = 0;

    for (; size >= 1024 && unit < COUNT_OF(units) - 1; unit++)
        size /= 1024;
    buffer_printf(out, "%.*f %s", unit > 0, size, units[unit]);
}

static void add_end(struct buffer *out, const struct logline *line, const struct palette *palette)
{
    uint64_t duration = logline_number(line, LOG_DURATION_MS, 0);

    buffer_add_text(out, palette->dim);
    add_stream(out, line);
    add_size(out, logline_number(line, LOG_BYTES_OUT, 0));
    buffer_add_text(out, " out, ");
    add_size(out, logline_number(line, LOG_BYTES_IN, 0));
    if (duration < 2 * SECOND_MS)
        buffer_printf(out, " in, %" PRIu64 "ms", duration);
    else
        buffer_printf(out, " in, %s", timestamp_format_span((int64_t)duration).text);
}

static void add_policy(struct buffer *out, const struct logline *line, UNUSED const struct palette *palette)
{
    logline_show(out, "", line->fields[LOG_REASON], ": ");
    logline_show(out, "", line->fields[LOG_MODE], ", ");
    logline_show(out, "", line->fields[LOG_RULES], logline_number(line, LOG_RULES, 0) == 1 ? " rule" : " rules");
    if (reader_equals(line->fields[LOG_ENFORCE], "false"))
        buffer_add_text(out, ", not enforced");
}

static void add_policy_error(struct buffer *out, const struct logline *line, UNUSED const struct palette *palette)
{
    logline_show(out, "", line->fields[LOG_DETAIL], "; ");
    buffer_add_text(out, "the old policy stays in force");
}

static void add_suppressed(struct buffer *out, const struct logline *line, UNUSED const struct palette *palette)
{
    logline_show(out, "", line->fields[LOG_COUNT], " ");
    buffer_add_text(out, "more refusals, too fast to list");
    logline_show(out, ", from ", line->fields[LOG_CLIENT], "");
}

static void add_lost(struct buffer *out, const struct logline *line, UNUSED const struct palette *palette)
{
    logline_show(out, "", line->fields[LOG_COUNT], " ");
    buffer_add_text(out, "lines could not be written");
}

static void add_hook(struct buffer *out, const struct logline *line, const struct palette *palette)
{
    size_t start = out->length;

    logline_show(out, "", line->fields[LOG_KIND], " ");
    logline_show(out, "", line->fields[LOG_SUBJECT], "");
    end_column(out, start, TARGET_WIDTH);
    start = out->length;
    logline_show(out, "", line->fields[LOG_AGENT], "");
    end_column(out, start, VIA_WIDTH);
    buffer_add_text(out, reader_equals(line->fields[LOG_DECISION], "deny") ? palette->red : "");
    logline_show(out, "", line->fields[LOG_DECISION], palette->reset);
    logline_show(out, ": ", line->fields[LOG_REASON], "");
    buffer_add_text(out, palette->dim);
    add_rule(out, ": ", line->fields[LOG_RULE]);
}

static void add_unknown(struct buffer *out, const struct logline *line, UNUSED const struct palette *palette)
{
    escape_display(out, line->text);
}

struct layout {
    const char *word, *label, *colour;
    void (*add)(struct buffer *out, const struct logline *line, const struct palette *palette);
};

static struct layout layout_of(const struct logline *line, const struct palette *palette)
{
    const struct layout layouts[] = {
        {"allow", "allow", palette->green, add_verdict},
        {"deny", "deny", palette->red, add_verdict},
        {"would-deny", "would-deny", palette->yellow, add_verdict},
        {"error", "error", palette->yellow, add_verdict},
        {"end", "end", palette->dim, add_end},
        {"policy", "policy", palette->cyan, add_policy},
        {"policy-error", "policy", palette->red, add_policy_error},
        {"suppressed", "suppressed", palette->red, add_suppressed},
        {"hook", "hook", palette->cyan, add_hook},
        {"lost", "lost", palette->red, add_lost},
    };
    struct reader word = line->fields[line->verdict == LOG_VERDICT_NONE ? LOG_EVENT : LOG_VERDICT];

    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (reader_equals(word, layouts[i].word))
            return layouts[i];
    return (struct layout){"", "?", "", add_unknown};
}

void logline_render(struct buffer *out, struct reader json_line, const struct palette *palette)
{
    struct logline line;

    if (!logline_parse(&line, json_line))
        line = (struct logline){.text = reader_trimmed(json_line), .verdict = LOG_VERDICT_NONE};

    struct layout layout = layout_of(&line, palette);
    buffer_printf(out, "%s%-15s%s %s%-10s%s ", palette->dim,
                  line.time_ms ? timestamp_format_local(line.time_ms).text : "", palette->reset, layout.colour,
                  layout.label, palette->reset);
    layout.add(out, &line, palette);
    buffer_add_text(out, palette->reset);
    buffer_add_byte(out, '\n');
}
