/* A simple command: its assignments, words and redirections. */
#include "hook/shell_parser.h"

#include <ctype.h>

bool shell_skip_words(struct shell_parser *parser)
{
    for (shell_skip_blanks(parser); shell_at_word(parser); shell_skip_blanks(parser))
        if (!shell_read_word(parser, NULL))
            return false;
    return true;
}

static bool skip_array(struct shell_parser *parser)
{
    do {
        if (!shell_skip_newlines(parser) || !shell_skip_words(parser))
            return false;
    } while (shell_peek(parser) == '\n');
    return shell_expect_close(parser);
}

static bool is_assignment(struct reader draft)
{
    struct reader name = reader_while(&draft, shell_is_name_byte), index;

    if (name.length == 0 || isdigit(reader_peek(&name)) ||
        (reader_accept(&draft, "[") && !reader_until(&draft, ']', &index)))
        return false;
    return reader_accept(&draft, "=") || reader_accept(&draft, "+=");
}

static bool read_command_word(struct shell_parser *parser, struct shell_command *command)
{
    size_t offset = parser->start ? (size_t)(parser->rest.data - parser->start) : SHELL_NO_OFFSET;
    struct buffer draft = {0};
    bool read = shell_read_draft(parser, &draft), assigns = is_assignment(buffer_reader(&draft));

    parser->result->line.evaluates |= assigns && reader_contains(buffer_reader(&draft), '[');
    if (read && assigns && shell_accept(parser, "("))
        read = skip_array(parser);
    if (read && assigns && command->words.count == 0) {
        shell_words_add(&command->assignments, draft_finish(buffer_reader(&draft)));
    } else if (read) {
        command->offset = command->words.count == 0 ? offset : command->offset;
        read = draft_expand(parser, buffer_reader(&draft), &command->words);
    }
    buffer_free(&draft);
    return read;
}

/* After a compound command, only redirections may follow. */
bool shell_read_simple(struct shell_parser *parser, bool takes_words)
{
    struct shell_command *command = shell_new_command(SHELL_COMMAND);
    size_t length = parser->rest.length;
    bool read = true;

    for (shell_skip_blanks(parser); read; shell_skip_blanks(parser)) {
        if (shell_at_redirection(parser))
            read = shell_read_redirection(parser, command);
        else if (takes_words && shell_at_word(parser))
            read = read_command_word(parser, command);
        else
            break;
    }
    shell_add_command(parser, command);
    if (read && command->words.count == 1 && shell_accept(parser, "(")) {
        shell_words_free(&command->words);
        command->words = (struct shell_words){0};
        return shell_expect_close(parser) && shell_read_function_body(parser);
    }
    return read && (!takes_words || parser->rest.length < length || shell_fail(parser, "a command is missing"));
}
