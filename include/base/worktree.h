/* How a git worktree and its repository name each other (gitrepository-layout(5)). The caller frees each result. */
#pragma once

#include "base/common.h"

/* Where a one-line file such as `.git` points, after `prefix`; or NULL. */
MUST_USE char *worktree_pointer(const char *folder, const char *name, const char *prefix);
/* The repository behind the worktree at `folder`, or NULL. A workload can write the worktree's .git file, so the
 * repository must lie outside the worktree and name it in turn. */
MUST_USE char *worktree_repository(const char *folder);
