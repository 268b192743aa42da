/* A c-ares channel, driven by a libev loop. It never tries a search domain: that would send another name. */
#pragma once

#include "policy/policy.h"

#include <ares.h>
#include <ev.h>

struct channel {
    ares_channel ares; /* NULL when closed */
    struct ev_loop *loop;
    ev_io sockets[2 * SETTINGS_LIST_MAX]; /* UDP and TCP for each server; those in use are active */
    ev_timer timer;
};

struct channel_source {
    bool hosts_file; /* which answers at once; or else DNS */
    const char *resolv_conf;
    const struct endpoint *servers; /* with none, those in resolv_conf */
    size_t server_count;
};

MUST_USE bool channel_open(struct channel *channel, struct ev_loop *loop, const struct channel_source *source);
/* Pending queries end with ARES_EDESTRUCTION. */
void channel_close(struct channel *channel);
/* Call after submitting a query, so that it can time out. */
void channel_set_timer(struct channel *channel);
