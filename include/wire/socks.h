/* The server's side of SOCKS5 (RFC 1928). A read that succeeds consumes its message. */
#pragma once

#include "base/buffer.h"
#include "base/target.h"
#include "wire/status.h"

#define SOCKS_VERSION 5

enum socks_reply {
    SOCKS_SUCCEEDED = 0,
    SOCKS_FAILED = 1,
    SOCKS_NOT_ALLOWED = 2,
    SOCKS_HOST_UNREACHABLE = 4,
    SOCKS_CONNECTION_REFUSED = 5,
    SOCKS_COMMAND_UNSUPPORTED = 7,
    SOCKS_ADDRESS_UNSUPPORTED = 8,
};

/* `acceptable` says that the client offers to go without a login. */
MUST_USE enum wire_status socks_read_greeting(struct reader *bytes, bool *acceptable);
/* `objection` is the reply to a request that cannot be served, or else SOCKS_SUCCEEDED. */
MUST_USE enum wire_status socks_read_request(struct reader *bytes, struct target *target, enum socks_reply *objection);
struct reader socks_greeting_reply(bool acceptable);
void socks_write_reply(struct buffer *out, enum socks_reply reply);
