/* Finds the gate, from behind rules that are already closed. */
#pragma once

#include "setup/client.h"
#include "setup/links.h"
#include "setup/lookup.h"
#include "setup/nft.h"
#include "setup/plan.h"

enum discovery_outcome {
    DISCOVERY_FOUND,
    DISCOVERY_AWAITED, /* nothing listens there yet: point the rules at it, for when the gate returns */
    DISCOVERY_FAILED,  /* nowhere to look, or the wrong listener: point the rules nowhere */
};

struct discovery {
    enum discovery_outcome outcome;
    struct endpoint gate;
    struct gate_identity identity;
    bool met_stranger;
    int sockets[2 * ADDRESSES_MAX]; /* each has a hole in the rules, which its port guards */
    size_t socket_count;
};

/* The error is set unless the gate was found. */
void discover_gate(struct discovery *discovery, struct nft *nft, const struct plan *plan, const struct links *links,
                   bool first_run, struct error *error);
/* Call it once the rules have been replaced. */
void discovery_close(struct discovery *discovery);
