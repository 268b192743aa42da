/* The helper's commands. Each returns an exit status. */
#pragma once

#include "setup/nft.h"
#include "setup/service.h"
#include "setup/settings.h"

struct invocation {
    struct settings settings;
    const struct error *bad_value; /* among the arguments, or NULL */
    bool delegate, json, wait;
};

enum apply_outcome {
    APPLY_GATED,
    APPLY_SKIPPED,
    APPLY_AWAITING, /* closed until the gate returns */
    APPLY_CLOSED,   /* closed until the next run */
    APPLY_INVALID,  /* bad settings; closed, or as an earlier run left it */
    APPLY_FAILED,   /* the rules could not be changed */
};

/* `report` says what happened, whatever the outcome. `nft` starts zeroed, and the caller closes it. */
MUST_USE enum apply_outcome apply(const struct invocation *invocation, struct nft *nft, struct services *services,
                                  struct error *report);

int command_apply(const struct invocation *invocation);
int command_hold(const struct invocation *invocation);
int command_health(const struct invocation *invocation);
int command_check_config(const struct invocation *invocation);
int command_verify(const struct invocation *invocation);
