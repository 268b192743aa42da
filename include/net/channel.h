/* A c-ares channel, driven by a libev loop. It never tries a search domain: that would send another name. */
#pragma once

#include "base/address.h"
#include "base/list.h"

#include <ares.h>
#include <ev.h>

struct channel {
    ares_channel ares; /* NULL when closed */
    struct ev_loop *loop;
    struct list sockets;
    ev_timer timer;
};

enum channel_source {
    CHANNEL_HOSTS_FILE, /* answers at once */
    CHANNEL_DNS,
};

/* With no servers, the system's are used. */
MUST_USE bool channel_open(struct channel *channel, struct ev_loop *loop, enum channel_source source,
                           const struct endpoint *servers, size_t server_count);
/* Pending queries end with ARES_EDESTRUCTION. */
void channel_close(struct channel *channel);
/* Call after submitting a query, so that it can time out. */
void channel_set_timer(struct channel *channel);
