/* The locks on snigate's state. Whoever can read a file can lock it, so they lie in a folder of their own, which
 * `snigate run` hides: a workload that held one could put off a `deny` or a `stop`. */
#pragma once

#include "state/project.h"

enum lock {
    LOCK_GATE,     /* held by the project's gate while it runs */
    LOCK_START,    /* held while a command starts or stops that gate, or adds rules */
    LOCK_APPROVAL, /* held while the project's approval changes */
    LOCK_RECORDS,  /* for all projects: held while a record is written, so that no two take one port */
    LOCK_EDITS,    /* for all projects, since each may edit the user's file */
};

struct project_path lock_folder(const struct project *project);
/* Both need the project's folders made. They return a descriptor, or -1. */
MUST_USE int lock_open(const struct project *project, enum lock lock, struct error *error);
/* Waits for the lock, which lasts until the descriptor is closed. */
MUST_USE int lock_take(const struct project *project, enum lock lock, struct error *error);
