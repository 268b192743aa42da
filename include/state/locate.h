/* Where a path leads, decided without trusting anything that a workload can change. */
#pragma once

#include "state/project.h"

#include <limits.h>

struct location {
    enum {
        LOCATION_OUTSIDE,
        LOCATION_INSIDE,
        LOCATION_ELSEWHERE, /* inside another recorded project */
    } place;
    struct project other; /* that one */
    char path[PATH_MAX];  /* in a project: from its root, by the text alone. Outside: absolute, with links resolved. */
};

/* Follows an absolute path, and links on the way, only until it enters `root`, which may be empty, or a recorded
 * project. From there on the disk is not looked at, so no link that a workload plants can make its file seem to be
 * someone else's. A project in the home folder, which holds the user's own files, is no other project's concern. */
MUST_USE bool locate(struct location *location, const char *root, const char *path, struct error *error);

/* Reads a file below the root as it stands on disk. Links are followed, but not out of the root. */
MUST_USE enum file_status inside_read(const char *root, const char *path, size_t limit, struct buffer *out,
                                      struct error *error);
/* Replaces it atomically, likewise, and keeps its permissions. No bytes remove it. */
MUST_USE bool inside_write(const char *root, const char *path, struct reader bytes, struct error *error);
