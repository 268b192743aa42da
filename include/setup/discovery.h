/* Finds the gate, from behind rules that are already closed. */
#pragma once

#include "setup/client.h"
#include "setup/links.h"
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
};

/* The error is set unless the gate was found. */
void discover_gate(struct discovery *discovery, struct nft *nft, const struct plan *plan, const struct links *links,
                   bool first_run, struct error *error);
