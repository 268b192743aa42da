/* Why a stream was let through, refused or lost, and what the user can do about it. */
#pragma once

#include "base/buffer.h"
#include "base/target.h"

enum reason {
    /* The policy's. */
    REASON_ALLOW_RULE,
    REASON_NOT_BLOCKED,
    REASON_ASK_RULE,
    REASON_DENY_RULE,
    REASON_NOT_LISTED,
    REASON_PORT_NOT_LISTED,
    REASON_ADDRESS_NOT_LISTED,
    REASON_NO_NAME,
    REASON_ABOVE_CEILING,
    REASON_PRIVATE_ADDRESS,  /* listing the name under `private` opens it */
    REASON_RESERVED_ADDRESS, /* only a range under `private` opens it */
    REASON_DENIED_ADDRESS,
    /* The gate's. */
    REASON_ANSWERED_YES,
    REASON_ANSWERED_NO,
    REASON_UNANSWERED,
    REASON_OWN_LISTENER,
    REASON_NAME_MISMATCH,
    REASON_WRONG_PROTOCOL,
    REASON_MALFORMED,
    REASON_TOO_LARGE,
    REASON_TOO_SLOW,
    REASON_TOO_MANY,
    REASON_CLIENT_NOT_ADMITTED,
    REASON_UNKNOWN_PLACEHOLDER,
    /* Failures, which the log calls errors. */
    REASON_NO_SUCH_NAME,
    REASON_RESOLVER_FAILED,
    REASON_CONNECT_FAILED,
    REASON_BAD_RESPONSE,
    REASON_UPSTREAM_FAILED,
    REASON_UPSTREAM_LOGIN,
    REASON_OUT_OF_RESOURCES,
    REASON_COUNT,
};

/* A fixed word for logs and JSON, such as "not-listed". */
const char *reason_word(enum reason reason);
MUST_USE bool reason_parse(enum reason *reason, struct reader word);
/* For people, such as "no rule allows it". */
const char *reason_phrase(enum reason reason);
bool reason_is_failure(enum reason reason);

/* Appends the `snigate allow` line that lifts this refusal and returns true, or else appends a sentence of advice.
 * `address` is what the target resolved to; it may be NULL. A port of 0 means the default ports. */
bool reason_advice(struct buffer *out, enum reason reason, const struct target *target, const struct address *address);
