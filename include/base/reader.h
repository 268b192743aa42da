/* A bounded view of borrowed bytes. Parsers consume it from the front; a read that fails consumes nothing. */
#pragma once

#include "base/common.h"

struct reader {
    const uint8_t *data;
    size_t length;
};

/* For printf's "%.*s". */
#define READER_PRINTF(reader) (int)(reader).length, (const char *)(reader).data

static inline struct reader reader_of(const void *data, size_t length)
{
    return (struct reader){data, length};
}

static inline bool reader_done(const struct reader *reader)
{
    return reader->length == 0;
}

struct reader reader_of_text(const char *text);

MUST_USE bool reader_take(struct reader *reader, size_t length, struct reader *child);
MUST_USE bool reader_skip(struct reader *reader, size_t length);
MUST_USE bool reader_copy(struct reader *reader, void *out, size_t length);
/* The bytes of `start` that come before `rest`, which is what remains of it. */
struct reader reader_consumed(struct reader start, struct reader rest);

/* Big-endian numbers, and fields that such a number prefixes with their length. */
MUST_USE bool reader_u8(struct reader *reader, uint8_t *value);
MUST_USE bool reader_u16(struct reader *reader, uint16_t *value);
MUST_USE bool reader_u24(struct reader *reader, uint32_t *value);
MUST_USE bool reader_u32(struct reader *reader, uint32_t *value);
MUST_USE bool reader_vector8(struct reader *reader, struct reader *child);
MUST_USE bool reader_vector16(struct reader *reader, struct reader *child);

/* The next byte without consuming it, or -1 at the end. */
int reader_peek(const struct reader *reader);
/* Consumes `text` if the reader starts (or ends) with it. */
bool reader_accept(struct reader *reader, const char *text);
bool reader_accept_suffix(struct reader *reader, const char *text);
/* Consumes up to and including the first `delimiter`; `before` excludes it. Fails if there is none. */
MUST_USE bool reader_until(struct reader *reader, char delimiter, struct reader *before);
/* Like reader_until, but the last field needs no delimiter. Fails only at the end. */
MUST_USE bool reader_field(struct reader *reader, char delimiter, struct reader *field);
/* Consumes and returns the longest prefix whose bytes pass the test. */
struct reader reader_while(struct reader *reader, bool (*passes)(uint8_t byte));

/* Without leading and trailing spaces, tabs, CRs and LFs. */
struct reader reader_trimmed(struct reader reader);
bool reader_contains(struct reader reader, char byte);
bool reader_equals(struct reader reader, const char *text);
bool reader_equals_nocase(struct reader reader, const char *text);
/* The whole reader as decimal digits, no greater than `most`. */
MUST_USE bool reader_decimal(struct reader reader, uint64_t most, uint64_t *value);
