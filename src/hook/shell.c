/* A shell line as lists and pipelines: POSIX's Shell Command Language, section 2.10, with Bash's additions. */
#include "hook/shell_parser.h"

#include <stdlib.h>

void shell_add_command(struct shell_parser *parser, struct shell_command *command)
{
    struct shell_line *line = &parser->result->line;

    line->commands = must_grow(line->commands, line->count, sizeof(struct shell_command *));
    line->commands[line->count++] = command;
}

struct shell_command *shell_new_command(enum shell_step step)
{
    struct shell_command *command = must_allocate(1, sizeof *command);

    *command = (struct shell_command){.step = step, .offset = SHELL_NO_OFFSET};
    return command;
}

void shell_mark_uncertain(struct shell_parser *parser, size_t first, bool repeats)
{
    for (size_t i = first; i < parser->result->line.count; i++) {
        parser->result->line.commands[i]->uncertain = true;
        parser->result->line.commands[i]->repeats |= repeats;
    }
}

/* With options of its own, `time` is left to be read as the program of that name. */
static bool accept_time(struct shell_parser *parser)
{
    struct reader start = parser->rest;

    if (!shell_accept_keyword(parser, "time"))
        return false;
    shell_accept_keyword(parser, "-p");
    shell_skip_blanks(parser);
    if (shell_peek(parser) != '-')
        return true;
    parser->rest = start;
    return false;
}

static bool read_pipeline(struct shell_parser *parser)
{
    size_t first = parser->result->line.count, length = 0;

    while (shell_accept_keyword(parser, "!") || accept_time(parser))
        continue;
    do {
        if (!shell_skip_newlines(parser) || !shell_read_command(parser))
            return false;
        length++;
    } while (!shell_at(parser, "||") && (shell_accept(parser, "|&") || shell_accept(parser, "|")));
    if (length > 1)
        shell_mark_uncertain(parser, first, false);
    return true;
}

static bool read_and_or(struct shell_parser *parser)
{
    size_t first = parser->result->line.count;
    bool read = read_pipeline(parser);
    size_t second = parser->result->line.count;

    while (read && (shell_accept(parser, "&&") || shell_accept(parser, "||")))
        read = shell_skip_newlines(parser) && read_pipeline(parser);
    shell_mark_uncertain(parser, shell_peek(parser) == '&' ? first : second, false);
    return read;
}

static bool at_case_end(struct shell_parser *parser)
{
    return shell_at(parser, ";;") || shell_at(parser, ";&");
}

static bool at_list_end(struct shell_parser *parser)
{
    static const char *const closers[] = {"}", "then", "elif", "else", "fi", "do", "done", "esac"};
    struct reader start = parser->rest;
    bool closes = shell_peek(parser) < 0 || shell_peek(parser) == ')' || at_case_end(parser);

    for (size_t i = 0; i < COUNT_OF(closers) && !closes; i++)
        closes = shell_accept_keyword(parser, closers[i]);
    parser->rest = start;
    return closes;
}

bool shell_read_list(struct shell_parser *parser)
{
    while (shell_skip_newlines(parser)) {
        if (at_list_end(parser))
            return true;
        if (!read_and_or(parser))
            return false;
        if (at_case_end(parser) || !shell_at_any(parser, ";&\n"))
            return true;
        if (shell_peek(parser) != '\n')
            shell_next(parser);
    }
    return false;
}

/* Frees the here-documents whose text never came. */
static bool finish(struct shell_parser *parser, bool read)
{
    if (read && parser->pending_count > 0)
        read = shell_fail(parser, "a here-document has no text");
    for (size_t i = 0; i < parser->pending_count; i++)
        free(parser->pending[i].delimiter);
    return read;
}

static bool expect_end(struct shell_parser *parser)
{
    return shell_peek(parser) < 0 || shell_fail(parser, "its syntax is not a shell's");
}

bool shell_read_substitution(struct shell_parser *parser)
{
    struct shell_parser inner = {.rest = parser->rest,
                                 .start = parser->start,
                                 .depth = parser->depth,
                                 .in_substitution = true,
                                 .result = parser->result};
    bool read = finish(&inner, shell_read_subshell(&inner) && shell_expect_close(&inner));

    parser->rest = inner.rest;
    return read;
}

bool shell_read_copy(struct shell_parser *parser, struct reader text)
{
    struct shell_parser inner = {.rest = text, .depth = parser->depth, .result = parser->result};

    return finish(&inner, shell_read_subshell(&inner) && expect_end(&inner));
}

struct shell_line shell_parse(struct reader text, const struct string_list *variables)
{
    struct shell_result result = {.variables = variables};
    struct shell_parser parser = {.rest = text, .start = text.data, .result = &result};

    if (text.length > SHELL_LINE_MAX)
        shell_fail(&parser, "it is longer than 1 MiB");
    else if (reader_contains(text, '\0'))
        shell_fail(&parser, "it holds a NUL byte");
    else
        finish(&parser, shell_read_list(&parser) && expect_end(&parser));
    return result.line;
}

void shell_line_free(struct shell_line *line)
{
    for (size_t i = 0; i < line->count; i++) {
        struct shell_command *command = line->commands[i];

        shell_words_free(&command->assignments);
        shell_words_free(&command->words);
        shell_words_free(&command->reads);
        shell_words_free(&command->writes);
        shell_words_free(&command->input);
        free(command);
    }
    free(line->commands);
}
