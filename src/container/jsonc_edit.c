#include "container/jsonc.h"

#include "base/escape.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

static struct reader span(const struct jsonc *document, size_t start, size_t end)
{
    return reader_of(document->text.data + start, end - start);
}

/* Makes `text` the document's, if it parses. Frees it. */
static bool adopt(struct jsonc *document, struct buffer *text, struct error *error)
{
    struct jsonc edited;

    must_be_whole(text);
    bool parsed = jsonc_parse(&edited, document->name, buffer_reader(text), error);
    buffer_free(text);
    jsonc_free(parsed ? document : &edited);
    if (parsed)
        *document = edited;
    return parsed;
}

/* Ends the new text with the old one from `resume` on. */
static void finish(struct jsonc *document, struct buffer *text, size_t resume)
{
    buffer_add_reader(text, span(document, resume, document->text.length));
    if (document->failed)
        buffer_free(text);
    else if (!adopt(document, text, &document->failure))
        document->failed = true;
}

static struct buffer begin(const struct jsonc *document, size_t end)
{
    struct buffer text = {0};

    buffer_add_reader(&text, span(document, 0, end));
    return text;
}

static size_t back_over(const struct jsonc *document, size_t place, const char *bytes)
{
    while (place > 0 && document->text.data[place - 1] && strchr(bytes, document->text.data[place - 1]))
        place--;
    return place;
}

static size_t before_blanks(const struct jsonc *document, size_t place)
{
    return back_over(document, place, " \t\r\n");
}

/* The line break and indentation that come just before `place`; empty if something else is on its line. */
static struct reader line_opening(const struct jsonc *document, size_t place)
{
    size_t start = back_over(document, place, " \t");
    struct reader before = span(document, 0, start);
    bool starts_line = reader_accept_suffix(&before, "\r\n") || reader_accept_suffix(&before, "\n") ||
                       reader_accept_suffix(&before, "\r");

    return span(document, starts_line ? before.length : place, place);
}

static bool is_indentation(uint8_t byte)
{
    return byte == ' ' || byte == '\t';
}

static bool is_line_break(uint8_t byte)
{
    return byte == '\r' || byte == '\n';
}

/* What goes before a new last item, so that it is laid out like its neighbours. */
static void add_separator(struct buffer *out, const struct jsonc *document, const struct jsonc_value *container)
{
    struct reader closing = line_opening(document, container->end - 1), none = {0};
    struct reader sibling = container->last ? line_opening(document, container->last->item_start) : none;
    struct reader step = document->root->first ? line_opening(document, document->root->first->item_start) : none;

    reader_while(&step, is_line_break);
    if (closing.length == 0) {
        buffer_add_text(out, container->last ? " " : "");
    } else if (sibling.length > 0) {
        buffer_add_reader(out, sibling);
    } else {
        buffer_add_reader(out, closing);
        buffer_add_reader(out, step.length > 0 ? step : reader_of_text("\t"));
    }
}

static void add_item(struct jsonc *document, const struct jsonc_value *container, const char *key, const char *json,
                     enum jsonc_mark_kind kind)
{
    const struct jsonc_value *last = container->last;
    size_t place = before_blanks(document, container->end - 1), comma_place = last ? last->item_end : place;
    struct buffer text = begin(document, comma_place);

    buffer_add_text(&text, last && !last->comma ? "," : "");
    buffer_add_reader(&text, span(document, comma_place, place));
    add_separator(&text, document, container);
    if (key) {
        escape_json(&text, reader_of_text(key));
        buffer_add_text(&text, ": ");
    }
    buffer_printf(&text, "%s %s*/%s", json, jsonc_mark_openings[kind], last && last->comma ? "," : "");
    finish(document, &text, place);
}

void jsonc_add(struct jsonc *document, const struct jsonc_value *container, const char *key, const char *json)
{
    if (container)
        add_item(document, container, key, json, JSONC_ADDED);
}

const struct jsonc_value *jsonc_ensure(struct jsonc *document, const char *key, enum jsonc_type type)
{
    const char *brackets = type == JSONC_OBJECT ? "{}" : "[]";
    const struct jsonc_value *found = jsonc_top(document, key);

    if (!found) {
        struct buffer separator = {0};

        add_separator(&separator, document, document->root);
        char *json = must_format("%c%s%c", brackets[0], separator.length > 1 ? separator.data : "", brackets[1]);
        add_item(document, document->root, key, json, JSONC_CREATED);
        free(json);
        buffer_free(&separator);
    } else if (found->type != type && !document->failed) {
        error_set(&document->failure, "%s: \"%s\" is of the wrong type", document->name, key);
        error_fix(&document->failure, "write: \"%s\": %c ... %c", key, brackets[0], brackets[1]);
        document->failed = true;
    }
    return document->failed ? NULL : jsonc_top(document, key);
}

/* Old text must not end the comment that keeps it: between a star and a slash it gains one backslash. */
static void add_kept(struct buffer *out, struct reader text, bool escaping)
{
    bool after_star = false;

    for (uint8_t byte; reader_u8(&text, &byte);) {
        if (after_star && escaping && byte == '/')
            buffer_add_byte(out, '\\');
        if (escaping || !after_star || byte != '\\' || reader_peek(&text) != '/')
            buffer_add_byte(out, byte);
        after_star = byte == '*' || (after_star && byte == '\\');
    }
}

static void add_keeping_mark(struct buffer *out, enum jsonc_mark_kind kind, struct reader old)
{
    buffer_add_text(out, jsonc_mark_openings[kind]);
    add_kept(out, old, true);
    buffer_add_text(out, " */");
}

static void add_text_kept_by(struct buffer *out, const struct jsonc *document, const struct jsonc_mark *mark)
{
    struct reader kept =
        span(document, mark->start + strlen(jsonc_mark_openings[mark->kind]), mark->end - strlen("*/"));

    reader_accept_suffix(&kept, " ");
    add_kept(out, kept, false);
}

void jsonc_replace(struct jsonc *document, const struct jsonc_value *value, const char *json)
{
    struct buffer text = begin(document, value->start);

    buffer_add_text(&text, json);
    /* A value that has a mark keeps it, since that tells what was there at first. */
    if (value->item_end == value->end) {
        buffer_add_text(&text, " ");
        add_keeping_mark(&text, JSONC_REPLACED, jsonc_source(document, value));
    }
    finish(document, &text, value->end);
}

void jsonc_remove(struct jsonc *document, const struct jsonc_value *item)
{
    size_t end = item->comma ? item->comma + 1 : item->item_end;
    struct buffer text = begin(document, item->item_start);

    add_keeping_mark(&text, JSONC_REMOVED, span(document, item->item_start, end));
    finish(document, &text, end);
}

static void undo_addition(struct jsonc *document, const struct jsonc_value *item)
{
    size_t end = item->comma ? item->comma + 1 : item->item_end;
    size_t start = before_blanks(document, item->item_start);
    size_t comma = !item->comma && item->previous ? item->previous->comma : 0;
    struct reader after = span(document, end, document->text.length);

    /* The line before may end in a comment, which must not swallow what follows the item. */
    reader_while(&after, is_indentation);
    if (line_opening(document, item->item_start).length > 0 && reader_while(&after, is_line_break).length == 0)
        start = item->item_start;

    struct buffer text = begin(document, comma ? comma : start);
    if (comma)
        buffer_add_reader(&text, span(document, comma + 1, start));
    finish(document, &text, end);
}

static void undo_removal(struct jsonc *document, struct jsonc_mark mark)
{
    /* The item had no comma if it was the last, and others may have come since. */
    for (int commas = 0; commas < 2; commas++) {
        struct buffer text = begin(document, mark.start);

        add_text_kept_by(&text, document, &mark);
        buffer_add(&text, ",", commas);
        buffer_add_reader(&text, span(document, mark.end, document->text.length));
        if (adopt(document, &text, &document->failure))
            return;
    }
    document->failed = true;
}

static void undo_mark(struct jsonc *document, struct jsonc_mark mark)
{
    if (mark.kind == JSONC_REMOVED) {
        undo_removal(document, mark);
    } else if (mark.kind == JSONC_ADDED || (mark.kind == JSONC_CREATED && !mark.value->first)) {
        undo_addition(document, mark.value);
    } else {
        bool restores = mark.kind == JSONC_REPLACED;
        struct buffer text = begin(document, restores ? mark.value->start : back_over(document, mark.start, " "));

        if (restores)
            add_text_kept_by(&text, document, &mark);
        finish(document, &text, mark.end);
    }
}

/* Inner marks come before outer ones. Removed items return last, when their neighbours' commas are as they were. */
static struct jsonc_mark next_to_undo(const struct jsonc *document)
{
    for (size_t i = 0; i < document->mark_count; i++)
        if (document->marks[i].kind != JSONC_REMOVED)
            return document->marks[i];
    return document->marks[document->mark_count - 1];
}

void jsonc_undo(struct jsonc *document)
{
    /* Restored text can hold marks of its own, so their number alone is no bound. */
    for (int step = 0; step < 2 * JSONC_MARKS_MAX && document->mark_count > 0 && !document->failed; step++)
        undo_mark(document, next_to_undo(document));
    if (!document->failed && document->mark_count > 0) {
        error_set(&document->failure, "%s: snigate's comments are nested too deeply to undo", document->name);
        document->failed = true;
    }
}

char *jsonc_quote(const char *text)
{
    struct buffer quoted = {0};

    escape_json(&quoted, reader_of_text(text));
    must_be_whole(&quoted);
    return quoted.data;
}
