#include "cli/refusals.h"

#include "base/escape.h"
#include "base/timestamp.h"

#include <inttypes.h>
#include <stdio.h>

static void add_member(struct buffer *out, const char *name, const char *text)
{
    buffer_printf(out, ",\"%s\":", name);
    escape_json(out, reader_of_text(text));
}

static void add_field(struct buffer *out, const char *name, const char *field)
{
    struct buffer decoded = {0};

    logline_decode(&decoded, reader_of_text(field));
    if (decoded.length > 0)
        add_member(out, name, buffer_text(&decoded));
    buffer_free(&decoded);
}

static void add_vias(struct buffer *out, unsigned vias)
{
    buffer_add_text(out, ",\"via\":[");
    for (unsigned i = 0; tally_vias[i]; i++)
        if (vias >> i & 1)
            buffer_printf(out, "\"%s\"%s", tally_vias[i], vias >> (i + 1) ? "," : "");
    buffer_add_byte(out, ']');
}

static void add_cause(struct buffer *out, const struct refusals *report, const struct tally_row *row)
{
    struct buffer text = {0};
    enum remedy remedy = refusals_remedy(report, row, &text);

    buffer_printf(out, "{\"count\":%" PRIu64, row->count);
    if (row->port)
        buffer_printf(out, ",\"port\":%u", row->port);
    add_vias(out, row->vias);
    add_field(out, "reason", row->reason);
    add_field(out, "rule", row->rule);
    add_field(out, "address", row->address);
    add_field(out, "client", row->client);
    add_field(out, "detail", row->detail);
    if (text.length > 0)
        add_member(out, remedy == REMEDY_COMMAND ? "command" : "advice", buffer_text(&text));
    buffer_printf(out, ",\"allowed_now\":%s}", remedy == REMEDY_DONE ? "true" : "false");
    buffer_free(&text);
}

static void flush(struct buffer *out)
{
    must_be_whole(out);
    fputs(buffer_text(out), stdout);
    buffer_clear(out);
}

static void print_group(struct buffer *out, const struct refusals *report, const struct host_group *group)
{
    buffer_printf(out, "\n{\"verdict\":\"%s\"", log_verdict_word(group->rows->verdict));
    add_field(out, "host", group->rows->host);
    buffer_printf(out, ",\"count\":%" PRIu64, group->count);
    add_member(out, "first", timestamp_format(group->first_ms).text);
    add_member(out, "last", timestamp_format(group->last_ms).text);
    add_vias(out, group->vias);
    buffer_add_text(out, ",\"causes\":[");
    for (size_t i = 0; i < group->row_count; i++) {
        buffer_add_text(out, i > 0 ? "," : "");
        add_cause(out, report, &group->rows[i]);
        flush(out);
    }
    buffer_add_text(out, "]}");
}

void refusals_print_json(const struct refusals *report)
{
    const struct log_summary *summary = &report->summary;
    struct buffer out = {0};

    buffer_printf(&out,
                  "{\"refusals\":%" PRIu64 ",\"suppressed\":%" PRIu64 ",\"lost\":%" PRIu64 ",\"crowded_out\":%" PRIu64,
                  summary->refusals, summary->suppressed, summary->lost, summary->tally.crowded_out);
    add_member(&out, "project", report->source->project.name);
    add_member(&out, "root", report->source->project.root);
    add_member(&out, "log", report->source->reader.path.text);
    buffer_add_text(&out, ",\"hosts\":[");
    for (size_t i = 0; i < report->group_count; i++) {
        buffer_add_text(&out, i > 0 ? "," : "");
        print_group(&out, report, &report->groups[i]);
    }
    buffer_add_text(&out, "]}");
    flush(&out);
    buffer_free(&out);
}
