#include "base/reader.h"

#include <string.h>
#include <strings.h>

struct reader reader_of_text(const char *text)
{
    return reader_of(text, strlen(text));
}

bool reader_take(struct reader *reader, size_t length, struct reader *child)
{
    if (length > reader->length)
        return false;
    *child = reader_of(reader->data, length);
    if (length > 0) {
        reader->data += length;
        reader->length -= length;
    }
    return true;
}

bool reader_skip(struct reader *reader, size_t length)
{
    struct reader skipped;

    return reader_take(reader, length, &skipped);
}

bool reader_copy(struct reader *reader, void *out, size_t length)
{
    struct reader taken;

    if (!reader_take(reader, length, &taken))
        return false;
    if (length > 0)
        memcpy(out, taken.data, length);
    return true;
}

struct reader reader_consumed(struct reader start, struct reader rest)
{
    return reader_of(start.data, start.length - rest.length);
}

static bool read_number(struct reader *reader, size_t width, uint32_t *value)
{
    struct reader bytes;

    *value = 0;
    if (!reader_take(reader, width, &bytes))
        return false;
    for (size_t i = 0; i < width; i++)
        *value = *value << 8 | bytes.data[i];
    return true;
}

bool reader_u8(struct reader *reader, uint8_t *value)
{
    uint32_t wide;
    bool read = read_number(reader, 1, &wide);

    *value = (uint8_t)wide;
    return read;
}

bool reader_u16(struct reader *reader, uint16_t *value)
{
    uint32_t wide;
    bool read = read_number(reader, 2, &wide);

    *value = (uint16_t)wide;
    return read;
}

bool reader_u24(struct reader *reader, uint32_t *value)
{
    return read_number(reader, 3, value);
}

bool reader_u32(struct reader *reader, uint32_t *value)
{
    return read_number(reader, 4, value);
}

static bool read_vector(struct reader *reader, size_t width, struct reader *child)
{
    struct reader rest = *reader;
    uint32_t length;

    if (!read_number(&rest, width, &length) || !reader_take(&rest, length, child))
        return false;
    *reader = rest;
    return true;
}

bool reader_vector8(struct reader *reader, struct reader *child)
{
    return read_vector(reader, 1, child);
}

bool reader_vector16(struct reader *reader, struct reader *child)
{
    return read_vector(reader, 2, child);
}

int reader_peek(const struct reader *reader)
{
    return reader_done(reader) ? -1 : reader->data[0];
}

bool reader_accept(struct reader *reader, const char *text)
{
    struct reader rest = *reader, start;

    if (!reader_take(&rest, strlen(text), &start) || !reader_equals(start, text))
        return false;
    *reader = rest;
    return true;
}

bool reader_accept_suffix(struct reader *reader, const char *text)
{
    struct reader end = *reader, start;
    size_t length = strlen(text);

    if (length > end.length || !reader_take(&end, end.length - length, &start) || !reader_equals(end, text))
        return false;
    *reader = start;
    return true;
}

bool reader_until(struct reader *reader, char delimiter, struct reader *before)
{
    const uint8_t *found = reader_done(reader) ? NULL : memchr(reader->data, delimiter, reader->length);

    return found && reader_take(reader, (size_t)(found - reader->data), before) && reader_skip(reader, 1);
}

bool reader_field(struct reader *reader, char delimiter, struct reader *field)
{
    return !reader_done(reader) &&
           (reader_until(reader, delimiter, field) || reader_take(reader, reader->length, field));
}

struct reader reader_while(struct reader *reader, bool (*passes)(uint8_t byte))
{
    struct reader start = *reader;

    while (reader->length > 0 && passes(reader->data[0])) {
        reader->data++;
        reader->length--;
    }
    return reader_consumed(start, *reader);
}

static bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

struct reader reader_trimmed(struct reader reader)
{
    reader_while(&reader, is_blank);
    while (reader.length > 0 && is_blank(reader.data[reader.length - 1]))
        reader.length--;
    return reader;
}

bool reader_contains(struct reader reader, char byte)
{
    return reader.length > 0 && memchr(reader.data, byte, reader.length);
}

bool reader_equals(struct reader reader, const char *text)
{
    return reader.length == strlen(text) && (reader.length == 0 || memcmp(reader.data, text, reader.length) == 0);
}

bool reader_equals_nocase(struct reader reader, const char *text)
{
    return reader.length == strlen(text) &&
           (reader.length == 0 || strncasecmp((const char *)reader.data, text, reader.length) == 0);
}

bool reader_decimal(struct reader reader, uint64_t most, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < reader.length; i++) {
        unsigned digit = (unsigned)reader.data[i] - '0';

        if (digit > 9 || digit > most || *value > (most - digit) / 10)
            return false;
        *value = *value * 10 + digit;
    }
    return reader.length > 0;
}
