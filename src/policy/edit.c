#include "policy/edit.h"

#include "base/memory.h"
#include "policy/hostfile.h"
#include "policy/outline.h"

#include <string.h>

#define INDENT_STEP 2

/* An edit puts new text in place of one span of the old, which is mostly empty. */
struct splice {
    struct reader before;
    const char *key, *item;
    const char *newline;
    size_t start, end;
    struct buffer text;
};

static bool is_line_break(uint8_t byte)
{
    return byte == '\n' || byte == '\r';
}

static bool is_within_line(uint8_t byte)
{
    return !is_line_break(byte);
}

static bool is_space(uint8_t byte)
{
    return byte == ' ';
}

static struct reader span(const struct splice *splice, size_t start, size_t end)
{
    return reader_of(splice->before.data + start, end - start);
}

static size_t start_of_line(const struct splice *splice, size_t offset)
{
    while (offset > 0 && !is_line_break(splice->before.data[offset - 1]))
        offset--;
    return offset;
}

static size_t indent_at(const struct splice *splice, size_t offset)
{
    struct reader line = span(splice, start_of_line(splice, offset), splice->before.length);

    reader_accept(&line, UTF8_BOM);
    return reader_while(&line, is_space).length;
}

/* Places the splice on a new line after the one that holds `offset`, and so after that line's comment. */
static void place_below(struct splice *splice, size_t offset)
{
    struct reader rest = span(splice, offset, splice->before.length);

    if (offset > start_of_line(splice, offset) && !reader_equals(splice->before, UTF8_BOM)) {
        reader_while(&rest, is_within_line);
        if (reader_done(&rest))
            buffer_add_text(&splice->text, splice->newline);
        reader_accept(&rest, "\r");
        reader_accept(&rest, "\n");
    }
    splice->start = splice->end = splice->before.length - rest.length;
}

static void write_item(struct splice *splice, bool in_flow)
{
    const char *item = splice->item;
    bool plain = !strpbrk(item, in_flow ? "*[:" : "*[") && item[0] != '-' && item[0] != ':' &&
                 item[strlen(item) - 1] != ':' && strcmp(item, "null") != 0;

    buffer_printf(&splice->text, "%s%s%s", plain ? "" : "\"", item, plain ? "" : "\"");
}

/* Writes an entry of the node at `level`, with the levels below it. */
static void write_block_entry(struct splice *splice, enum node_level level, size_t indent)
{
    for (; level < LEVEL_LIST; level++, indent += INDENT_STEP)
        buffer_printf(&splice->text, "%*s%s:%s", (int)indent, "", level == LEVEL_ROOT ? "proxy" : splice->key,
                      splice->newline);
    buffer_printf(&splice->text, "%*s- ", (int)indent, "");
    write_item(splice, false);
    buffer_add_text(&splice->text, splice->newline);
}

static void write_flow_entry(struct splice *splice, enum node_level level)
{
    buffer_add_text(&splice->text, level == LEVEL_ROOT ? "proxy: {" : "");
    if (level < LEVEL_LIST)
        buffer_printf(&splice->text, "%s: [", splice->key);
    write_item(splice, true);
    buffer_add_text(&splice->text, level == LEVEL_ROOT ? "]}" : level == LEVEL_SECTION ? "]" : "");
}

static void plan_in_flow(struct splice *splice, const struct node *node, enum node_level level)
{
    struct reader after = span(splice, node->content_end, node->end);
    bool one_a_line = start_of_line(splice, node->content_end) > node->opening_end && reader_accept(&after, ",") &&
                      reader_contains(after, '\n');

    if (one_a_line) {
        place_below(splice, node->content_end);
        buffer_printf(&splice->text, "%*s", (int)indent_at(splice, node->content_end), "");
        write_flow_entry(splice, level);
        buffer_printf(&splice->text, ",%s", splice->newline);
    } else {
        splice->start = splice->end = node->content_end;
        buffer_add_text(&splice->text, node->count > 0 ? ", " : "");
        write_flow_entry(splice, level);
    }
}

static void plan_in_null(struct splice *splice, const struct node *node, enum node_level level, bool in_flow)
{
    struct reader written = span(splice, node->start, node->end);

    if (!in_flow && (reader_done(&written) || reader_peek(&written) == '&')) {
        place_below(splice, level == LEVEL_ROOT ? splice->before.length : node->end);
        write_block_entry(splice, level, level == LEVEL_ROOT ? 0 : indent_at(splice, node->end) + INDENT_STEP);
        return;
    }
    splice->start = node->start;
    splice->end = node->end;
    buffer_printf(&splice->text, "%s%s", reader_done(&written) ? " " : "", level == LEVEL_LIST ? "[" : "{");
    write_flow_entry(splice, level);
    buffer_add_text(&splice->text, level == LEVEL_LIST ? "]" : "}");
}

/* A list in one string stays one, since the tool that it was written for may still read it. */
static void plan_in_string(struct splice *splice, const struct node *node, bool in_flow)
{
    struct reader written = reader_trimmed(span(splice, node->start, node->end));
    const char *comma = node->count > 0 ? ", " : "";
    size_t last = node->start + written.length;

    splice->start = splice->end = node->form == NODE_QUOTED ? last - 1 : last;
    if (node->form == NODE_LINES && node->count == 0) {
        place_below(splice, last);
        buffer_printf(&splice->text, "%*s%s%s", (int)(indent_at(splice, last) + INDENT_STEP), "", splice->item,
                      splice->newline);
    } else if (node->form == NODE_PLAIN && (in_flow || splice->item[strlen(splice->item) - 1] == ':')) {
        splice->start = node->start;
        buffer_printf(&splice->text, "\"%.*s%s%s\"", READER_PRINTF(written), comma, splice->item);
    } else {
        buffer_printf(&splice->text, "%s%s", comma, splice->item);
    }
}

static void plan(struct splice *splice, const struct outline *outline)
{
    enum node_level level = LEVEL_LIST;

    while (level > LEVEL_ROOT && outline->nodes[level].form == NODE_MISSING)
        level--;

    const struct node *node = &outline->nodes[level];
    bool in_flow = level > LEVEL_ROOT && outline->nodes[level - 1].form == NODE_FLOW;
    if (node->form == NODE_BLOCK) {
        place_below(splice, node->content_end);
        write_block_entry(splice, level, indent_at(splice, node->opening_end));
    } else if (node->form == NODE_FLOW) {
        plan_in_flow(splice, node, level);
    } else if (node->form == NODE_MISSING || node->form == NODE_NULL) {
        plan_in_null(splice, node, level, in_flow);
    } else {
        plan_in_string(splice, node, in_flow);
    }
}

/* YAML has more forms than any plan foresees, so the result is read again before anybody relies on it. */
static bool came_out_right(const struct splice *splice, const struct outline *before, struct reader after)
{
    const struct node *list = &before->nodes[LEVEL_LIST];
    struct outline outline;
    struct error ignored;

    if (!outline_read(&outline, "", after, splice->key, splice->item, &ignored))
        return false;
    for (enum node_level level = LEVEL_ROOT; level < LEVEL_COUNT; level++) {
        bool grows = level == LEVEL_LIST || before->nodes[level + 1].form == NODE_MISSING;

        if (outline.nodes[level].count != before->nodes[level].count + grows)
            return false;
    }
    /* In a string, a leading dash is taken for a slip. */
    return outline.has_item && (splice->item[0] != '-' || list->form < NODE_PLAIN);
}

bool edit_add_item(const char *path, struct reader before, const char *key, const char *item, struct buffer *after,
                   struct error *error)
{
    struct splice splice = {before, key, item, .newline = reader_contains(before, '\r') ? "\r\n" : "\n"};
    size_t start = after->length;
    struct outline outline;

    if (!outline_read(&outline, path, before, key, item, error))
        return false;
    if (!outline.has_item)
        plan(&splice, &outline);
    must_be_whole(&splice.text);
    buffer_add_reader(after, span(&splice, 0, splice.start));
    buffer_add_reader(after, buffer_reader(&splice.text));
    buffer_add_reader(after, span(&splice, splice.end, before.length));
    must_be_whole(after);
    buffer_free(&splice.text);
    if (outline.has_item || came_out_right(&splice, &outline, reader_of(after->data + start, after->length - start)))
        return true;
    error_set(error, "%s is laid out in a way that snigate cannot safely edit", path);
    return error_fix(error, "add \"%s\" under `%s` yourself, or write that list as one `- item` a line", item, key);
}

bool edit_is_blocklist(struct reader text)
{
    struct outline outline;
    struct error ignored;

    return outline_read(&outline, "", text, "mode", "blocklist", &ignored) && outline.has_item;
}
