/* A policy drafted from a log. The workload wrote much of that log, so the draft allows no more than was used:
 * it makes up no wildcard, and what is doubtful is left in comments. */
#pragma once

#include "policy/preset.h"
#include "state/logtally.h"

/* Why a target is, or is not, in the draft. Of several for one target, the first counts. */
enum standing {
    STANDING_BARRED, /* the policy or the user has said no, or wants to be asked */
    STANDING_NOT_PUBLIC,
    STANDING_UNRESOLVED,
    STANDING_USED,
    STANDING_FAILED,
    STANDING_LOOKED_UP,
    STANDING_IN_PRESET,
    STANDING_NONE,
};

struct draft_entry {
    struct target target; /* port 443 stands for 80 too; 0 for a lookup */
    enum standing standing;
    uint64_t passed, refused;
    bool allowed; /* by a rule, at least once */
    bool shared;
};

struct draft_preset {
    const struct preset *preset;
    size_t rules, rules_used;
    bool shared;
};

struct draft {
    struct draft_entry *entries;
    size_t entry_count;
    struct draft_preset *presets;
    size_t preset_count;
};

struct policy;

/* The tally is sorted. `policy`, the present one, may be NULL. */
void draft_make(struct draft *draft, const struct tally *tally, const struct policy *policy);
void draft_free(struct draft *draft);
