/* Reads the heads of HTTP/1 messages (RFC 9112), strictly: what two parsers could frame differently is malformed.
 * A head borrows the bytes that it was read from. */
#pragma once

#include "base/buffer.h"
#include "base/target.h"
#include "wire/status.h"

#define HTTP_HEAD_MAX (64 * KIB)
#define HTTP_CONNECTION_OPTIONS_MAX 16

enum http_framing {
    HTTP_BODY_LENGTH, /* perhaps 0 */
    HTTP_BODY_CHUNKED,
    HTTP_BODY_UNTIL_CLOSE,
};

struct http_head {
    size_t length; /* with the empty line that ends it */
    struct reader first_line, fields;
    bool is_1_0;
    enum http_framing framing;
    uint64_t content_length;
    bool closes;    /* no message follows this one */
    bool websocket; /* it asks for, or grants, an upgrade to WebSocket */
    size_t option_count;
    struct reader options[HTTP_CONNECTION_OPTIONS_MAX]; /* what Connection lists */
};

enum http_form {
    HTTP_FORM_ORIGIN,   /* GET /path */
    HTTP_FORM_ABSOLUTE, /* GET http://host/path */
    HTTP_FORM_CONNECT,
};

struct http_request {
    struct http_head head;
    enum http_form form;
    struct reader method, authority, path;
    struct target target; /* with no host if the request names none */
};

struct http_response {
    struct http_head head;
    unsigned status;
};

/* `bytes` start with the message. `searched` starts at 0, and keeps a slow sender's cost linear. */
MUST_USE enum wire_status http_read_request(size_t *searched, struct reader bytes, struct http_request *request);
MUST_USE enum wire_status http_read_response(size_t *searched, struct reader bytes, struct http_response *response);
/* Leaves the fields unread, for a reply to CONNECT, whose framing means nothing (RFC 9112, section 6.3). */
MUST_USE enum wire_status http_read_status(size_t *searched, struct reader bytes, struct http_response *response);

/* These append a head for the next hop, without the hop-by-hop fields. `proxy_fields` is NULL if that hop is the
 * origin; for a proxy, it holds any lines to add. */
void http_write_request(struct buffer *out, const struct http_request *request, const char *proxy_fields);
void http_write_response(struct buffer *out, const struct http_response *response);

/* A field's line, without its line ending. */
MUST_USE bool http_read_field(struct reader line, struct reader *name, struct reader *value);
