#include "policy/document.h"

#include "base/memory.h"
#include "policy/hostfile.h"

#include <string.h>

#define NO_BREAK_SPACE "\xc2\xa0"

void document_open(struct document *document, struct reader text, const struct place *place, struct error *error)
{
    *document = (struct document){.text = text, .place = *place, .error = error};
    must_be_whole(&(struct buffer){.failed = !yaml_parser_initialize(&document->parser)});
    yaml_parser_set_input_string(&document->parser, text.data, text.length);
}

void document_close(struct document *document)
{
    yaml_event_delete(&document->event);
    yaml_parser_delete(&document->parser);
}

/* A line with its indentation, and without its comment. */
static struct reader line_at(struct reader text, uint32_t number)
{
    struct reader start = text, uncommented;
    struct host_line line = {0};

    while (line.number < number) {
        start = text;
        if (!hostfile_next_line(&text, &line))
            break;
    }
    start = reader_consumed(start, text);
    return reader_until(&start, '#', &uncommented) ? uncommented : start;
}

bool document_fail(struct document *document)
{
    struct reader line = line_at(document->text, document->place.line);

    /* Text copied from a web page has these, and nothing on the screen shows them. */
    if (memmem(line.data, line.length, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
        error_fix(document->error, "the line holds a no-break space: type plain spaces in its place");
    return error_at(document->error, &document->place);
}

static bool bad_encoding(struct document *document)
{
    struct reader before =
        reader_of(document->text.data, smaller_of(document->parser.problem_offset + 1, document->text.length));
    struct host_line line = {0};

    while (hostfile_next_line(&before, &line))
        ;
    document->place.line = line.number;
    error_set(document->error, "this is not UTF-8 text: %s", document->parser.problem);
    error_fix(document->error, "save the file as UTF-8");
    return document_fail(document);
}

static bool is_within_rule(uint8_t byte)
{
    return byte > ' ' && !strchr(",]}\"'", byte);
}

/* Finds a word that starts with a star and no quote. */
static bool find_bare_wildcard(struct reader line, struct reader *after_star)
{
    struct reader before;

    while (reader_until(&line, '*', &before)) {
        *after_star = reader_while(&line, is_within_rule);
        if (!reader_accept_suffix(&before, "\"") && !reader_accept_suffix(&before, "'"))
            return true;
    }
    return false;
}

/* The line itself is never quoted, since it may hold a password. */
static bool bad_syntax(struct document *document)
{
    const yaml_parser_t *parser = &document->parser;
    const char *context = parser->context ? parser->context : "";
    bool unclosed =
        strstr(context, "flow sequence") || strstr(context, "quoted scalar") || strstr(context, "simple key");
    struct error *error = document->error;
    struct reader wildcard;

    document->place.line = (uint32_t)(unclosed ? parser->context_mark.line : parser->problem_mark.line) + 1;

    struct reader line = line_at(document->text, document->place.line);
    error_set(error, "this is not valid YAML: %s%s%s", parser->problem ? parser->problem : "out of memory",
              *context ? " " : "", context);
    if (strstr(context, "alias") && find_bare_wildcard(line, &wildcard)) {
        error_set(error, "*%.*s needs quotes, since * starts an alias in YAML", READER_PRINTF(wildcard));
        error_fix(error, "write: \"*%.*s\"", READER_PRINTF(wildcard));
    } else if (reader_contains(line, '\t')) {
        error_fix(error, "the line holds a tab: indent with spaces");
    } else if (unclosed) {
        error_fix(error, "look for a missing quote, comma, bracket, colon or dash");
    } else {
        error_fix(error, "check the indentation, and put quotes around a rule that starts with * or [");
    }
    return document_fail(document);
}

bool document_next(struct document *document)
{
    yaml_event_delete(&document->event);
    if (!yaml_parser_parse(&document->parser, &document->event))
        return document->parser.error == YAML_READER_ERROR ? bad_encoding(document) : bad_syntax(document);
    document->place.line = (uint32_t)document->event.start_mark.line + 1;
    if (document_is(document, YAML_SCALAR_EVENT) || document->event.end_mark.index > document->event.start_mark.index)
        document->content_end = document->event.end_mark;
    return true;
}

bool document_is(const struct document *document, yaml_event_type_t type)
{
    return document->event.type == type;
}

bool document_skip(struct document *document)
{
    for (size_t depth = 0;;) {
        if (document_is(document, YAML_SEQUENCE_START_EVENT) || document_is(document, YAML_MAPPING_START_EVENT))
            depth++;
        else if (document_is(document, YAML_SEQUENCE_END_EVENT) || document_is(document, YAML_MAPPING_END_EVENT))
            depth--;
        if (depth == 0)
            return true;
        if (depth > DOCUMENT_DEPTH_MAX) {
            error_set(document->error, "this is nested deeper than the limit of %d levels", DOCUMENT_DEPTH_MAX);
            return document_fail(document);
        }
        if (!document_next(document))
            return false;
    }
}

struct reader document_scalar(const struct document *document)
{
    if (!document_is(document, YAML_SCALAR_EVENT))
        return reader_of_text("");
    return reader_of(document->event.data.scalar.value, document->event.data.scalar.length);
}

bool document_is_null(const struct document *document)
{
    struct reader text = document_scalar(document);

    return document_is(document, YAML_SCALAR_EVENT) && document->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (reader_done(&text) || reader_equals(text, "~") || reader_equals_nocase(text, "null"));
}

bool document_check_literal(struct document *document)
{
    const yaml_event_t *event = &document->event;
    bool tagged = (event->type == YAML_SCALAR_EVENT && event->data.scalar.tag) ||
                  (event->type == YAML_SEQUENCE_START_EVENT && event->data.sequence_start.tag);

    if (event->type == YAML_ALIAS_EVENT) {
        error_set(document->error, "*%s is a YAML alias, and snigate reads none",
                  (const char *)event->data.alias.anchor);
        error_fix(document->error,
                  "write the values out, or share them through `files`; a wildcard is \"*.example.com\"");
    } else if (tagged) {
        error_set(document->error, "! starts a YAML tag, and snigate reads none");
        error_fix(document->error, "remove it; to make an exception, list the host under `deny`");
    } else {
        return true;
    }
    return document_fail(document);
}
