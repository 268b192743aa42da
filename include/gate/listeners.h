/* The sockets on which clients arrive. */
#pragma once

#include "base/address.h"
#include "base/error.h"

#include <ev.h>

#define LISTENERS_MAX 16

struct gate;

enum listener_kind {
    LISTENER_MAIN,        /* the first byte tells what the client speaks */
    LISTENER_PROXY,       /* proxy requests only */
    LISTENER_TRANSPARENT, /* the address that the client dialled tells */
    LISTENER_DNS_UDP,
};

struct listener {
    ev_io watcher;
    struct gate *gate;
    enum listener_kind kind;
};

struct listeners {
    struct listener all[LISTENERS_MAX];
    size_t count;
    struct endpoint main, proxy; /* a port of 0 means none, and no address every address */
    ev_timer resume_timer;
};

MUST_USE enum exit_status listeners_open(struct gate *gate, struct error *error);
void listeners_close(struct gate *gate);
/* Whether dialling this would reach the gate itself. */
bool listeners_include(const struct gate *gate, const struct endpoint *endpoint);
/* ADDRESS:PORT, or *:PORT. */
struct address_text listeners_format(const struct endpoint *endpoint);

/* Starts to accept, and to answer DNS. */
void listeners_start(struct gate *gate);
