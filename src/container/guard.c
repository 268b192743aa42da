/* Read-only mounts over the files that the host reads when it next makes the container. */
#include "container/workload.h"

#include "base/tree.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

const char *workload_repository(struct workload *workload)
{
    for (const char *folder = workload->root + 1; *folder;) {
        const char *mark = string_list_keep(&workload->strings, must_format("/%s/.git", folder));
        struct stat status;

        if (lstat(mark, &status) == 0)
            return folder;
        folder = string_list_keep(&workload->strings, path_folder(folder));
    }
    return workload->root + 1;
}

/* Whether a mount is at `target` already, or a read-only one lies between it and `bind`. */
static bool is_covered(const struct mounts *mounts, const struct mount *bind, const char *target)
{
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];
        bool is_between = path_is_within(target, mount->target) && path_is_within(mount->target, bind->target);

        if (strcmp(mount->target, target) == 0 || (is_between && mount->read_only))
            return true;
    }
    return false;
}

/* A mount point cannot be renamed, but the folders above one can. So each of those is mounted on itself. */
static void guard_through(struct workload *workload, const struct mount *bind, const char *path, struct mounts *guards)
{
    size_t start = strlen(bind->source), length = strlen(path);

    for (size_t end = start + 1; end <= length; end++) {
        if (end < length && path[end] != '/')
            continue;

        char *target = must_format("%s%.*s", bind->target, (int)(end - start), path + start);
        struct mount mount = {string_list_keep(&workload->strings, must_copy(reader_of(path, end))),
                              string_list_keep(&workload->strings, target), end == length};

        if (!is_covered(&workload->binds, bind, target) && !is_covered(guards, bind, target))
            mounts_add(guards, mount);
    }
}

static bool guard_file(struct workload *workload, const char *file, struct mounts *guards, struct error *error)
{
    const char *path = string_list_keep(&workload->strings, must_format("%s/%s", workload->root + 1, file));

    if (tree_kind(workload->root, file) == TREE_OTHER) {
        error_set(error, "%s is a link or lies behind one, so it cannot be made read-only for the container", file);
        return error_fix(error, "put a real file or folder in the link's place");
    }
    if (file[strcspn(file, ",\"$\r\n")] != '\0')
        return error_set(error, "%s cannot be named in a mount; rename it, with no comma, quote or dollar", file);
    for (size_t i = 0; i < workload->binds.count; i++) {
        const struct mount *bind = &workload->binds.items[i];

        if (bind->read_only || !path_is_within(path, bind->source))
            continue;
        if (strcmp(path, bind->source) == 0) {
            error_set(error, "the container can write %s, which the host reads, at %s", file, bind->target);
            return error_fix(error, "make that mount read-only");
        }
        guard_through(workload, bind, path, guards);
    }
    return true;
}

static bool check_binds(struct workload *workload, struct error *error)
{
    const char *repository = workload_repository(workload);

    if (workload->unknown_source) {
        error_set(error, "the mount at %s comes from %s, so what it shows of the project cannot be guarded",
                  workload->unknown_target, workload->unknown_source);
        return error_fix(error, "write its source as a relative path, such as \"..\", or make it read-only");
    }
    for (size_t i = 0; i < workload->binds.count; i++) {
        const struct mount *bind = &workload->binds.items[i];

        if (!bind->read_only && strcmp(repository, bind->source) != 0 &&
            (!bind->source[0] || path_is_within(repository, bind->source))) {
            error_set(error, "the mount at %s lets the container write above the repository", bind->target);
            return error_fix(error, "from there it could put another project in this one's place:\n"
                                    "mount the repository alone, or make that mount read-only");
        }
    }
    return true;
}

bool workload_guard(struct workload *workload, struct mounts *guards, struct error *error)
{
    if (!check_binds(workload, error))
        return false;
    for (size_t i = 0; i < workload->host_files.count; i++) {
        if (workload->host_files.count + workload->binds.count + guards->count > WORKLOAD_MOUNTS_MAX)
            return error_set(error, "the container has more than %d mounts and files to guard", WORKLOAD_MOUNTS_MAX);
        if (!guard_file(workload, workload->host_files.items[i], guards, error))
            return false;
    }
    return true;
}
