/* What the relays of one loop share: a buffer to copy through, and pipes to splice through. */
#pragma once

#include "base/splice.h"

#include <ev.h>

/* Half of a user's default allowance of pipe memory. Relays copy while all are lent. */
#define RELAY_PIPES_MAX 32
#define RELAY_COPY_BYTES (64 * KIB)

struct relay_pool {
    struct ev_loop *loop;
    bool may_splice, pipes_refused;
    size_t open_pipes, idle_count;
    struct splice_pipe idle[RELAY_PIPES_MAX];
    uint8_t scratch[RELAY_COPY_BYTES];
};

/* With SNIGATE_RELAY=copy in the environment, it lends no pipes. */
MUST_USE struct relay_pool *relay_pool_new(struct ev_loop *loop);
/* Gives idle pipes back to the kernel. */
void relay_pool_trim(struct relay_pool *pool);
void relay_pool_free(struct relay_pool *pool);

MUST_USE bool relay_pool_borrow(struct relay_pool *pool, struct splice_pipe *pipe);
/* Takes back an empty pipe. */
void relay_pool_return(struct relay_pool *pool, struct splice_pipe pipe);
/* Takes back a pipe that may hold bytes. */
void relay_pool_discard(struct relay_pool *pool, struct splice_pipe pipe);
