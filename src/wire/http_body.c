#include "wire/http_body.h"

#include <ctype.h>

struct http_body http_body_of(const struct http_head *head)
{
    if (head->framing == HTTP_BODY_CHUNKED)
        return (struct http_body){.state = BODY_CHUNK_SIZE, .chunked = true};
    uint64_t length = head->framing == HTTP_BODY_LENGTH ? head->content_length : UINT64_MAX;
    return (struct http_body){.state = length > 0 ? BODY_DATA : BODY_DONE, .remaining = length};
}

static bool is_hex_digit(uint8_t byte)
{
    return isxdigit(byte);
}

static bool is_extension_text(uint8_t byte)
{
    return byte == '\t' || (byte >= ' ' && byte < 0x7f);
}

/* RFC 9112, section 7.1. */
static bool read_chunk_size(struct reader line, uint64_t *size)
{
    struct reader digits = reader_while(&line, is_hex_digit);
    struct reader extension = reader_trimmed(reader_while(&line, is_extension_text));
    bool quoted = false, escaped = false;
    uint8_t byte;

    *size = 0;
    if (digits.length == 0 || !reader_done(&line) || (extension.length > 0 && reader_peek(&extension) != ';'))
        return false;
    while (reader_u8(&digits, &byte)) {
        if (*size > INT64_MAX >> 4)
            return false;
        *size = *size << 4 | (uint64_t)(byte <= '9' ? byte - '0' : (byte | 0x20) - 'a' + 10);
    }
    /* A parser that reads an open quote past the line's end would frame the body otherwise. */
    while (reader_u8(&extension, &byte)) {
        quoted ^= byte == '"' && !escaped;
        escaped = quoted && !escaped && byte == '\\';
    }
    return !quoted;
}

static bool read_line(struct http_body *body, struct reader line)
{
    struct reader name, value;

    if (body->state == BODY_CHUNK_END) {
        body->state = BODY_CHUNK_SIZE;
        return reader_done(&line);
    }
    if (body->state == BODY_CHUNK_SIZE) {
        bool valid = read_chunk_size(line, &body->remaining);

        body->state = body->remaining > 0 ? BODY_DATA : BODY_TRAILER;
        return valid;
    }
    if (reader_done(&line)) {
        body->state = BODY_DONE;
        return true;
    }
    /* Some servers merge trailers into the head. */
    return http_read_field(line, &name, &value) && !reader_equals_nocase(name, "host") &&
           !reader_equals_nocase(name, "content-length") && !reader_equals_nocase(name, "transfer-encoding");
}

enum wire_status http_body_read(struct http_body *body, struct reader *bytes)
{
    while (body->state != BODY_DONE) {
        struct reader line;

        if (body->state == BODY_DATA) {
            size_t count = smaller_of(body->remaining, bytes->length);

            if (reader_skip(bytes, count) && body->remaining != UINT64_MAX)
                body->remaining -= count;
            if (body->remaining > 0)
                return WIRE_INCOMPLETE;
            body->state = body->chunked ? BODY_CHUNK_END : BODY_DONE;
        } else if (!reader_until(bytes, '\n', &line)) {
            return bytes->length > HTTP_CHUNK_LINE_MAX ? WIRE_TOO_LARGE : WIRE_INCOMPLETE;
        } else if (line.length > HTTP_CHUNK_LINE_MAX) {
            return WIRE_TOO_LARGE;
        } else if (!reader_accept_suffix(&line, "\r") || !read_line(body, line)) {
            return WIRE_MALFORMED;
        }
    }
    return WIRE_OK;
}
