/* All that `snigate init` would change in a project. */
#pragma once

#include "container/devcontainer.h"

#define STARTER_POLICY ".snigate.yaml"

struct plan {
    /* What the user asked for. */
    enum method method; /* METHOD_NONE leaves the choice to us */
    const char *image;  /* for a project that has no dev container; or NULL */
    bool without_note;

    struct changes changes;
    struct string_list notices;
};

MUST_USE bool plan_set_up(struct plan *plan, struct error *error);
MUST_USE bool plan_undo(struct plan *plan, struct error *error);
void plan_free(struct plan *plan);

/* The parts of the two above: the dev containers, the first policy, and the note for the agent. */
MUST_USE bool plan_containers(struct plan *plan, struct error *error);
MUST_USE bool plan_add_policy(struct plan *plan, struct error *error);
MUST_USE bool plan_remove_policy(struct plan *plan, struct error *error);
MUST_USE bool plan_edit_notes(struct plan *plan, bool wanted, struct error *error);
