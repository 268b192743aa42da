/* Joins the sources of settings, and keeps the workload's user from being one of them. */
#pragma once

#include "base/file.h"
#include "setup/settings.h"

#define GATE_DEFAULT_PORT 19287

struct plan {
    struct settings settings; /* becomes the next memo */
    struct target gate;       /* with no host if it is to be found */
    char project[SETUP_VALUE_MAX + 1];
    bool named; /* some source spoke of a gate */
};

/* Whether root's rights were lent to the caller, by sudo or the set-user-ID bit. Call it before changing ids. */
bool caller_is_delegate(void);
/* Fails if a delegate's arguments would change what root or an earlier run settled. `memo` is NULL on a first run. */
MUST_USE bool plan_admits(const struct settings *arguments, const struct settings *memo, struct error *error);
MUST_USE enum file_status plan_read_config(struct settings *settings, struct error *error);
MUST_USE bool plan_make(struct plan *plan, const struct settings *arguments, const struct settings *memo, bool delegate,
                        struct error *error);
