/* Reads the server name from a TLS ClientHello, which may be cut across segments and records. */
#pragma once

#include "base/target.h"
#include "wire/status.h"

#define TLS_HANDSHAKE_RECORD 0x16
#define HELLO_MAX (64 * KIB)
/* With the headers of its records. */
#define HELLO_WIRE_MAX (128 * KIB)

/* Starts zeroed. It remembers how far the records were walked, so that a slow client costs linear time. */
struct hello_progress {
    size_t walked, gathered;
    uint8_t header[4];
};

struct hello {
    struct target target; /* port 443; it has no host if the hello names none */
    bool early_data;
};

/* `stream` is all that the client has sent, from its first byte. */
MUST_USE enum wire_status hello_read(struct hello_progress *progress, struct reader stream, struct hello *hello);
