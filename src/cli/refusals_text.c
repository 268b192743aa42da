#include "cli/refusals.h"

#include "base/timestamp.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define HOST_WIDTH 36
#define PORTS_SHOWN 4
#define CAUSES_SHOWN 6
#define INDENT "        "

struct page {
    const struct refusals *report;
    const struct palette *palette;
    int64_t now_ms;
    struct buffer out;
};

static void add_field(struct buffer *out, const char *before, const char *field)
{
    logline_show(out, before, reader_of_text(field), "");
}

static void add_host_and_ports(struct buffer *out, const struct host_group *group)
{
    const struct tally_row *rows = group->rows;
    bool bracketed = strchr(rows->host, ':') && rows->port;
    size_t ports = 0;

    logline_show(out, bracketed ? "[" : "", reader_of_text(rows->host[0] ? rows->host : "(no name)"),
                 bracketed ? "]" : "");
    for (size_t i = 0; i < group->row_count && ports <= PORTS_SHOWN; i++) {
        if (rows[i].port == 0 || (i > 0 && rows[i].port == rows[i - 1].port))
            continue;
        if (ports++ < PORTS_SHOWN)
            buffer_printf(out, "%c%u", ports == 1 ? ':' : ',', rows[i].port);
        else
            buffer_add_text(out, ",...");
    }
}

static void add_heading(struct page *page, const struct host_group *group)
{
    struct buffer *out = &page->out;

    buffer_printf(out, "%6" PRIu64 "  %s", group->count, page->palette->bold);
    size_t start = out->length;
    add_host_and_ports(out, group);
    buffer_printf(out, "%s%*s  %s%4s ago ", page->palette->reset,
                  (int)(HOST_WIDTH - smaller_of(out->length - start, HOST_WIDTH)), "", page->palette->dim,
                  timestamp_format_span(page->now_ms - group->last_ms).text);
    for (unsigned i = 0; tally_vias[i]; i++)
        if (group->vias >> i & 1)
            buffer_printf(out, " %s", tally_vias[i]);
    buffer_printf(out, "%s%s\n", group->rows->lookup ? ", never connected to" : "", page->palette->reset);
}

static void add_why(struct buffer *out, const struct tally_row *row)
{
    enum reason reason = tally_reason(row);

    add_field(out, INDENT, reason == REASON_COUNT ? row->reason : reason_phrase(reason));
    if (strcmp(row->address, row->host) != 0 && reason > REASON_ABOVE_CEILING)
        logline_show(out, " (", reader_of_text(row->address), ")");
    add_field(out, ": ", row->detail);
    if (!reason_is_failure(reason))
        add_field(out, ": ", row->rule);
    if (row->host[0] == '\0')
        add_field(out, ", from ", row->client);
    buffer_add_byte(out, '\n');
}

static void add_cause(struct buffer *out, const struct page *page, const struct tally_row *row)
{
    const struct palette *palette = page->palette;
    const char *const colours[] = {
        [REMEDY_COMMAND] = palette->cyan, [REMEDY_ADVICE] = palette->dim, [REMEDY_DONE] = palette->green};
    struct buffer text = {0};
    enum remedy remedy = refusals_remedy(page->report, row, &text);

    add_why(out, row);
    if (remedy == REMEDY_DONE)
        buffer_add_text(&text, "the policy now allows it");
    if (text.length > 0)
        buffer_printf(out, INDENT "%s%s%s\n", colours[remedy], buffer_text(&text), palette->reset);
    buffer_free(&text);
}

static void add_causes(struct page *page, const struct host_group *group)
{
    struct string_list shown = {0};
    struct buffer cause = {0};

    /* A lookup names no port, so its advice would be wrong beside a connection's. */
    for (size_t i = 0; i < group->row_count && group->rows[i].lookup == group->rows->lookup; i++) {
        buffer_clear(&cause);
        add_cause(&cause, page, &group->rows[i]);
        if (string_list_has(&shown, buffer_text(&cause)))
            continue;
        if (shown.count == CAUSES_SHOWN) {
            buffer_add_text(&page->out, INDENT "and more, which --json lists\n");
            break;
        }
        string_list_add(&shown, buffer_text(&cause));
        buffer_add_reader(&page->out, buffer_reader(&cause));
    }
    buffer_free(&cause);
    string_list_free(&shown);
}

static void add_section(struct page *page, enum log_verdict verdict, bool first)
{
    static const char *const titles[] = {
        [LOG_VERDICT_DENY] = "Refused",
        [LOG_VERDICT_WOULD_DENY] = "Would be refused, but enforce is false",
        [LOG_VERDICT_ERROR] = "Failed, though not refused",
    };
    const struct palette *palette = page->palette;

    buffer_printf(&page->out, "%s%s%s%s%s\n", first ? "" : "\n", palette->bold,
                  verdict == LOG_VERDICT_DENY ? palette->red : palette->yellow, titles[verdict], palette->reset);
}

static void print_gap(uint64_t count, const char *what)
{
    if (count > 0)
        printf("\n%" PRIu64 " %s\n", count, what);
}

void refusals_print_text(const struct refusals *report)
{
    struct page page = {report, terminal_palette(STDOUT_FILENO), timestamp_now(), {0}};

    if (report->summary.refusals == 0)
        printf("Nothing was refused%s.\n", report->source->since_ms == INT64_MIN ? "" : " in that time");
    for (size_t i = 0; i < report->group_count; i++) {
        const struct host_group *group = &report->groups[i];

        buffer_clear(&page.out);
        if (i == 0 || group[-1].rows->verdict != group->rows->verdict)
            add_section(&page, group->rows->verdict, i == 0 && report->summary.refusals > 0);
        add_heading(&page, group);
        add_causes(&page, group);
        must_be_whole(&page.out);
        fputs(buffer_text(&page.out), stdout);
    }
    print_gap(report->summary.tally.crowded_out,
              "more concern too many hosts to list: narrow the time with --since, or see snigate log.");
    print_gap(report->summary.suppressed, "more refusals came too fast for the gate to log their hosts.");
    print_gap(report->summary.lost, "lines could not be written to the log, and may have been refusals.");
    buffer_free(&page.out);
}
