/* How a project's gate was asked to run: its flags, and the variables that shape its policy. It is stored, so that
 * `restart`, `status`, `trust` and the login service see the policy that the gate sees. */
#pragma once

#include "policy/load.h"
#include "state/project.h"

/* A zeroed one is empty. */
struct launch {
    struct policy_flags flags;
    const char *listen, *proxy_listen, *log;
    struct string_list variables; /* NAME=value */
    struct string_list owned;     /* what the pointers above may point into */
};

/* Takes the variables from the environment, and makes every path absolute, since the gate outlives its folder. */
MUST_USE bool launch_capture(struct launch *launch, struct error *error);
/* Puts the launch's variables in place of this process's own. */
void launch_apply_variables(const struct launch *launch);
/* Fills in from `earlier` the flags, if the launch has none; and the variables, if it has none of clearance's. */
void launch_inherit(struct launch *launch, const struct launch *earlier);

bool launch_has_flags(const struct launch *launch);
bool launch_has_clearance_variables(const struct launch *launch);
/* Appends the flags as words of a shell line, each after a space. */
void launch_format_flags(struct buffer *out, const struct launch *launch);
bool launch_same_flags(const struct launch *a, const struct launch *b);
bool launch_same_variables(const struct launch *a, const struct launch *b);

MUST_USE bool launch_save(const struct launch *launch, const struct project *project, struct error *error);
MUST_USE enum file_status launch_load(struct launch *launch, const struct project *project, struct error *error);
void launch_free(struct launch *launch);
