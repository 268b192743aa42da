/* The network namespace's interfaces and routes. */
#pragma once

#include "base/address.h"

#include <net/if.h>

#define LINKS_MAX 64
#define LOOPBACK_INDEX 1

/* The addresses that are not loopback's or link-local, each with its interface. */
struct links {
    struct {
        struct address address;
        char name[IF_NAMESIZE];
    } items[LINKS_MAX];
    size_t count;
};

struct route {
    uint32_t interface;     /* 0 if there is no route */
    struct address gateway; /* none if on-link */
};

void links_read(struct links *links);
bool links_own(const struct links *links, const struct address *address);
struct route route_to(const struct address *address);
/* Lets packets that began with a loopback source leave by this interface, once masqueraded. */
MUST_USE bool link_route_loopback(uint32_t interface);
/* Whether this is the machine's first network namespace, as it is under `--network host`. */
bool links_are_the_hosts(void);
