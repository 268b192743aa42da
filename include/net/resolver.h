/* Turns names into addresses, through the hosts file, c-ares and a cache. It asks for whatever it is given:
 * the caller has judged the name. */
#pragma once

#include "base/hostname.h"
#include "base/list.h"
#include "net/dial.h"
#include "policy/policy.h"

#define RESOLVER_CACHE_MAX 4096

struct resolver;

struct resolution {
    enum resolution_status {
        RESOLVED,
        RESOLVED_NO_ADDRESS, /* the name exists, perhaps for other records */
        RESOLVED_NO_NAME,
        RESOLVER_FAILED,
    } status;
    bool partial; /* the other family's answer is still to come */
    size_t count;
    struct address addresses[DIAL_ADDRESSES_MAX];
    double expires; /* by clock_seconds */
};

/* A place in the queue for an answer. Its callbacks run from the loop, and borrow what they are given. */
struct lookup {
    struct list link;  /* zeroed, or in a list while it waits */
    const void *asker; /* any one asker has only a share of what may be in flight */
    void (*resolved)(struct lookup *lookup, const struct resolution *resolution);
    /* The resolver's whole reply, which is empty if there was none. */
    void (*replied)(struct lookup *lookup, struct reader reply);
};

MUST_USE struct resolver *resolver_new(struct ev_loop *loop);
/* Every lookup must be cancelled first. */
void resolver_free(struct resolver *resolver);
/* Takes up these settings and the system's, and stops trusting the cache. */
void resolver_reset(struct resolver *resolver, const struct settings *settings);
/* Whether it may not read resolv.conf, and should be given fresh copies, as descriptors that it then owns. */
bool resolver_wants_copy(const struct resolver *resolver);
void resolver_take_copy(struct resolver *resolver, int fd);

/* Returns the answer if it is at hand, valid until the next call. Otherwise NULL, and `resolved` follows. */
MUST_USE const struct resolution *resolver_find(struct resolver *resolver, const struct hostname *name,
                                                struct lookup *lookup);
/* For a lookup that was just given a partial answer: `resolved` follows again, with the whole. */
void resolver_await_rest(struct resolver *resolver, const struct hostname *name, struct lookup *lookup);
/* Asks for records of another type, with no cache. If it returns true, `replied` follows. */
MUST_USE bool resolver_query(struct resolver *resolver, const struct hostname *name, uint16_t type,
                             struct lookup *lookup);
bool lookup_is_waiting(const struct lookup *lookup);
void lookup_cancel(struct lookup *lookup);

/* Puts an address that answered first in line. */
void resolver_prefer(struct resolver *resolver, const struct hostname *name, const struct address *address);
/* The name that was most recently found to have this address, or NULL. */
const struct hostname *resolver_name_of(const struct resolver *resolver, const struct address *address);
