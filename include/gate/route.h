/* The one path from an allowed target to a connected socket: resolve, vet, dial, and perhaps the upstream proxy. */
#pragma once

#include "gate/log.h"
#include "net/resolver.h"

struct route {
    /* The caller sets these. */
    struct gate *gate;
    struct attempt *attempt; /* the route fills in its address */
    bool carries_http;       /* an upstream proxy then takes the requests themselves, with no tunnel */
    bool may_use_spare;
    /* One of these ends the route, perhaps inside route_start. `connected` owns the socket. */
    void (*connected)(struct route *route, int fd);
    void (*failed)(struct route *route, const struct verdict *verdict, const char *detail);

    /* The outcome. */
    bool is_upstream, is_spare;

    struct lookup lookup;
    struct dial dial;
    struct upstream_tunnel *tunnel;
};

void route_start(struct route *route);
bool route_is_under_way(const struct route *route);
void route_cancel(struct route *route);

/* Whether an allowed target may be dialled at this address. */
MUST_USE struct verdict route_vet(const struct gate *gate, const struct target *target, const struct address *address);
bool route_goes_upstream(const struct gate *gate, const struct target *target);
