/* Changes to a project's files, gathered so that they can be shown before any is made. */
#pragma once

#include "base/terminal.h"
#include "base/tree.h"
#include "state/project.h"

struct change {
    struct change *next;
    char *path; /* below the root */
    struct buffer before, after;
    bool existed, exists;
    mode_t mode_before, mode;
    bool is_vendored; /* shown by its name alone */
    bool is_policy;   /* making the change approves it */
};

struct changes {
    const struct project *project;
    struct change *first;
};

/* The change to a file, which at first changes nothing. NULL if the file is unreadable, too large or a link. */
MUST_USE struct change *changes_open(struct changes *changes, const char *path, size_t limit, struct error *error);
void change_write(struct change *change, struct reader bytes);
void change_remove(struct change *change);

/* The first that changes anything, or NULL. */
const struct change *changes_first(const struct changes *changes);
void changes_format(struct buffer *out, const struct changes *changes, const struct palette *palette);
/* Writes nothing if some file is no longer as it was read. */
MUST_USE bool changes_apply(const struct changes *changes, struct error *error);
void changes_free(struct changes *changes);
