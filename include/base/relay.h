/* Carries bytes both ways between two non-blocking TCP sockets, with back-pressure and half-close.
 * An idle relay holds no buffer and no pipe: it borrows them from its pool only while bytes wait.
 * When one socket fails, what came from it is still delivered, and only then is the other reset.
 * The process must ignore SIGPIPE, which splice cannot suppress. */
#pragma once

#include "base/buffer.h"
#include "base/relay_pool.h"

enum relay_end {
    RELAY_CLIENT,
    RELAY_ORIGIN,
};

struct relay;
struct relay_backlog;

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
    bool paused, ended, shut, bulk;
    bool failed; /* the socket takes no more, but may still hold bytes to read */
    bool cut;    /* it failed before its peer stopped sending, so its end must not pass for a proper one */
};

struct relay {
    struct relay_half halves[2];
    struct relay_pool *pool;
    const struct relay_handler *handler;
};

#define RELAY_UNINSPECTED UINT64_MAX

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
/* Acts as if this end had been reset. The handler is shown nothing more. */
void relay_cut(struct relay *relay, enum relay_end end);
/* Whether bytes from this end still wait for the other to take them. */
bool relay_has_backlog(const struct relay *relay, enum relay_end from);
/* Looks for the failure of a socket that the relay has stopped reading from, and so would not notice. */
void relay_check_quiet_ends(struct relay *relay);
/* For an owner with no sweep of its own: probes both peers, and makes that check by `timer`, which the owner stops. */
void relay_check_by_timer(struct relay *relay, ev_timer *timer);
/* Takes a socket back. The relay must be closed next. */
MUST_USE int relay_release(struct relay *relay, enum relay_end end);
/* Closes both sockets, with a reset if asked. */
void relay_close(struct relay *relay, bool reset);
