#include "hook/spelling.h"

#include "base/memory.h"

#include <ctype.h>
#include <stdlib.h>

static const char *const spaces[] = {
    " ",      "\t",     "\n",     "\v",     "\f",     "\r",     "\xc2\x85", "\u00a0", "\u1680",
    "\u2000", "\u2001", "\u2002", "\u2003", "\u2004", "\u2005", "\u2006",   "\u2007", "\u2008",
    "\u2009", "\u200a", "\u2028", "\u2029", "\u202f", "\u205f", "\u3000",   "\ufeff",
};

static bool accept_any_space(struct reader *text, bool (*accept)(struct reader *, const char *))
{
    for (size_t i = 0; i < COUNT_OF(spaces); i++)
        if (accept(text, spaces[i]))
            return true;
    return false;
}

bool spelling_accept_space(struct reader *text)
{
    return !isgraph(reader_peek(text)) && accept_any_space(text, reader_accept);
}

struct reader spelling_trimmed(struct reader text)
{
    while (spelling_accept_space(&text) || accept_any_space(&text, reader_accept_suffix))
        continue;
    return text;
}

char *spelling_decoded(const char *path)
{
    struct reader rest = reader_of_text(path);
    struct buffer decoded = {0};

    if (reader_accept(&rest, "@"))
        while (reader_accept(&rest, "/") || reader_accept(&rest, "\\"))
            continue;
    (void)(reader_accept(&rest, "file://localhost") || reader_accept(&rest, "file://"));
    for (uint8_t byte; reader_u8(&rest, &byte);) {
        struct reader ahead = rest;
        char digits[3] = "";

        if (byte == '%' && reader_copy(&ahead, digits, 2) && isxdigit((uint8_t)digits[0]) &&
            isxdigit((uint8_t)digits[1])) {
            byte = (uint8_t)strtol(digits, NULL, 16);
            rest = ahead;
        }
        buffer_add_byte(&decoded, byte);
    }
    must_be_whole(&decoded);
    char *copy = must_copy(buffer_reader(&decoded));
    buffer_free(&decoded);
    return copy;
}
