/* What a sandboxed command may do with each part of the file tree. The plan is a list of places, and a path has the
 * access of the nearest place at or above it. Making a plan changes nothing on disk, and exits if memory runs out. */
#pragma once

#include "policy/clash.h"
#include "state/project.h"

#define ACCESS_RULE_PATHS_MAX 1024
#define ACCESS_ALL ((unsigned)CLASH_READ | CLASH_CHANGE)

enum place_kind {
    PLACE_HOST,
    PLACE_DEVICE, /* the host's, whatever the rules say */
    /* These are made afresh for the command. */
    PLACE_SCRATCH,
    PLACE_DEVICES,
    PLACE_TERMINALS,
    PLACE_PROCESSES,
};

/* What to do about a place that does not exist. */
enum absence {
    ABSENT_IGNORE,
    ABSENT_SET_ASIDE, /* rename whatever has appeared by the end, where its readers would trip over a stand-in */
    ABSENT_HOLD,      /* put a stand-in there while the command runs */
    ABSENT_SEED,      /* create a file for good, likewise */
    ABSENT_FORBID,    /* remove whatever appears */
};

/* Each kind of access is a set of enum clash_operation. */
struct place {
    char *path;
    enum place_kind kind;
    unsigned usual;    /* what is allowed here and below when no rule speaks */
    unsigned basic;    /* the same, even under (default deny) */
    unsigned withheld; /* what no rule can allow, here or below */
    bool shown;        /* the host's file shows through a folder that is made afresh */
    bool connects;     /* a socket of the host's that the command may use */
    enum absence absence;
    const char *seed;
    const struct clash_rule *rule; /* one that names the place, if any does */

    /* Known once the plan is settled. */
    mode_t type; /* S_IFDIR and the like; 0 when absent */
    unsigned access;
    size_t parent; /* the root is its own */
};

/* A zeroed plan is empty. A settled one starts with the root, and each place comes after those above it. */
struct access_plan {
    struct place *places;
    size_t count;
    struct string_list links; /* on the way to what is withheld */
};

/* A relative path starts at the working folder. Links are followed. */
void access_add(struct access_plan *plan, const char *path, struct place place);
void access_add_below(struct access_plan *plan, const char *folder, const char *name, struct place place);

/* Keeps what the links in a protected folder lead to, as a git hook's often does to a script in the project. */
void access_add_link_targets(struct access_plan *plan, const char *folder, const char *name);

/* The project, the usual caches and agents' folders, and what must stay as it is inside them. */
void access_add_defaults(struct access_plan *plan, const struct project *project);
/* Creates the cache and state folders of installed tools, which those could not do from inside. */
void access_make_tool_folders(const char *program);
/* What lets git work in `root`, and keeps from the command what the user's own git would run. */
void access_add_git(struct access_plan *plan, const char *root);
/* Adds each value that a file in git's format gives to SECTION.KEY, in any subsection. */
void git_config_values(struct reader text, const char *section, const char *key, struct string_list *values);

/* Works out each place's access, which every one of `rules` must allow. The plan borrows from them. */
MUST_USE bool access_settle(struct access_plan *plan, struct clash *const *rules, size_t count,
                            struct string_list *notices, struct error *error);
const struct place *access_place_of(const struct access_plan *plan, const char *path);
/* A mount protects one file, and not the next of that name: when the user saves this one anew, the command could write
 * to the draft beside it. So a policy file that needs no approval must lie in a folder that the command cannot write.
 */
MUST_USE bool access_check_policy_file(const struct access_plan *plan, const char *path, struct error *error);
/* The folders and links that the command could move aside to get around a narrower place. */
void access_pins(const struct access_plan *plan, struct string_list *pins);
void access_free(struct access_plan *plan);

/* Whether the place needs protecting while the command runs. */
static inline bool place_is_claimed(const struct place *place)
{
    return place->type || place->absence > ABSENT_SET_ASIDE;
}

static inline bool place_is_fresh(const struct place *place)
{
    return place->kind >= PLACE_SCRATCH;
}
