/* Redirections and here-documents. */
#include "hook/shell_parser.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static bool is_digit(uint8_t byte)
{
    return isdigit(byte);
}

/* The 2 of `2>`, or the {name} of `{name}>`. */
static void skip_descriptor(struct shell_parser *parser)
{
    struct reader rest = parser->rest;

    if (reader_accept(&rest, "{") && reader_while(&rest, shell_is_name_byte).length > 0 && reader_accept(&rest, "}"))
        parser->rest = rest;
    else
        while (shell_at_any(parser, "0123456789"))
            shell_next(parser);
}

bool shell_at_redirection(struct shell_parser *parser)
{
    struct reader start = parser->rest;

    if (shell_at(parser, "&>"))
        return true;
    skip_descriptor(parser);
    bool found = shell_at_any(parser, "<>") && !shell_at_word(parser);
    parser->rest = start;
    return found;
}

static bool read_delimiter(struct shell_parser *parser, struct shell_command *command, bool strips_tabs)
{
    struct buffer draft = {0};

    shell_skip_blanks(parser);
    struct reader start = parser->rest;
    bool read = shell_read_draft(parser, &draft);
    struct reader source = reader_consumed(start, parser->rest);
    struct clash_word word = draft_finish(buffer_reader(&draft));

    if (read && (!word.known || reader_contains(source, '$') || reader_contains(source, '(') ||
                 parser->pending_count == HERE_DOCUMENTS_MAX))
        read = shell_fail(parser, "the end of a here-document is unclear");
    if (read)
        parser->pending[parser->pending_count++] = (struct here_document){
            command, word.text, reader_contains(buffer_reader(&draft), MARK_QUOTED), strips_tabs};
    else
        free(word.text);
    buffer_free(&draft);
    return read;
}

/* `>&2` and `>&-` name no file, but `>&log` does. */
static bool read_duplicate(struct shell_parser *parser, struct shell_words *files)
{
    shell_skip_blanks(parser);
    struct reader start = parser->rest;

    reader_while(&parser->rest, is_digit);
    shell_accept(parser, "-");
    if (parser->rest.length < start.length && !shell_at_word(parser))
        return true;
    parser->rest = start;
    return shell_read_word(parser, files);
}

static bool read_both_ways(struct shell_parser *parser, struct shell_command *command)
{
    size_t first = command->writes.count;
    bool read = shell_read_word(parser, &command->writes);

    for (size_t i = first; i < command->writes.count; i++) {
        struct clash_word copy = command->writes.items[i];

        copy.text = must_format("%s", copy.text);
        shell_words_add(&command->reads, copy);
    }
    return read;
}

bool shell_read_redirection(struct shell_parser *parser, struct shell_command *command)
{
    static const char *const writing[] = {"&>>", "&>", ">>", ">|", ">"};

    skip_descriptor(parser);
    if (shell_accept(parser, "<<<"))
        return shell_read_word(parser, &command->input);
    if (shell_accept(parser, "<<"))
        return read_delimiter(parser, command, shell_accept(parser, "-"));
    if (shell_accept(parser, "<>"))
        return read_both_ways(parser, command);
    if (shell_accept(parser, "<&"))
        return read_duplicate(parser, NULL);
    if (shell_accept(parser, ">&"))
        return read_duplicate(parser, &command->writes);
    for (size_t i = 0; i < COUNT_OF(writing); i++)
        if (shell_accept(parser, writing[i]))
            return shell_read_word(parser, &command->writes);
    shell_next(parser);
    return shell_read_word(parser, &command->reads);
}

/* Unless the document is literal, a backslash joins lines before the delimiter is looked for. */
static void read_document_line(struct shell_parser *parser, const struct here_document *document, struct buffer *line)
{
    while ((document->literal ? reader_peek(&parser->rest) : shell_peek(parser)) >= 0) {
        uint8_t byte = shell_next(parser);

        if (byte == '\n')
            break;
        if (byte != '\t' || !document->strips_tabs || line->length > 0)
            buffer_add_byte(line, byte);
        if (byte == '\\' && !document->literal && !reader_done(&parser->rest))
            buffer_add_byte(line, shell_next(parser));
    }
    must_be_whole(line);
}

static bool read_document_text(struct shell_parser *parser, const struct here_document *document, struct buffer *text)
{
    struct buffer line = {0};
    bool ended = false, unclear = false;

    while (!ended && !unclear && !reader_done(&parser->rest)) {
        buffer_clear(&line);
        read_document_line(parser, document, &line);
        struct reader rest = buffer_reader(&line);
        bool starts = reader_accept(&rest, document->delimiter);

        ended = starts && reader_done(&rest);
        /* In a substitution, Bash also takes "EOF)" for the end, and other shells do not. */
        unclear = starts && parser->in_substitution && reader_contains(rest, ')');
        if (!ended)
            buffer_printf(text, "%s\n", buffer_text(&line));
    }
    buffer_free(&line);
    must_be_whole(text);
    return !unclear || shell_fail(parser, "the end of a here-document is unclear");
}

static bool read_document(struct shell_parser *parser, const struct here_document *document)
{
    struct buffer text = {0}, draft = {0};
    bool read = read_document_text(parser, document, &text);
    struct shell_parser inner = {.rest = buffer_reader(&text), .depth = parser->depth, .result = parser->result};

    if (document->literal)
        draft_add_literal(&draft, inner.rest);
    else
        read = read && shell_read_expanding(&inner, &draft);
    must_be_whole(&draft);
    shell_words_add(&document->command->input, draft_finish(buffer_reader(&draft)));
    buffer_free(&draft);
    buffer_free(&text);
    return read;
}

bool shell_read_here_documents(struct shell_parser *parser)
{
    bool read = true;

    for (size_t i = 0; i < parser->pending_count; i++) {
        read = read && read_document(parser, &parser->pending[i]);
        free(parser->pending[i].delimiter);
    }
    parser->pending_count = 0;
    return read;
}
