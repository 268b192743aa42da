#include "base/escape.h"

#include <string.h>

#define NOT_A_CHARACTER UINT32_MAX

/* Consumes one UTF-8 character (RFC 3629), or one byte that starts none. */
static uint32_t next_character(struct reader *text)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    uint8_t byte;

    if (!reader_u8(text, &byte) || byte < 0x80)
        return byte;
    if (byte < 0xc2 || byte > 0xf4)
        return NOT_A_CHARACTER;

    struct reader rest = *text;
    int following = byte < 0xe0 ? 1 : byte < 0xf0 ? 2 : 3;
    uint32_t character = byte & (0x3fU >> following);
    for (int i = 0; i < following; i++) {
        if (!reader_u8(&rest, &byte) || (byte & 0xc0) != 0x80)
            return NOT_A_CHARACTER;
        character = character << 6 | (byte & 0x3f);
    }
    if (character < smallest[following] || character > 0x10ffff || (character >= 0xd800 && character <= 0xdfff))
        return NOT_A_CHARACTER;
    *text = rest;
    return character;
}

static bool is_visible(uint32_t character)
{
    static const uint32_t hidden[][2] = {
        {0, 0x1f},        {0x7f, 0x9f},     {0xad, 0xad},     {0x61c, 0x61c},     {0x200b, 0x200f},
        {0x2028, 0x202e}, {0x2060, 0x206f}, {0xfeff, 0xfeff}, {0xe0000, 0xe007f}, {NOT_A_CHARACTER, NOT_A_CHARACTER},
    };

    for (size_t i = 0; i < COUNT_OF(hidden); i++)
        if (character >= hidden[i][0] && character <= hidden[i][1])
            return false;
    return true;
}

static bool is_plain(uint8_t byte)
{
    return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\';
}

void escape_display(struct buffer *out, struct reader text)
{
    while (buffer_add_reader(out, reader_while(&text, is_plain)), !reader_done(&text)) {
        struct reader start = text;
        bool visible = is_visible(next_character(&text));
        struct reader bytes = reader_consumed(start, text);

        if (visible)
            buffer_add_reader(out, bytes);
        for (size_t i = 0; !visible && i < bytes.length; i++)
            buffer_printf(out, "\\x%02x", bytes.data[i]);
    }
}

void escape_json(struct buffer *out, struct reader text)
{
    buffer_add_byte(out, '"');
    while (buffer_add_reader(out, reader_while(&text, is_plain)), !reader_done(&text)) {
        struct reader start = text;
        uint32_t character = next_character(&text);

        if (character == '"' || character == '\\')
            buffer_printf(out, "\\%c", (char)character);
        else if (is_visible(character))
            buffer_add_reader(out, reader_consumed(start, text));
        else
            buffer_printf(out, "\\u%04x", character > 0xffff ? 0xfffd : character);
    }
    buffer_add_byte(out, '"');
}

void escape_shell(struct buffer *out, const char *word)
{
    static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:@%";

    if (*word && word[strspn(word, safe)] == '\0') {
        buffer_add_text(out, word);
        return;
    }
    buffer_add_byte(out, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buffer_add_text(out, "'\\''");
        else
            buffer_add_byte(out, (uint8_t)*word);
    }
    buffer_add_byte(out, '\'');
}
