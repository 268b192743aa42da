/* Connects to the first of several addresses that answers, racing them as RFC 8305 says. */
#pragma once

#include "base/address.h"

#include <ev.h>

#define DIAL_ADDRESSES_MAX 16
#define DIAL_SECONDS_MAX 15.0

struct dial {
    /* The caller sets these. */
    struct address addresses[DIAL_ADDRESSES_MAX]; /* best first */
    size_t count;
    uint16_t port;
    /* Runs from the loop, never inside dial_start. It owns `fd`, which is -1 if every address failed. */
    void (*done)(struct dial *dial, int fd);

    /* The outcome. */
    struct address reached; /* or else the last that failed */
    int cause;              /* a value of errno */
    double seconds;         /* how long the winner took; 0 if it was connected at once */

    struct ev_loop *loop; /* NULL when idle */
    ev_timer timer;
    size_t started, pending;
    double began;
    struct dial_attempt {
        ev_io watcher;
        double began;
    } attempts[DIAL_ADDRESSES_MAX];
};

void dial_start(struct dial *dial, struct ev_loop *loop);
/* Enters an address in a race that is under way, unless it is there already. */
void dial_add(struct dial *dial, const struct address *address);
/* Does nothing to a dial that is zeroed or done. */
void dial_cancel(struct dial *dial);
