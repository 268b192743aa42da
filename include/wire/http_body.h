/* Finds where an HTTP/1 body ends, as its bytes stream past. */
#pragma once

#include "wire/http.h"

#define HTTP_CHUNK_LINE_MAX (8 * KIB)

struct http_body {
    enum http_body_state {
        BODY_DONE,
        BODY_DATA,
        BODY_CHUNK_END,
        BODY_CHUNK_SIZE,
        BODY_TRAILER,
    } state;
    bool chunked;
    /* Data that can pass unread; UINT64_MAX up to the close. The caller may pass it on itself, and zero this. */
    uint64_t remaining;
};

struct http_body http_body_of(const struct http_head *head);
/* Consumes what belongs to the body. If that is incomplete, part of a line may be left, to be offered again. */
MUST_USE enum wire_status http_body_read(struct http_body *body, struct reader *bytes);
