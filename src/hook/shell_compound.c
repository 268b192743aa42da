/* Commands that hold other commands: groups, conditions, loops and functions. */
#include "hook/shell_parser.h"

static bool expect_keyword(struct shell_parser *parser, const char *keyword)
{
    return shell_accept_keyword(parser, keyword) || shell_fail(parser, "a compound command is not complete");
}

bool shell_read_subshell(struct shell_parser *parser)
{
    shell_add_command(parser, shell_new_command(SHELL_ENTER));
    bool read = shell_read_list(parser);
    shell_add_command(parser, shell_new_command(SHELL_LEAVE));
    return read;
}

static bool read_group(struct shell_parser *parser)
{
    return shell_read_list(parser) && expect_keyword(parser, "}");
}

static bool read_if(struct shell_parser *parser)
{
    do {
        if (!shell_read_list(parser) || !expect_keyword(parser, "then") || !shell_read_list(parser))
            return false;
    } while (shell_accept_keyword(parser, "elif"));
    return (!shell_accept_keyword(parser, "else") || shell_read_list(parser)) && expect_keyword(parser, "fi");
}

static bool read_loop_body(struct shell_parser *parser)
{
    if (shell_accept_keyword(parser, "{"))
        return read_group(parser);
    return expect_keyword(parser, "do") && shell_read_list(parser) && expect_keyword(parser, "done");
}

static bool read_while(struct shell_parser *parser)
{
    return shell_read_list(parser) && read_loop_body(parser);
}

static bool read_loop_variable(struct shell_parser *parser)
{
    struct shell_command *command = shell_new_command(SHELL_COMMAND);

    shell_add_command(parser, command);
    return shell_read_word(parser, &command->assignments);
}

static bool read_for(struct shell_parser *parser)
{
    bool read = shell_accept_operator(parser, "((")
                    ? shell_read_arithmetic(parser)
                    : read_loop_variable(parser) && shell_skip_newlines(parser) &&
                          (!shell_accept_keyword(parser, "in") || shell_skip_words(parser));

    shell_accept_operator(parser, ";");
    return read && shell_skip_newlines(parser) && read_loop_body(parser);
}

static bool read_case_item(struct shell_parser *parser)
{
    shell_accept_operator(parser, "(");
    do {
        if (!shell_read_word(parser, NULL))
            return false;
    } while (shell_accept_operator(parser, "|"));
    if (!shell_expect_close(parser) || !shell_read_list(parser))
        return false;
    (void)(shell_accept(parser, ";;&") || shell_accept(parser, ";;") || shell_accept(parser, ";&"));
    return true;
}

static bool read_case(struct shell_parser *parser)
{
    bool read = shell_read_word(parser, NULL) && shell_skip_newlines(parser) && expect_keyword(parser, "in");

    while ((read = read && shell_skip_newlines(parser)) && !shell_accept_keyword(parser, "esac"))
        read = read_case_item(parser);
    return read;
}

/* Between [[ and ]], operators compare and join, and run nothing. */
static bool read_test(struct shell_parser *parser)
{
    parser->result->line.evaluates = true;
    while (shell_skip_newlines(parser)) {
        if (shell_accept_keyword(parser, "]]"))
            return true;
        if (!shell_at_word(parser) && shell_at_any(parser, "&|()<>"))
            shell_next(parser);
        else if (!shell_read_word(parser, NULL))
            break;
    }
    return false;
}

/* What follows a function's name. */
bool shell_read_function_body(struct shell_parser *parser)
{
    size_t first = parser->result->line.count;
    struct reader start = parser->rest;

    if (!shell_accept_operator(parser, "(") || !shell_accept_operator(parser, ")"))
        parser->rest = start;
    bool read = shell_skip_newlines(parser) && shell_read_command(parser);
    shell_mark_uncertain(parser, first, true);
    return read;
}

static bool read_function(struct shell_parser *parser)
{
    return shell_read_word(parser, NULL) && shell_read_function_body(parser);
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
        {"[[", read_test, false},    {"coproc", shell_read_command, false},
    };
    size_t first = parser->result->line.count;

    for (size_t i = 0; i < COUNT_OF(compounds); i++) {
        if (!shell_accept_keyword(parser, compounds[i].keyword))
            continue;
        bool read = compounds[i].read(parser);
        shell_mark_uncertain(parser, first, compounds[i].repeats);
        return read && shell_read_simple(parser, false);
    }
    if (shell_accept(parser, "(("))
        return shell_read_arithmetic(parser) && shell_read_simple(parser, false);
    if (shell_accept(parser, "("))
        return shell_read_subshell(parser) && shell_expect_close(parser) && shell_read_simple(parser, false);
    return shell_read_simple(parser, true);
}

bool shell_read_command(struct shell_parser *parser)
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
