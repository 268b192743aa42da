/* A new git worktree inherits an identical approval. */
#include "state/snapshot.h"

#include "base/memory.h"
#include "base/worktree.h"

#include <stdlib.h>
#include <string.h>

static bool is_worktree_of(const char *root, const char *repository)
{
    char *own = must_format("%s/.git", root);
    char *other = worktree_repository(root);
    bool is = strcmp(own, repository) == 0 || (other && strcmp(other, repository) == 0);

    free(other);
    free(own);
    return is;
}

bool snapshot_from_worktrees(struct snapshot *approval, const struct project *project, struct snapshot *disk)
{
    char *repository = worktree_repository(project->root);
    struct project *others = NULL;
    struct error ignored;
    bool identical = false;
    size_t count;

    *approval = (struct snapshot){0};
    if (!repository || !project_list(&others, &count, &ignored))
        count = 0;
    for (size_t i = 0; i < count && !identical; i++) {
        struct snapshot theirs;

        if (!others[i].root[0] || !is_worktree_of(others[i].root, repository) ||
            !snapshot_open(&theirs, &others[i], &ignored))
            continue;
        identical = theirs.stored && snapshot_is_on_disk(&theirs, project->root, disk);
        if (identical || !approval->stored) {
            snapshot_free(approval);
            *approval = theirs;
        } else {
            snapshot_free(&theirs);
        }
    }
    free(others);
    free(repository);
    return identical;
}
