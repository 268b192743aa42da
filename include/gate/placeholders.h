/* Addresses from 198.18/15 that stand for names. Each follows from its name's hash, and is kept on disk. */
#pragma once

#include "base/list.h"
#include "base/target.h"

/* Of each kind. Past that, the least recently used goes. */
#define PLACEHOLDERS_MAX ((size_t)8192)

/* Refused names are counted apart, so that a flood of them displaces no name that is in use. */
enum placeholder_kind {
    PLACEHOLDER_REFUSED,
    PLACEHOLDER_USABLE,
};

struct placeholders {
    struct placeholder **slots;
    struct list by_use[2];
    size_t counts[2];
    int fd;
    size_t lines_stored;
};

/* With no path, or one that cannot be opened, they last as long as the gate. */
MUST_USE bool placeholders_open(struct placeholders *placeholders, const char *path);
void placeholders_close(struct placeholders *placeholders);
MUST_USE bool placeholders_assign(struct placeholders *placeholders, const struct hostname *name,
                                  enum placeholder_kind kind, struct address *address);
/* Turns a placeholder into its name, and leaves any other target alone. Fails for one that stands for nothing. */
MUST_USE bool placeholders_translate(const struct placeholders *placeholders, struct target *target);
