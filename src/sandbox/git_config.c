/* Reads single keys from git's configuration, whose syntax is in git-config(1). */
#include "sandbox/access.h"

#include <ctype.h>
#include <stdlib.h>

static bool is_space(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

static bool is_name(uint8_t byte)
{
    return isalnum(byte) || byte == '-';
}

static uint8_t unescaped(uint8_t byte)
{
    return byte == 'n' ? '\n' : byte == 't' ? '\t' : byte == 'b' ? '\b' : byte;
}

/* Consumes the rest of a line, and the lines that continue it. */
static void read_value(struct reader *text, struct buffer *value)
{
    bool quoted = false, in_comment = false;
    size_t kept = 0;
    uint8_t byte;

    while (reader_u8(text, &byte) && byte != '\n') {
        in_comment |= !quoted && (byte == '#' || byte == ';');
        if (in_comment || (byte == '\\' && (reader_accept(text, "\n") || reader_accept(text, "\r\n"))))
            continue;
        bool is_blank = !quoted && is_space(byte);
        if (byte == '"')
            quoted = !quoted;
        else if (byte == '\\' && reader_u8(text, &byte))
            buffer_add_byte(value, unescaped(byte));
        else if (!is_blank || value->length > 0)
            buffer_add_byte(value, byte);
        if (!is_blank)
            kept = value->length;
    }
    must_be_whole(value);
    buffer_truncate(value, kept);
}

/* Consumes what remains of a header. A quoted subsection may hold a bracket. */
static void skip_subsection(struct reader *text)
{
    bool quoted = false;
    uint8_t byte;

    while (reader_u8(text, &byte) && byte != '\n' && (quoted || byte != ']'))
        if (byte == '"')
            quoted = !quoted;
        else if (byte == '\\' && !reader_skip(text, 1))
            return;
}

void git_config_values(struct reader text, const char *section, const char *key, struct string_list *values)
{
    struct buffer value = {0};
    bool in_section = false;

    reader_accept(&text, "\xef\xbb\xbf");
    while (!reader_done(&text)) {
        reader_while(&text, is_space);
        if (reader_accept(&text, "[")) {
            in_section = reader_equals_nocase(reader_while(&text, is_name), section);
            skip_subsection(&text);
            continue;
        }
        bool wanted = reader_equals_nocase(reader_while(&text, is_name), key) && in_section;
        reader_while(&text, is_space);
        wanted = reader_accept(&text, "=") && wanted;
        buffer_clear(&value);
        read_value(&text, &value);
        if (wanted && buffer_text(&value)[0])
            string_list_add(values, buffer_text(&value));
    }
    buffer_free(&value);
}
