/* What `allow` and `deny` share. */
#pragma once

#include "cli/command.h"
#include "state/grant.h"

#define GRANT_OPTIONS_HELP                                                                                             \
    "  --session            only until the gate stops\n"                                                               \
    "  --user               in your own file, for every project; the default is the project's file\n"

struct granting {
    bool session, user;
    struct grant *grants;
    size_t count;
};

/* Borrows the words. */
void granting_add(struct granting *granting, enum grant_kind kind, char *const *words, size_t count);
/* Makes the edit, tells the user, frees the grants and returns the exit status. */
int granting_finish(struct granting *granting, const struct command *command);
