/* The grammar of a shell line: POSIX's Shell Command Language, section 2.10, with Bash's additions. */
#include "hook/shell_parser.h"

#include <ctype.h>
#include <stdlib.h>

static bool read_list(struct shell_parser *parser);
static bool read_command(struct shell_parser *parser);

static void add_command(struct shell_parser *parser, struct shell_command *command)
{
    struct shell_line *line = &parser->result->line;

    line->commands = must_grow(line->commands, line->count, sizeof(struct shell_command *));
    line->commands[line->count++] = command;
}

static struct shell_command *new_command(enum shell_step step)
{
    struct shell_command *command = must_allocate(1, sizeof *command);

    *command = (struct shell_command){.step = step, .offset = SHELL_NO_OFFSET};
    return command;
}

static void mark_uncertain(struct shell_parser *parser, size_t first, bool repeats)
{
    for (size_t i = first; i < parser->result->line.count; i++) {
        parser->result->line.commands[i]->uncertain = true;
        parser->result->line.commands[i]->repeats |= repeats;
    }
}

static bool accept_keyword(struct shell_parser *parser, const char *keyword)
{
    shell_skip_blanks(parser);
    struct reader start = parser->rest;

    if (shell_accept(parser, keyword) && !shell_at_word(parser))
        return true;
    parser->rest = start;
    return false;
}

static bool expect_keyword(struct shell_parser *parser, const char *keyword)
{
    return accept_keyword(parser, keyword) || shell_fail(parser, "a compound command is not complete");
}

static bool accept_operator(struct shell_parser *parser, const char *text)
{
    shell_skip_blanks(parser);
    return shell_accept(parser, text);
}

static bool expect_close(struct shell_parser *parser)
{
    return accept_operator(parser, ")") || shell_fail(parser, "a ( is never closed");
}

static bool skip_newlines(struct shell_parser *parser)
{
    while (accept_operator(parser, "\n"))
        if (!shell_read_here_documents(parser))
            return false;
    return true;
}

static bool skip_words(struct shell_parser *parser)
{
    for (shell_skip_blanks(parser); shell_at_word(parser); shell_skip_blanks(parser))
        if (!shell_read_word(parser, NULL))
            return false;
    return true;
}

static bool skip_array(struct shell_parser *parser)
{
    do {
        if (!skip_newlines(parser) || !skip_words(parser))
            return false;
    } while (shell_peek(parser) == '\n');
    return expect_close(parser);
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

/* What follows a function's name. */
static bool read_function_body(struct shell_parser *parser)
{
    size_t first = parser->result->line.count;
    struct reader start = parser->rest;

    if (!accept_operator(parser, "(") || !accept_operator(parser, ")"))
        parser->rest = start;
    bool read = skip_newlines(parser) && read_command(parser);
    mark_uncertain(parser, first, true);
    return read;
}

/* After a compound command, only redirections may follow. */
static bool read_simple(struct shell_parser *parser, bool takes_words)
{
    struct shell_command *command = new_command(SHELL_COMMAND);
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
    add_command(parser, command);
    if (read && command->words.count == 1 && shell_accept(parser, "(")) {
        shell_words_free(&command->words);
        command->words = (struct shell_words){0};
        return expect_close(parser) && read_function_body(parser);
    }
    return read && (!takes_words || parser->rest.length < length || shell_fail(parser, "a command is missing"));
}

static bool read_subshell(struct shell_parser *parser)
{
    add_command(parser, new_command(SHELL_ENTER));
    bool read = read_list(parser);
    add_command(parser, new_command(SHELL_LEAVE));
    return read;
}

static bool read_group(struct shell_parser *parser)
{
    return read_list(parser) && expect_keyword(parser, "}");
}

static bool read_if(struct shell_parser *parser)
{
    do {
        if (!read_list(parser) || !expect_keyword(parser, "then") || !read_list(parser))
            return false;
    } while (accept_keyword(parser, "elif"));
    return (!accept_keyword(parser, "else") || read_list(parser)) && expect_keyword(parser, "fi");
}

static bool read_loop_body(struct shell_parser *parser)
{
    if (accept_keyword(parser, "{"))
        return read_group(parser);
    return expect_keyword(parser, "do") && read_list(parser) && expect_keyword(parser, "done");
}

static bool read_while(struct shell_parser *parser)
{
    return read_list(parser) && read_loop_body(parser);
}

static bool read_loop_variable(struct shell_parser *parser)
{
    struct shell_command *command = new_command(SHELL_COMMAND);

    add_command(parser, command);
    return shell_read_word(parser, &command->assignments);
}

static bool read_for(struct shell_parser *parser)
{
    bool read = accept_operator(parser, "((") ? shell_read_arithmetic(parser)
                                              : read_loop_variable(parser) && skip_newlines(parser) &&
                                                    (!accept_keyword(parser, "in") || skip_words(parser));

    accept_operator(parser, ";");
    return read && skip_newlines(parser) && read_loop_body(parser);
}

static bool read_case_item(struct shell_parser *parser)
{
    accept_operator(parser, "(");
    do {
        if (!shell_read_word(parser, NULL))
            return false;
    } while (accept_operator(parser, "|"));
    if (!expect_close(parser) || !read_list(parser))
        return false;
    (void)(shell_accept(parser, ";;&") || shell_accept(parser, ";;") || shell_accept(parser, ";&"));
    return true;
}

static bool read_case(struct shell_parser *parser)
{
    bool read = shell_read_word(parser, NULL) && skip_newlines(parser) && expect_keyword(parser, "in");

    while ((read = read && skip_newlines(parser)) && !accept_keyword(parser, "esac"))
        read = read_case_item(parser);
    return read;
}

/* Between [[ and ]], operators compare and join, and run nothing. */
static bool read_test(struct shell_parser *parser)
{
    parser->result->line.evaluates = true;
    while (skip_newlines(parser)) {
        if (accept_keyword(parser, "]]"))
            return true;
        if (!shell_at_word(parser) && shell_at_any(parser, "&|()<>"))
            shell_next(parser);
        else if (!shell_read_word(parser, NULL))
            break;
    }
    return false;
}

static bool read_function(struct shell_parser *parser)
{
    return shell_read_word(parser, NULL) && read_function_body(parser);
}

static bool read_any_command(struct shell_parser *parser)
{
    static const struct {
        const char *keyword;
        bool (*read)(struct shell_parser *parser);
        bool repeats;
    } compounds[] = {
        {"{", read_group, false},    {"if", read_if, false},
        {"while", read_while, true}, {"until", read_while, true},
        {"for", read_for, true},     {"select", read_for, true},
        {"case", read_case, false},  {"function", read_function, true},
        {"[[", read_test, false},    {"coproc", read_command, false},
    };
    size_t first = parser->result->line.count;

    for (size_t i = 0; i < COUNT_OF(compounds); i++) {
        if (!accept_keyword(parser, compounds[i].keyword))
            continue;
        bool read = compounds[i].read(parser);
        mark_uncertain(parser, first, compounds[i].repeats);
        return read && read_simple(parser, false);
    }
    if (shell_accept(parser, "(("))
        return shell_read_arithmetic(parser) && read_simple(parser, false);
    if (shell_accept(parser, "("))
        return read_subshell(parser) && expect_close(parser) && read_simple(parser, false);
    return read_simple(parser, true);
}

static bool read_command(struct shell_parser *parser)
{
    if (parser->depth >= SHELL_DEPTH_MAX)
        return shell_fail(parser, "it nests too deeply");
    if (parser->result->line.count > SHELL_WORDS_MAX)
        return shell_fail(parser, "it has too many commands");
    parser->depth++;
    bool read = read_any_command(parser);
    parser->depth--;
    return read;
}

/* With options of its own, `time` is left to be read as the program of that name. */
static bool accept_time(struct shell_parser *parser)
{
    struct reader start = parser->rest;

    if (!accept_keyword(parser, "time"))
        return false;
    accept_keyword(parser, "-p");
    shell_skip_blanks(parser);
    if (shell_peek(parser) != '-')
        return true;
    parser->rest = start;
    return false;
}

static bool read_pipeline(struct shell_parser *parser)
{
    size_t first = parser->result->line.count, length = 0;

    while (accept_keyword(parser, "!") || accept_time(parser))
        continue;
    do {
        if (!skip_newlines(parser) || !read_command(parser))
            return false;
        length++;
    } while (!shell_at(parser, "||") && (shell_accept(parser, "|&") || shell_accept(parser, "|")));
    if (length > 1)
        mark_uncertain(parser, first, false);
    return true;
}

static bool read_and_or(struct shell_parser *parser)
{
    size_t first = parser->result->line.count;
    bool read = read_pipeline(parser);
    size_t second = parser->result->line.count;

    while (read && (shell_accept(parser, "&&") || shell_accept(parser, "||")))
        read = skip_newlines(parser) && read_pipeline(parser);
    mark_uncertain(parser, shell_peek(parser) == '&' ? first : second, false);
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
        closes = accept_keyword(parser, closers[i]);
    parser->rest = start;
    return closes;
}

static bool read_list(struct shell_parser *parser)
{
    while (skip_newlines(parser)) {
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
    bool read = finish(&inner, read_subshell(&inner) && expect_close(&inner));

    parser->rest = inner.rest;
    return read;
}

bool shell_read_copy(struct shell_parser *parser, struct reader text)
{
    struct shell_parser inner = {.rest = text, .depth = parser->depth, .result = parser->result};

    return finish(&inner, read_subshell(&inner) && expect_end(&inner));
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
        finish(&parser, read_list(&parser) && expect_end(&parser));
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
