/* Adds rules to a layer's file, approves that edit and no other, and has the running gates apply it.
 * This is `snigate allow` and `snigate deny`, for any command to call. It prints nothing. */
#pragma once

#include "base/memory.h"
#include "policy/policy.h"
#include "state/approval.h"

enum grant_kind {
    GRANT_ALLOW,
    GRANT_DENY,
    GRANT_PRIVATE,
    GRANT_PRESET,
};

struct grant {
    enum grant_kind kind;
    const char *text; /* a rule, a Clash matcher or a preset's name */
};

struct grant_outcome {
    char path[PATH_MAX];          /* the layer's file */
    struct string_list added;     /* each as "KEY: ITEM" */
    struct string_list unneeded;  /* what was there already */
    struct string_list obstacles; /* sentences on why a rule does not have its effect */
    struct string_list remarks;   /* likewise, where one more `snigate allow` would mend it */
    bool waits;                   /* another change to the file still waits for approval */
    bool applied;                 /* a gate is running, and now has the rules */
    bool for_hooks;               /* they were matchers, which concern no gate */
    size_t cut;                   /* the streams that it ended for them */
};

/* `layer` is the user's, the session's or the project's, for which the running gate's --config stands in, or outside
 * any project the user's file. The result is EXIT_USAGE for a bad rule or policy, and
 * EXIT_REFUSED if the file could not be written or a gate failed to reload. The caller frees the outcome either way. */
MUST_USE enum exit_status grant_add(const struct project *project, enum layer layer, const struct grant *grants,
                                    size_t count, struct grant_outcome *outcome, struct error *error);
void grant_outcome_free(struct grant_outcome *outcome);

/* The parts of grant_add, which holds the project's start lock around them. */
bool grant_is_matcher(const struct grant *grant);
MUST_USE enum exit_status grant_add_matchers(const struct project *project, enum layer layer,
                                             const struct grant *grants, size_t count, struct grant_outcome *outcome,
                                             struct error *error);
/* Edits the outcome's file. */
MUST_USE bool grant_edit(const struct project *project, enum layer layer, approval_editor *editor, void *context,
                         struct grant_outcome *outcome, struct error *error);
