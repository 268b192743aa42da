#include "base/hostname.h"

#include <string.h>

#define LABEL_MAX 63

/* Resolvers read "2130706433" and "0x7f.1" as addresses, so no name may end in a number. */
static bool is_number(const char *label)
{
    if (strncmp(label, "0x", 2) == 0)
        return label[2 + strspn(&label[2], "0123456789abcdef")] == '\0';
    return label[strspn(label, "0123456789")] == '\0';
}

bool hostname_parse(struct hostname *name, struct reader text)
{
    size_t label_start = 0;

    name->length = 0;
    reader_accept_suffix(&text, ".");
    if (text.length > HOSTNAME_MAX)
        return false;
    for (size_t i = 0; i < text.length; i++) {
        uint8_t byte = text.data[i];

        if (byte >= 'A' && byte <= 'Z')
            byte += 'a' - 'A';
        name->text[i] = (char)byte;
        if (byte == '.' && i > label_start)
            label_start = i + 1;
        else if (i - label_start >= LABEL_MAX ||
                 !((byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9') || byte == '-' || byte == '_'))
            return false;
    }
    name->text[text.length] = '\0';
    /* An empty last label counts as a number too. */
    if (is_number(&name->text[label_start]))
        return false;
    name->length = (uint8_t)text.length;
    return true;
}

bool hostname_equal(const struct hostname *a, const struct hostname *b)
{
    return a->length == b->length && memcmp(a->text, b->text, a->length) == 0;
}
