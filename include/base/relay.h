/* Carries bytes both ways between two non-blocking TCP sockets, with back-pressure and half-close.
 * An idle relay holds no buffer and no pipe: it borrows them from its pool only while bytes wait.
 * The process must ignore SIGPIPE, which splice cannot suppress. */
#pragma once

#include "base/buffer.h"

#include <ev.h>

enum relay_end {
    RELAY_CLIENT,
    RELAY_ORIGIN,
};

struct relay;
struct relay_backlog;

/* What the relays of one loop share. */
struct relay_pool;

struct relay_handler {
    /* Both directions ended, or `broken`: one side failed. The handler must call relay_close, and may free. */
    void (*finished)(struct relay *relay, bool broken);
    /* Optional. Sees what was read from an inspected end, or an empty reader when that end stops sending, and
     * passes on what it chooses with relay_send. Returns false if it closed the relay. */
    bool (*inspect)(struct relay *relay, enum relay_end from, struct reader bytes);
    /* Optional. The bytes from this end that had to wait are all passed on. Returns false if it closed the relay. */
    bool (*drained)(struct relay *relay, enum relay_end from);
};

/* One socket, and the direction that reads from it. */
struct relay_half {
    ev_io watcher;
    struct relay_backlog *backlog; /* read from this socket, and not yet taken by the other */
    uint64_t bytes;                /* passed on from this socket */
    uint64_t unseen;               /* how many more may pass without inspection */
    bool paused, ended, shut, bulk, failed;
};

struct relay {
    struct relay_half halves[2];
    struct relay_pool *pool;
    const struct relay_handler *handler;
};

#define RELAY_UNINSPECTED UINT64_MAX

/* With SNIGATE_RELAY=copy in the environment, its relays never splice. */
MUST_USE struct relay_pool *relay_pool_new(struct ev_loop *loop);
/* Gives idle pipes back to the kernel. */
void relay_pool_trim(struct relay_pool *pool);
void relay_pool_free(struct relay_pool *pool);

/* The relay owns both sockets from here on. */
void relay_start(struct relay *relay, struct relay_pool *pool, const struct relay_handler *handler, int client,
                 int origin);
/* Passes on bytes as if read from `from`, queueing what the other end cannot take yet.
 * A failure surfaces later, through `finished`. */
void relay_send(struct relay *relay, enum relay_end from, struct reader bytes);
/* Lets `count` bytes from this end pass unseen, and shows the handler those that follow. */
void relay_inspect_after(struct relay *relay, enum relay_end from, uint64_t count);
void relay_pause(struct relay *relay, enum relay_end from, bool paused);
/* Acts as if this end had stopped sending. */
void relay_end_input(struct relay *relay, enum relay_end from);
/* Whether bytes from this end still wait for the other to take them. */
bool relay_has_backlog(const struct relay *relay, enum relay_end from);
/* Finds a failed socket that the relay is not reading from, and so would not notice. */
bool relay_has_dead_end(const struct relay *relay);
/* Takes a socket back. The relay must be closed next. */
MUST_USE int relay_release(struct relay *relay, enum relay_end end);
/* Closes both sockets, with a reset if asked. */
void relay_close(struct relay *relay, bool reset);
