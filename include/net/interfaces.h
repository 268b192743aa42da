/* This host's addresses and container bridges, kept up to date as the network changes. */
#pragma once

#include "base/address.h"

#include <ev.h>

struct interface_address {
    struct address address;
    unsigned bridge; /* the interface's index if it is a container bridge, or else 0 */
};

struct interfaces {
    struct interface_address *addresses;
    size_t count;
    bool stale; /* the last reading failed */
    ev_io monitor;
    struct ev_loop *loop;
    void (*changed)(struct interfaces *interfaces);
};

/* Sets errno on failure. Either way, interfaces_stop follows. */
MUST_USE bool interfaces_start(struct interfaces *interfaces, struct ev_loop *loop,
                               void (*changed)(struct interfaces *interfaces));
void interfaces_stop(struct interfaces *interfaces);
/* Reads them again if the kernel has announced a change, or the last reading failed. */
void interfaces_refresh(struct interfaces *interfaces);

bool interfaces_own(const struct interfaces *interfaces, const struct address *address);
bool interfaces_is_bridge(const struct interfaces *interfaces, unsigned index);
bool interfaces_is_bridge_address(const struct interfaces *interfaces, const struct address *address);

/* The platform's part. */

/* Whether containers reach this host over bridges. Elsewhere they come through loopback. */
extern const bool interfaces_have_bridges;
/* A socket that becomes readable when an address comes or goes, or -1. */
MUST_USE int interfaces_open_monitor(void);
/* Like if_nametoindex, which would open a Unix socket, and the confined gate cannot. */
unsigned interfaces_index(int monitor, const char *name);
/* The interface on which an accepted connection arrived, or 0. Its listener must have asked for packet info. */
unsigned interfaces_arrival(int fd, int family);
