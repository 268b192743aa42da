/* Myers, "An O(ND) Difference Algorithm and Its Variations" (1986), with a bound on its work. Past the bound, the
 * diff removes and adds all that lies between the first and the last difference: longer, but as true. */
#include "base/diff.h"

#include "base/escape.h"
#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CONTEXT_LINES 3
#define EDITS_MAX 2000
#define COMPARISONS_MAX 20000000

/* A line includes its line feed, if it has one. */
struct side {
    struct reader text;
    size_t *starts; /* one more than there are lines */
    bool *changed;
    size_t count;
};

/* The lines that are left once the common start and end are set aside. */
struct middle {
    struct side *old, *new;
    size_t first;
    long old_count, new_count;
};

static struct side split(const struct reader *text)
{
    struct side side = {.text = text ? *text : reader_of_text("")};
    struct reader line;

    for (struct reader rest = side.text; reader_field(&rest, '\n', &line);)
        side.count++;
    side.starts = must_allocate(side.count + 1, sizeof *side.starts);
    side.changed = must_allocate(side.count + 1, sizeof *side.changed);

    size_t i = 0;
    for (struct reader rest = side.text; reader_field(&rest, '\n', &line);)
        side.starts[++i] = side.text.length - rest.length;
    return side;
}

static struct reader line_at(const struct side *side, size_t index)
{
    return reader_of(&side->text.data[side->starts[index]], side->starts[index + 1] - side->starts[index]);
}

static bool same_bytes(struct reader a, struct reader b)
{
    return a.length == b.length && memcmp(a.data, b.data, a.length) == 0;
}

/* Row d of the trace has, for each diagonal k = -d, -d + 2 ... d, the most old lines that d edits get past. */
static long *cell(long *trace, long d, long k)
{
    return &trace[d * (d + 1) / 2 + (k + d) / 2];
}

static bool came_by_adding(long *trace, long d, long k)
{
    return k == -d || (k != d && *cell(trace, d - 1, k - 1) < *cell(trace, d - 1, k + 1));
}

/* Returns the least number of edits, or -1 past the bounds. */
static long search(const struct middle *middle, long *trace, long most)
{
    long comparisons = 0;

    for (long d = 0; d <= most; d++) {
        for (long k = -d; k <= d; k += 2) {
            long x = 0;

            if (d > 0)
                x = came_by_adding(trace, d, k) ? *cell(trace, d - 1, k + 1) : *cell(trace, d - 1, k - 1) + 1;
            for (; x < middle->old_count && x - k < middle->new_count; x++) {
                struct reader old = line_at(middle->old, middle->first + x);

                comparisons += 1 + (long)old.length / 64;
                if (!same_bytes(old, line_at(middle->new, middle->first + x - k)))
                    break;
            }
            *cell(trace, d, k) = x;
            if (x >= middle->old_count && x - k >= middle->new_count)
                return d;
            if (comparisons > COMPARISONS_MAX)
                return -1;
        }
    }
    return -1;
}

static void mark_middle(const struct middle *middle)
{
    long most = (long)smaller_of(middle->old_count + middle->new_count, EDITS_MAX);
    long *trace = must_allocate((most + 1) * (most + 2) / 2, sizeof *trace);
    long edits = search(middle, trace, most);

    if (edits < 0) {
        memset(&middle->old->changed[middle->first], true, middle->old_count);
        memset(&middle->new->changed[middle->first], true, middle->new_count);
    }
    for (long d = edits, k = middle->old_count - middle->new_count; d > 0; d--) {
        bool added = came_by_adding(trace, d, k);

        k += added ? 1 : -1;
        long x = *cell(trace, d - 1, k);
        if (added)
            middle->new->changed[middle->first + x - k] = true;
        else
            middle->old->changed[middle->first + x] = true;
    }
    free(trace);
}

static void mark_changes(struct side *old, struct side *new)
{
    size_t shared = smaller_of(old->count, new->count), first = 0, last = 0;

    while (first < shared && same_bytes(line_at(old, first), line_at(new, first)))
        first++;
    while (first + last < shared &&
           same_bytes(line_at(old, old->count - 1 - last), line_at(new, new->count - 1 - last)))
        last++;
    mark_middle(
        &(struct middle){old, new, first, (long)(old->count - first - last), (long)(new->count - first - last)});
}

struct printer {
    struct buffer *out;
    const struct palette *palette;
    int number_width;
    bool shows_returns;
};

static void add_line(const struct printer *printer, const struct side *side, size_t index, char sign)
{
    const struct palette *palette = printer->palette;
    const char *colour = sign == '+' ? palette->green : sign == '-' ? palette->red : "";
    struct reader line = line_at(side, index), before_tab;

    reader_accept_suffix(&line, "\n");
    if (!printer->shows_returns)
        reader_accept_suffix(&line, "\r");
    buffer_printf(printer->out, "%s%*zu%s %s%c ", palette->dim, printer->number_width, index + 1, palette->reset,
                  colour, sign);
    while (reader_until(&line, '\t', &before_tab)) {
        escape_display(printer->out, before_tab);
        buffer_add_text(printer->out, "    ");
    }
    escape_display(printer->out, line);
    buffer_printf(printer->out, "%s\n", *colour ? palette->reset : "");
}

/* Shows the ends of a run of unchanged lines, where they touch a change. */
static void add_context(const struct printer *printer, const struct side *side, size_t start, size_t end, size_t head,
                        size_t tail)
{
    bool has_gap = end - start > head + tail + 1;

    for (size_t i = start; i < (has_gap ? start + head : end); i++)
        add_line(printer, side, i, ' ');
    if (has_gap && head && tail)
        buffer_printf(printer->out, "%s%*s%s\n", printer->palette->dim, printer->number_width, "...",
                      printer->palette->reset);
    for (size_t i = end - tail; has_gap && i < end; i++)
        add_line(printer, side, i, ' ');
}

static struct diff_counts add_lines(const struct printer *printer, const struct side *old, const struct side *new)
{
    struct diff_counts counts = {0};

    for (size_t x = 0, y = 0; x < old->count || y < new->count;) {
        size_t start = y;

        for (; x < old->count && y < new->count && !old->changed[x] && !new->changed[y]; y++)
            x++;
        add_context(printer, new, start, y, counts.added + counts.removed ? CONTEXT_LINES : 0,
                    x < old->count || y < new->count ? CONTEXT_LINES : 0);
        for (; old->changed[x]; counts.removed++)
            add_line(printer, old, x++, '-');
        for (; new->changed[y]; counts.added++)
            add_line(printer, new, y++, '+');
    }
    return counts;
}

struct diff_counts diff_format(struct buffer *out, const struct palette *palette, const char *name,
                               const struct reader *before, const struct reader *after)
{
    if (before && after ? same_bytes(*before, *after) : before == after)
        return (struct diff_counts){0};

    struct side old = split(before), new = split(after);
    struct printer printer = {
        .out = out,
        .palette = palette,
        .number_width = snprintf(NULL, 0, "  %02zu", old.count > new.count ? old.count : new.count),
        /* They are noise in a file that always had them, but may be all that changed. */
        .shows_returns = before && after && reader_contains(*before, '\r') != reader_contains(*after, '\r'),
    };

    buffer_add_text(out, palette->bold);
    escape_display(out, reader_of_text(name));
    buffer_printf(out, "%s%s\n", palette->reset, !before ? " (new)" : !after ? " (deleted)" : "");
    mark_changes(&old, &new);

    struct diff_counts counts = add_lines(&printer, &old, &new);
    free(old.starts);
    free(old.changed);
    free(new.starts);
    free(new.changed);
    return counts;
}
