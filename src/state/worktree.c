/* A new git worktree inherits an identical approval. The files read here are those of gitrepository-layout(5). */
#include "state/snapshot.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

/* Reads the path that the file `folder/name` holds after `prefix`, and resolves it from that folder. */
static bool follow_pointer(char real[PATH_MAX], const char *folder, const char *name, const char *prefix)
{
    char *file = must_format("%s/%s", folder, name);
    struct buffer text = {0};
    struct error ignored;
    bool found = file_read(file, PATH_MAX, &text, &ignored) == FILE_OK;
    struct reader path = reader_trimmed(buffer_reader(&text));

    found = found && reader_accept(&path, prefix);
    if (found) {
        char *whole = must_format("%s/%.*s", reader_peek(&path) == '/' ? "" : folder, READER_PRINTF(path));

        found = realpath(whole, real) != NULL;
        free(whole);
    }
    buffer_free(&text);
    free(file);
    return found;
}

/* A workload can point its .git at any repository, so that repository must point back, from outside its reach. */
static bool linked_repository(char repository[PATH_MAX], const char *root)
{
    char private_folder[PATH_MAX], back[PATH_MAX];
    char *mark = must_format("%s/.git", root);
    bool linked = follow_pointer(private_folder, root, ".git", "gitdir: ") && !path_is_within(private_folder, root) &&
                  follow_pointer(back, private_folder, "gitdir", "") && strcmp(back, mark) == 0 &&
                  follow_pointer(repository, private_folder, "commondir", "") &&
                  path_is_within(private_folder, repository);

    free(mark);
    return linked;
}

static bool is_worktree_of(const char *root, const char *repository)
{
    char *own = must_format("%s/.git", root);
    char other[PATH_MAX];
    bool is = strcmp(own, repository) == 0 || (linked_repository(other, root) && strcmp(other, repository) == 0);

    free(own);
    return is;
}

bool snapshot_from_worktrees(struct snapshot *approval, const struct project *project, struct snapshot *disk)
{
    char repository[PATH_MAX];
    struct project *others;
    struct error ignored;
    bool identical = false;
    size_t count;

    *approval = (struct snapshot){0};
    if (!linked_repository(repository, project->root) || !project_list(&others, &count, &ignored))
        return false;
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
    return identical;
}
