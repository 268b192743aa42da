#include "state/logtally.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

const char *const tally_vias[] = {"tls", "http", "connect", "socks", "dns", NULL};

/* Compared as bytes, up to the end of the host. */
struct kind {
    uint16_t port;
    uint8_t verdict, lookup;
    char reason[sizeof((struct tally_row *)0)->reason];
    char host[sizeof((struct tally_row *)0)->host];
};

static size_t kind_length(const struct kind *kind)
{
    return offsetof(struct kind, host) + strlen(kind->host);
}

static void copy_field(char *out, size_t size, struct reader field)
{
    size_t length = smaller_of(field.length, size - 1);

    out[reader_copy(&field, out, length) ? length : 0] = '\0';
}

static void describe(struct kind *kind, enum log_verdict verdict, uint16_t port, bool lookup, struct reader reason,
                     struct reader host)
{
    *kind = (struct kind){.port = port, .verdict = (uint8_t)verdict, .lookup = lookup};
    copy_field(kind->reason, sizeof kind->reason, reason);
    copy_field(kind->host, sizeof kind->host, host);
}

static struct tally_row *take_row(struct tally *tally)
{
    if (tally->count < TALLY_ROWS_MAX)
        return &tally->rows[tally->count++];

    struct tally_row *row = CONTAINER_OF(tally->replaceable.next, struct tally_row, link);
    struct kind kind;

    describe(&kind, row->verdict, row->port, row->lookup, reader_of_text(row->reason), reader_of_text(row->host));
    json_object_deln(tally->index, (const char *)&kind, kind_length(&kind));
    tally->crowded_out += row->count;
    list_remove(&row->link);
    return row;
}

static struct tally_row *row_for(struct tally *tally, const struct kind *kind, int64_t time_ms)
{
    json_t *known = json_object_getn(tally->index, (const char *)kind, kind_length(kind));

    if (known)
        return &tally->rows[json_integer_value(known)];

    struct tally_row *row = take_row(tally);
    *row = (struct tally_row){kind->verdict, kind->port, kind->lookup, .first_ms = time_ms};
    memcpy(row->host, kind->host, sizeof row->host);
    memcpy(row->reason, kind->reason, sizeof row->reason);
    list_init(&row->link);
    must_have_succeeded(json_object_setn_new_nocheck(tally->index, (const char *)kind, kind_length(kind),
                                                     json_integer(row - tally->rows)) == 0);
    return row;
}

static void note_line(struct tally_row *row, const struct logline *line)
{
    row->count += smaller_of(logline_number(line, LOG_COUNT, 1), UINT32_MAX);
    if (line->time_ms > row->last_ms)
        row->last_ms = line->time_ms;
    for (unsigned i = 0; tally_vias[i]; i++) {
        if (reader_equals(line->fields[LOG_VIA], tally_vias[i])) {
            row->vias |= 1U << i;
            break;
        }
    }
    copy_field(row->address, sizeof row->address, line->fields[LOG_ADDRESS]);
    copy_field(row->client, sizeof row->client, line->fields[LOG_CLIENT]);
    copy_field(row->rule, sizeof row->rule, line->fields[LOG_RULE]);
    copy_field(row->detail, sizeof row->detail, line->fields[LOG_DETAIL]);
}

void tally_add(struct tally *tally, const struct logline *line)
{
    bool lookup = reader_equals(line->fields[LOG_VIA], "dns");
    struct kind kind;
    uint16_t port;

    if (!tally->rows) {
        tally->rows = must_allocate(TALLY_ROWS_MAX, sizeof *tally->rows);
        tally->index = json_object();
        list_init(&tally->replaceable);
    }
    if (lookup || !port_parse(&port, line->fields[LOG_PORT]))
        port = 0;
    describe(&kind, line->verdict, port, lookup, line->fields[LOG_REASON], line->fields[LOG_HOST]);

    struct tally_row *row = row_for(tally, &kind, line->time_ms);
    note_line(row, line);
    if (row - tally->rows >= TALLY_ROWS_MAX / 2) {
        list_remove(&row->link);
        list_append(&tally->replaceable, &row->link);
    }
}

static struct reader take_last_label(struct reader *name)
{
    size_t start = name->length;

    while (start > 0 && name->data[start - 1] != '.')
        start--;
    struct reader label = reader_of(&name->data[start], name->length - start);
    name->length = start > 0 ? start - 1 : 0;
    return label;
}

/* Label by label from the right, as DNS orders names. */
static int compare_hosts(const char *first, const char *second)
{
    struct reader a = reader_of_text(first), b = reader_of_text(second);

    while (a.length > 0 || b.length > 0) {
        struct reader x = take_last_label(&a), y = take_last_label(&b);
        int order = memcmp(x.data, y.data, smaller_of(x.length, y.length));

        if (order != 0 || x.length != y.length)
            return order != 0 ? order : (int)x.length - (int)y.length;
    }
    return strcmp(first, second);
}

/* Ports 80 and 443 sort together, since one rule allows both. */
static int port_rank(uint16_t port)
{
    return port == 443 ? -2 : port == 80 ? -1 : port;
}

static int compare_rows(const void *first, const void *second)
{
    const struct tally_row *a = first, *b = second;
    const int orders[] = {compare_hosts(a->host, b->host), (int)a->verdict - (int)b->verdict, a->lookup - b->lookup,
                          port_rank(a->port) - port_rank(b->port)};

    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i] != 0)
            return orders[i];
    return strcmp(a->reason, b->reason);
}

void tally_sort(struct tally *tally)
{
    json_decref(tally->index);
    tally->index = NULL;
    if (tally->count > 0)
        qsort(tally->rows, tally->count, sizeof *tally->rows, compare_rows);
}

void tally_free(struct tally *tally)
{
    json_decref(tally->index);
    free(tally->rows);
    *tally = (struct tally){0};
}

bool tally_target(const struct tally_row *row, struct target *target)
{
    if (target_parse_host(target, reader_of_text(row->host), row->port))
        return true;
    *target = (struct target){0};
    return false;
}

enum reason tally_reason(const struct tally_row *row)
{
    enum reason reason;

    return reason_parse(&reason, reader_of_text(row->reason)) ? reason : REASON_COUNT;
}
