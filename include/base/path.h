/* Paths as the kernel would follow them, whether or not they exist yet. Exits when memory runs out. */
#pragma once

#include "base/buffer.h"

/* The absolute path without `.`, `..` or links, dangling ones included; a relative one starts at `base`. Links below
 * the folder `distrusted`, which may be NULL, are left in place. The caller frees the result, which is NULL for a loop
 * of links or a path too long to follow. */
MUST_USE char *path_resolve(const char *base, const char *path, const char *distrusted);
/* The same, but a link at the very end stands for itself, as it does for unlink(2). */
MUST_USE char *path_resolve_entry(const char *base, const char *path);
/* With $HOME in place of a leading ~. The caller frees the result. */
MUST_USE char *path_expand_home(const char *path);
/* What follows the last slash. */
const char *path_last_name(const char *path);
/* Where SECRETS opens the folder secrets, spells a path that holds no link as the disk does. */
void path_use_stored_case(struct buffer *path);
