/* Quotes and substitutions: from the text of a word to its draft. */
#include "hook/shell_parser.h"

#include <stdlib.h>
#include <string.h>

static bool read_part(struct shell_parser *parser, struct buffer *draft, bool quoted);

static void add_literal_byte(struct buffer *draft, uint8_t byte)
{
    draft_add_literal(draft, reader_of(&byte, 1));
}

static bool read_double_quoted(struct shell_parser *parser, struct buffer *draft)
{
    buffer_add_byte(draft, MARK_QUOTED);
    while (!shell_accept(parser, "\""))
        if (!read_part(parser, draft, true))
            return false;
    return true;
}

static bool read_single_quoted(struct shell_parser *parser, struct buffer *draft)
{
    struct reader text;

    if (!reader_until(&parser->rest, '\'', &text))
        return shell_fail(parser, "a quote is never closed");
    buffer_add_byte(draft, MARK_QUOTED);
    draft_add_literal(draft, text);
    return true;
}

/* Up to `most` digits, or -1 if there is none. */
static long read_number(struct reader *text, int base, size_t most)
{
    char digits[9] = "";
    size_t count = 0;

    while (count < most && reader_peek(text) > 0 &&
           strchr(base == 8 ? "01234567" : "0123456789abcdefABCDEF", reader_peek(text)) &&
           reader_copy(text, &digits[count], 1))
        count++;
    return count ? strtol(digits, NULL, base) : -1;
}

/* The byte that an escape of $'...' stands for; or -1 for one that depends on the locale or the shell. */
static long read_c_escape(struct reader *text)
{
    static const char letters[] = "abeEfnrtv\\'\"?", bytes[] = "\a\b\033\033\f\n\r\t\v\\'\"?";
    long value = read_number(text, 8, 3);
    uint8_t letter;

    if (value >= 0 || !reader_u8(text, &letter))
        return value > 0xff ? -1 : value;
    if (letter == 'x')
        return read_number(text, 16, 2);
    if (letter == 'u' || letter == 'U') {
        value = read_number(text, 16, letter == 'u' ? 4 : 8);
        return value < 0x80 ? value : -1;
    }
    const char *found = strchr(letters, letter);
    return found ? bytes[found - letters] : -1;
}

static bool read_c_quoted(struct shell_parser *parser, struct buffer *draft)
{
    size_t start = draft->length;
    bool known = true;
    uint8_t byte = 0;

    buffer_add_byte(draft, MARK_QUOTED);
    while (reader_u8(&parser->rest, &byte)) {
        if (byte == '\'' && !known) {
            buffer_truncate(draft, start);
            buffer_add_byte(draft, MARK_UNKNOWN);
        }
        if (byte == '\'')
            return true;
        long value = byte == '\\' ? read_c_escape(&parser->rest) : byte;
        known = known && value > 0;
        add_literal_byte(draft, (uint8_t)value);
    }
    return shell_fail(parser, "a quote is never closed");
}

static bool read_backquoted(struct shell_parser *parser, bool quoted)
{
    struct buffer text = {0};
    bool closed;

    while (!(closed = shell_accept(parser, "`")) && shell_peek(parser) >= 0) {
        uint8_t byte = shell_next(parser);
        int following = reader_peek(&parser->rest);

        if (byte == '\\' && following > 0 && strchr(quoted ? "$`\\\"" : "$`\\", following))
            byte = shell_next(parser);
        buffer_add_byte(&text, byte);
    }
    must_be_whole(&text);
    bool read = closed ? shell_read_copy(parser, buffer_reader(&text)) : shell_fail(parser, "a ` is never closed");
    buffer_free(&text);
    return read;
}

/* Reads up to the `close` that matches an `open` already read, for the sake of the commands in between. */
static bool read_enclosed(struct shell_parser *parser, const char *open, const char *close, bool quoted)
{
    struct buffer ignored = {0};
    bool read = ++parser->depth <= SHELL_DEPTH_MAX || shell_fail(parser, "it nests too deeply");
    size_t single_quotes = 0;

    for (size_t level = 1; read && level > 0; buffer_clear(&ignored)) {
        single_quotes += quoted && shell_peek(parser) == '\'';
        if (shell_accept(parser, close))
            level--;
        else if (open && shell_accept(parser, open))
            level++;
        else if (shell_accept(parser, "\""))
            read = read_double_quoted(parser, &ignored);
        else
            read = shell_accept(parser, "\\}") || shell_accept(parser, "\\'") || read_part(parser, &ignored, quoted);
    }
    parser->depth--;
    buffer_free(&ignored);
    return read && (single_quotes % 2 == 0 || shell_fail(parser, "shells differ on a quote in it"));
}

bool shell_read_arithmetic(struct shell_parser *parser)
{
    parser->result->line.evaluates = true;
    return read_enclosed(parser, "(", ")", true) &&
           (shell_accept(parser, ")") || shell_fail(parser, "a (( is not arithmetic"));
}

static void add_variable(struct shell_parser *parser, struct buffer *draft, struct reader name, bool quoted)
{
    const char *value = shell_variable(parser, name);

    if (value && (quoted || !strpbrk(value, " \t\n*?[")))
        draft_add_literal(draft, reader_of_text(value));
    else if (reader_equals(name, "$") || reader_equals(name, "?"))
        buffer_add_text(draft, "[0-9]*"); /* a number, which cannot lead to another folder */
    else
        buffer_add_byte(draft, quoted && !reader_contains(name, '@') ? MARK_UNKNOWN : MARK_SPLIT);
}

static bool read_parameter(struct shell_parser *parser, struct buffer *draft, bool quoted)
{
    struct reader start = parser->rest;

    if (shell_at_any(parser, " \t\n|"))
        return shell_fail(parser, "a ${ holds commands");
    if (!read_enclosed(parser, NULL, "}", quoted))
        return false;
    struct reader name = reader_consumed(start, parser->rest);
    reader_accept_suffix(&name, "}");
    for (const char *mark = "[:@!="; *mark; mark++)
        parser->result->line.evaluates |= reader_contains(name, *mark);
    add_variable(parser, draft, name, quoted);
    return true;
}

static void read_variable(struct shell_parser *parser, struct buffer *draft, bool quoted)
{
    struct buffer name = {0};

    if (shell_at_any(parser, "@*#?-$!0123456789"))
        buffer_add_byte(&name, shell_next(parser));
    else
        while (shell_peek(parser) > 0 && shell_is_name_byte((uint8_t)shell_peek(parser)))
            buffer_add_byte(&name, shell_next(parser));
    must_be_whole(&name);
    if (name.length == 0)
        add_literal_byte(draft, '$');
    else
        add_variable(parser, draft, buffer_reader(&name), quoted);
    buffer_free(&name);
}

static bool read_dollar(struct shell_parser *parser, struct buffer *draft, bool quoted)
{
    if (!quoted && shell_accept(parser, "'"))
        return read_c_quoted(parser, draft);
    if (!quoted && shell_accept(parser, "\""))
        return read_double_quoted(parser, draft);
    if (shell_accept(parser, "{"))
        return read_parameter(parser, draft, quoted);
    if (!shell_at_any(parser, "([")) {
        read_variable(parser, draft, quoted);
        return true;
    }
    buffer_add_byte(draft, quoted ? MARK_UNKNOWN : MARK_SPLIT);
    parser->result->line.evaluates |= shell_peek(parser) == '[';
    if (shell_accept(parser, "["))
        return read_enclosed(parser, "[", "]", true);
    if (shell_accept(parser, "(("))
        return shell_read_arithmetic(parser);
    shell_next(parser);
    return shell_read_substitution(parser);
}

/* `escapable` is NULL outside quotes, where a backslash escapes any byte. */
static void read_escape(struct shell_parser *parser, struct buffer *draft, const char *escapable)
{
    int following = reader_peek(&parser->rest);
    bool escapes = following > 0 && (!escapable || strchr(escapable, following));

    buffer_add_byte(draft, MARK_QUOTED);
    add_literal_byte(draft, escapes ? shell_next(parser) : '\\');
}

/* One byte, quotation or substitution. */
static bool read_part(struct shell_parser *parser, struct buffer *draft, bool quoted)
{
    if (shell_peek(parser) < 0)
        return shell_fail(parser, "a quote or a bracket is never closed");
    if (!quoted && (shell_accept(parser, "<(") || shell_accept(parser, ">("))) {
        buffer_add_text(draft, "/dev/fd/63");
        return shell_read_substitution(parser);
    }
    uint8_t byte = shell_next(parser);

    if (byte == '$')
        return read_dollar(parser, draft, quoted);
    if (byte == '`') {
        buffer_add_byte(draft, quoted ? MARK_UNKNOWN : MARK_SPLIT);
        return read_backquoted(parser, quoted);
    }
    if (!quoted && (byte == '\'' || byte == '"'))
        return (byte == '"' ? read_double_quoted : read_single_quoted)(parser, draft);
    if (byte == '\\')
        read_escape(parser, draft, quoted ? "$`\\\"" : NULL);
    else if (quoted || byte <= MARK_QUOTED)
        add_literal_byte(draft, byte);
    else
        buffer_add_byte(draft, byte);
    return true;
}

bool shell_read_draft(struct shell_parser *parser, struct buffer *draft)
{
    shell_skip_blanks(parser);
    if (!shell_at_word(parser))
        return shell_fail(parser, "a word is missing");
    while (shell_at_word(parser))
        if (!read_part(parser, draft, false))
            return false;
    must_be_whole(draft);
    parser->result->line.quotes_commands |= strstr(buffer_text(draft), "$(") || strchr(buffer_text(draft), '`');
    return ++parser->result->words <= SHELL_WORDS_MAX || shell_fail(parser, "it has too many words");
}

bool shell_read_expanding(struct shell_parser *parser, struct buffer *draft)
{
    while (shell_peek(parser) >= 0) {
        if (shell_accept(parser, "\\"))
            read_escape(parser, draft, "$`\\");
        else if (!read_part(parser, draft, true))
            return false;
    }
    return true;
}

bool shell_read_word(struct shell_parser *parser, struct shell_words *words)
{
    struct buffer draft = {0};
    bool read = shell_read_draft(parser, &draft) && (!words || draft_expand(parser, buffer_reader(&draft), words));

    buffer_free(&draft);
    return read;
}
