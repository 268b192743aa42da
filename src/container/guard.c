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
static void guard_through(struct workload *workload, const struct mount *bind, const char *path, bool read_only,
                          struct mounts *guards)
{
    size_t start = strlen(bind->source), length = strlen(path);

    for (size_t end = start + 1; end <= length; end++) {
        if (end < length && path[end] != '/')
            continue;

        char *target = must_format("%s%.*s", bind->target, (int)(end - start), path + start);
        struct mount mount = {string_list_keep(&workload->strings, must_copy(reader_of(path, end))),
                              string_list_keep(&workload->strings, target), read_only && end == length};

        if (!is_covered(&workload->binds, bind, target) && !is_covered(guards, bind, target))
            mounts_add(guards, mount);
    }
}

/* `file` is below `top`, an absolute path. */
static bool check_mountable(const char *top, const char *file, struct error *error)
{
    if (tree_kind(top, file) == TREE_OTHER) {
        error_set(error, "%s is a link or lies behind one, so the container cannot be kept from changing it", file);
        return error_fix(error, "put a real file or folder in the link's place");
    }
    return file[strcspn(file, ",\"$\r\n")] == '\0' ||
           error_set(error, "%s cannot be named in a mount; rename it, with no comma, quote or dollar", file);
}

static bool guard_file(struct workload *workload, const char *file, struct mounts *guards, struct error *error)
{
    const char *path = string_list_keep(&workload->strings, must_format("%s/%s", workload->root + 1, file));

    if (!check_mountable(workload->root, file, error))
        return false;
    for (size_t i = 0; i < workload->binds.count; i++) {
        const struct mount *bind = &workload->binds.items[i];

        if (bind->read_only || !path_is_within(path, bind->source))
            continue;
        if (strcmp(path, bind->source) == 0) {
            error_set(error, "the container can write %s, which the host reads, at %s", file, bind->target);
            return error_fix(error, "make that mount read-only");
        }
        guard_through(workload, bind, path, true, guards);
    }
    return true;
}

/* At each start the engine follows a mount's source afresh. A link in its place would show any folder of the host's. */
static bool pin_source(struct workload *workload, const char *source, struct mounts *guards, struct error *error)
{
    const char *repository = workload_repository(workload);
    const char *top = string_list_keep(&workload->strings, must_format("/%s", repository));

    if (!*repository || !path_is_within(source, repository))
        return true;
    for (size_t i = 0; i < workload->binds.count; i++) {
        const struct mount *bind = &workload->binds.items[i];

        if (bind->read_only || !path_is_within(source, bind->source) || strcmp(source, bind->source) == 0)
            continue;
        if (!check_mountable(top, source + strlen(top), error))
            return false;
        guard_through(workload, bind, source, false, guards);
    }
    return true;
}

static bool check_count(const struct workload *workload, const struct mounts *guards, struct error *error)
{
    return workload->host_files.count + workload->binds.count + guards->count <= WORKLOAD_MOUNTS_MAX ||
           error_set(error, "the container has more than %d mounts and files to guard", WORKLOAD_MOUNTS_MAX);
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
    if (workload->host_files.count > 0 && !check_binds(workload, error))
        return false;
    for (size_t i = 0; i < workload->host_files.count; i++)
        if (!check_count(workload, guards, error) ||
            !guard_file(workload, workload->host_files.items[i], guards, error))
            return false;
    for (size_t i = 0; i < workload->binds.count; i++)
        if (!check_count(workload, guards, error) ||
            !pin_source(workload, workload->binds.items[i].source, guards, error))
            return false;
    return true;
}
