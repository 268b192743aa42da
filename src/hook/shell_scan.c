/* The bytes and tokens of a shell line. */
#include "hook/shell_parser.h"

#include <ctype.h>
#include <string.h>

bool shell_fail(struct shell_parser *parser, const char *problem)
{
    if (!parser->result->line.problem)
        parser->result->line.problem = problem;
    return false;
}

static bool accept_joined(struct reader *rest, const char *text)
{
    struct reader ahead = *rest;

    for (uint8_t byte; *text; text++) {
        while (reader_accept(&ahead, "\\\n"))
            continue;
        if (!reader_u8(&ahead, &byte) || byte != (uint8_t)*text)
            return false;
    }
    *rest = ahead;
    return true;
}

int shell_peek(struct shell_parser *parser)
{
    while (reader_peek(&parser->rest) == '\\' && reader_accept(&parser->rest, "\\\n"))
        continue;
    return reader_peek(&parser->rest);
}

bool shell_at_any(struct shell_parser *parser, const char *bytes)
{
    int byte = shell_peek(parser);

    return byte > 0 && strchr(bytes, byte);
}

bool shell_accept(struct shell_parser *parser, const char *text)
{
    return shell_peek(parser) == (uint8_t)text[0] && accept_joined(&parser->rest, text);
}

bool shell_at(struct shell_parser *parser, const char *text)
{
    return shell_peek(parser) == (uint8_t)text[0] &&
           accept_joined(&(struct reader){parser->rest.data, parser->rest.length}, text);
}

uint8_t shell_next(struct shell_parser *parser)
{
    uint8_t byte;

    return reader_u8(&parser->rest, &byte) ? byte : 0;
}

static bool continues_line(uint8_t byte)
{
    return byte != '\n';
}

void shell_skip_blanks(struct shell_parser *parser)
{
    while (shell_at_any(parser, " \t"))
        shell_next(parser);
    if (shell_peek(parser) == '#')
        reader_while(&parser->rest, continues_line);
}

bool shell_at_word(struct shell_parser *parser)
{
    return shell_peek(parser) >= 0 &&
           (!shell_at_any(parser, " \t\n;&|()<>") || shell_at(parser, "<(") || shell_at(parser, ">("));
}

bool shell_accept_keyword(struct shell_parser *parser, const char *keyword)
{
    shell_skip_blanks(parser);
    struct reader start = parser->rest;

    if (shell_accept(parser, keyword) && !shell_at_word(parser))
        return true;
    parser->rest = start;
    return false;
}

bool shell_accept_operator(struct shell_parser *parser, const char *text)
{
    shell_skip_blanks(parser);
    return shell_accept(parser, text);
}

bool shell_expect_close(struct shell_parser *parser)
{
    return shell_accept_operator(parser, ")") || shell_fail(parser, "a ( is never closed");
}

bool shell_skip_newlines(struct shell_parser *parser)
{
    while (shell_accept_operator(parser, "\n"))
        if (!shell_read_here_documents(parser))
            return false;
    return true;
}

bool shell_is_name_byte(uint8_t byte)
{
    return isalnum(byte) || byte == '_';
}

const char *shell_variable(const struct shell_parser *parser, struct reader name)
{
    const struct string_list *variables = parser->result->variables;

    for (size_t i = 0; i < variables->count; i++) {
        struct reader value = reader_of_text(variables->items[i]), key;

        if (reader_until(&value, '=', &key) && name.length > 0 && key.length == name.length &&
            memcmp(key.data, name.data, name.length) == 0)
            return (const char *)value.data;
    }
    return NULL;
}
