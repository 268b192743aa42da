#include "base/worktree.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/path.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

char *worktree_pointer(const char *folder, const char *name, const char *prefix)
{
    char *file = must_format("%s/%s", folder, name), *target = NULL;
    struct buffer content = {0};
    struct error ignored;

    if (file_read(file, PATH_MAX, &content, &ignored) == FILE_OK) {
        struct reader line = reader_trimmed(buffer_reader(&content));
        char *path = !reader_done(&line) && reader_accept(&line, prefix) ? must_copy(line) : NULL;

        target = path ? path_resolve(folder, path, NULL) : NULL;
        free(path);
    }
    buffer_free(&content);
    free(file);
    return target;
}

char *worktree_repository(const char *folder)
{
    char *own = worktree_pointer(folder, ".git", "gitdir: ");
    char *back = own ? worktree_pointer(own, "gitdir", "") : NULL;
    char *common = back ? worktree_pointer(own, "commondir", "") : NULL;
    char *expected_back = must_format("%s/.git", folder);
    char *expected_own = common ? must_format("%s/worktrees/%s", common, path_last_name(own)) : NULL;

    if (common && (strcmp(back, expected_back) != 0 || strcmp(own, expected_own) != 0 || path_is_within(own, folder))) {
        free(common);
        common = NULL;
    }
    free(expected_own);
    free(expected_back);
    free(back);
    free(own);
    return common;
}
