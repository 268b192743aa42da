#include "policy/outline.h"

#include "policy/document.h"
#include "policy/hostfile.h"

#include <string.h>

struct survey {
    struct document document;
    struct outline *outline;
    const char *key, *item;
    /* libyaml counts lines and characters, not bytes. This much of the text has been counted. */
    struct reader rest;
    yaml_mark_t reached;
};

static bool accept_line_break(struct reader *text)
{
    /* YAML 1.1 has three of Unicode's too. */
    static const char *const breaks[] = {"\r\n", "\n", "\r", "\xc2\x85", "\xe2\x80\xa8", "\xe2\x80\xa9"};
    int first = reader_peek(text);

    for (size_t i = 0; (first < ' ' || first > '~') && i < COUNT_OF(breaks); i++)
        if (reader_accept(text, breaks[i]))
            return true;
    return false;
}

static bool is_continuation(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

/* Marks must come in the order of the text. */
static size_t offset_of(struct survey *survey, yaml_mark_t mark)
{
    yaml_mark_t *reached = &survey->reached;

    while (reached->line < mark.line || (reached->line == mark.line && reached->column < mark.column)) {
        if (accept_line_break(&survey->rest)) {
            *reached = (yaml_mark_t){.line = reached->line + 1};
        } else if (reader_skip(&survey->rest, 1)) {
            reader_while(&survey->rest, is_continuation);
            reached->column++;
        } else {
            break;
        }
    }
    return survey->document.text.length - survey->rest.length;
}

static enum node_form form_of(const struct document *document, enum node_level level)
{
    const yaml_event_t *event = &document->event;

    if (document_is_null(document))
        return NODE_NULL;
    if (level != LEVEL_LIST && event->type == YAML_MAPPING_START_EVENT)
        return event->data.mapping_start.style == YAML_FLOW_MAPPING_STYLE ? NODE_FLOW : NODE_BLOCK;
    if (level == LEVEL_LIST && event->type == YAML_SEQUENCE_START_EVENT)
        return event->data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE ? NODE_FLOW : NODE_BLOCK;
    if (level != LEVEL_LIST || event->type != YAML_SCALAR_EVENT)
        return NODE_MISSING;
    if (event->data.scalar.style == YAML_LITERAL_SCALAR_STYLE || event->data.scalar.style == YAML_FOLDED_SCALAR_STYLE)
        return NODE_LINES;
    return event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE ? NODE_PLAIN : NODE_QUOTED;
}

static void note_item(struct survey *survey, struct reader text)
{
    struct error ignored;
    struct rule rule;

    survey->outline->nodes[LEVEL_LIST].count++;
    survey->outline->has_item |=
        rule_parse(&rule, reader_trimmed(text), &ignored) && strcmp(rule_format(&rule).text, survey->item) == 0;
}

static bool read_node(struct survey *survey, enum node_level level);

/* NOLINTNEXTLINE(misc-no-recursion): three levels deep */
static bool read_entry(struct survey *survey, enum node_level level)
{
    struct document *document = &survey->document;

    if (level == LEVEL_LIST) {
        note_item(survey, document_scalar(document));
        return document_skip(document);
    }

    bool leads_on = reader_equals_nocase(document_scalar(document), level == LEVEL_ROOT ? "proxy" : survey->key) &&
                    survey->outline->nodes[level + 1].form == NODE_MISSING;
    survey->outline->nodes[level].count++;
    return document_skip(document) && document_next(document) &&
           (leads_on ? read_node(survey, level + 1) : document_skip(document));
}

/* NOLINTNEXTLINE(misc-no-recursion): three levels deep */
static bool read_node(struct survey *survey, enum node_level level)
{
    struct document *document = &survey->document;
    struct node *node = &survey->outline->nodes[level];
    struct reader words = document_scalar(document), word;

    node->form = form_of(document, level);
    if (node->form == NODE_MISSING) {
        error_set(document->error, "%s belongs here", level == LEVEL_LIST ? "a list" : "a mapping of keys to values");
        return document_fail(document);
    }
    node->start = offset_of(survey, document->event.start_mark);
    node->end = node->content_end = node->opening_end = offset_of(survey, document->event.end_mark);
    while (node->form != NODE_NULL && text_next_word(&words, &word))
        note_item(survey, word);
    if (node->form != NODE_BLOCK && node->form != NODE_FLOW)
        return true;

    yaml_event_type_t closing = level == LEVEL_LIST ? YAML_SEQUENCE_END_EVENT : YAML_MAPPING_END_EVENT;
    while (document_next(document) && !document_is(document, closing)) {
        if (!read_entry(survey, level))
            return false;
        node->content_end = offset_of(survey, document->content_end);
    }
    node->end = offset_of(survey, document->content_end);
    return document_is(document, closing);
}

static bool read_documents(struct survey *survey)
{
    struct document *document = &survey->document;
    const struct node *root = &survey->outline->nodes[LEVEL_ROOT];

    while (document_next(document) && !document_is(document, YAML_STREAM_END_EVENT))
        if (document_is(document, YAML_DOCUMENT_START_EVENT) && root->form <= NODE_NULL &&
            !(document_next(document) && read_node(survey, LEVEL_ROOT)))
            return false;
    return document_is(document, YAML_STREAM_END_EVENT);
}

bool outline_read(struct outline *outline, const char *path, struct reader text, const char *key, const char *item,
                  struct error *error)
{
    struct survey survey = {.outline = outline, .key = key, .item = item, .rest = text};

    *outline = (struct outline){0};
    if (text_is_utf16(text)) {
        error_set(error, "%s is in UTF-16, which snigate reads but does not edit", path);
        return error_fix(error, "save the file as UTF-8");
    }
    reader_accept(&survey.rest, UTF8_BOM);
    document_open(&survey.document, text, &(struct place){.file = path}, error);

    bool read = read_documents(&survey);
    document_close(&survey.document);
    return read;
}
