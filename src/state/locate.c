#include "state/locate.h"

#include "base/path.h"
#include "base/tree.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* As many as Linux follows. */
#define LINKS_MAX 40

struct walk {
    const char *root;
    struct stat root_status;
    struct buffer here; /* empty at "/" */
    size_t root_length; /* the length of `here` at which it entered a project, or OUTSIDE */
    bool in_other;      /* that project is not the one at `root` */
    char *rest;         /* owned */
    int links;
};

#define OUTSIDE SIZE_MAX

/* By identity, since a bind mount, or a file system that ignores case, gives one folder several names. */
static bool is_root(const struct walk *walk, const struct stat *status)
{
    return walk->root[0] && status->st_dev == walk->root_status.st_dev && status->st_ino == walk->root_status.st_ino;
}

/* One whose record is damaged still counts. */
static bool is_other_root(const char *folder)
{
    struct project other;
    struct error ignored;

    return project_look_up(&other, folder, &ignored) != FILE_MISSING && !project_is_user_home(folder);
}

static void go_to_top(struct walk *walk)
{
    buffer_clear(&walk->here);
    walk->root_length = strcmp(walk->root, "/") == 0 ? 0 : OUTSIDE;
}

static void go_up(struct walk *walk)
{
    const char *text = buffer_text(&walk->here), *slash = strrchr(text, '/');

    buffer_truncate(&walk->here, slash ? (size_t)(slash - text) : 0);
    if (walk->here.length < walk->root_length)
        walk->root_length = OUTSIDE;
}

/* Puts the target of the link at `here` in front of what remains. */
static bool follow(struct walk *walk, struct reader *rest)
{
    char target[PATH_MAX];
    ssize_t length = readlink(walk->here.data, target, sizeof target);

    if (++walk->links > LINKS_MAX)
        errno = ELOOP;
    if (length <= 0 || walk->links > LINKS_MAX)
        return false;
    if (target[0] == '/')
        go_to_top(walk);
    else
        go_up(walk);
    char *joined = must_format("%.*s/%.*s", (int)length, target, READER_PRINTF(*rest));
    free(walk->rest);
    walk->rest = joined;
    *rest = reader_of_text(joined);
    return true;
}

static bool go_down(struct walk *walk, struct reader name, struct reader *rest)
{
    struct stat status;

    buffer_printf(&walk->here, "/%.*s", READER_PRINTF(name));
    must_be_whole(&walk->here);
    if (walk->here.length >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    if (walk->root_length != OUTSIDE || lstat(walk->here.data, &status) != 0)
        return true;
    if (S_ISLNK(status.st_mode))
        return follow(walk, rest);
    path_use_stored_case(&walk->here);
    walk->in_other = !is_root(walk, &status) && S_ISDIR(status.st_mode) && is_other_root(walk->here.data);
    if (walk->in_other || is_root(walk, &status))
        walk->root_length = walk->here.length;
    return true;
}

/* Projects can lie in one another. The file is ours if it lies in ours, and otherwise the innermost one's. */
static bool find_owner(struct location *location, struct walk *walk, struct error *error)
{
    char folder[PATH_MAX];
    enum file_status status = FILE_MISSING;

    if (walk->root[0] && path_is_within(walk->here.data, walk->root) && strlen(walk->root) < walk->here.length) {
        walk->root_length = strlen(walk->root);
        return true;
    }
    snprintf(folder, sizeof folder, "%s", walk->here.data);
    while (status == FILE_MISSING && strlen(folder) > walk->root_length) {
        *strrchr(folder, '/') = '\0';
        status = project_look_up(&location->other, folder, error);
    }
    location->place = LOCATION_ELSEWHERE;
    walk->root_length = strlen(folder);
    return status == FILE_OK;
}

static bool conclude(struct location *location, struct walk *walk, struct error *error)
{
    bool in_project = walk->root_length < walk->here.length;

    location->place = in_project ? LOCATION_INSIDE : LOCATION_OUTSIDE;
    if (in_project && walk->in_other && !find_owner(location, walk, error))
        return false;
    snprintf(location->path, sizeof location->path, "%s",
             buffer_text(&walk->here) + (in_project ? walk->root_length + 1 : 0));
    return true;
}

bool locate(struct location *location, const char *root, const char *path, struct error *error)
{
    struct walk walk = {.root = root};
    struct reader rest = reader_of_text(path), name;
    bool found = true;

    if (root[0] && lstat(root, &walk.root_status) != 0)
        return error_set_errno(error, "cannot find the project's folder, %s", root);
    go_to_top(&walk);
    /* The way to the root may itself lie in a project, whose workload can put links on it. */
    if (walk.root_length == OUTSIDE && root[0] && path_is_within(path, root) && reader_accept(&rest, root)) {
        buffer_add_text(&walk.here, root);
        must_be_whole(&walk.here);
        walk.root_length = walk.here.length;
    }
    while (found && reader_field(&rest, '/', &name)) {
        if (reader_equals(name, ".."))
            go_up(&walk);
        else if (name.length > 0 && !reader_equals(name, "."))
            found = go_down(&walk, name, &rest);
    }
    found = found ? conclude(location, &walk, error) : error_set_errno(error, "cannot read %s", path);
    buffer_free(&walk.here);
    free(walk.rest);
    return found;
}

/* Gives the path from the root on which no link lies. The tree functions refuse one that is planted afterwards. */
static enum file_status resolve(char plain[PATH_MAX], const char *root, const char *path, struct error *error)
{
    char *whole = must_format("%s/%s", root, path);
    char real[PATH_MAX];
    struct stat status;
    enum file_status result = FILE_OK;

    if (!realpath(whole, real)) {
        error_set_errno(error, "cannot read %s", path);
        result = errno == ENOENT || errno == ENOTDIR ? FILE_MISSING : FILE_FAILED;
    } else if (!path_is_within(real, root)) {
        error_set(error, "%s leads out of the project, to %s", path, real);
        error_fix(error, "put the file itself in the project, or name it in your own config.yaml");
        result = FILE_FAILED;
    } else if (lstat(real, &status) == 0 && file_is_stand_in(&status)) {
        error_set(error, "cannot read %s: %s", path, strerror(ENOENT));
        result = FILE_MISSING;
    } else {
        const char *rest = real + strlen(root);

        snprintf(plain, PATH_MAX, "%s", rest + strspn(rest, "/"));
    }
    free(whole);
    return result;
}

enum file_status inside_read(const char *root, const char *path, size_t limit, struct buffer *out, struct error *error)
{
    char plain[PATH_MAX];
    enum file_status status = resolve(plain, root, path, error);
    mode_t mode;

    return status == FILE_OK ? tree_read(root, plain, limit, out, &mode, error) : status;
}

bool inside_write(const char *root, const char *path, struct reader bytes, struct error *error)
{
    char plain[PATH_MAX];
    enum file_status found = resolve(plain, root, path, error);
    const char *target = found == FILE_OK ? plain : path;
    struct stat status;

    if (found == FILE_FAILED)
        return false;
    if (reader_done(&bytes))
        return found == FILE_MISSING || tree_remove(root, path, error);

    char *whole = must_format("%s/%s", root, target);
    bool exists = lstat(whole, &status) == 0;
    if (exists && file_is_stand_in(&status))
        rmdir(whole);
    free(whole);
    return tree_write(root, target, bytes, exists && S_ISREG(status.st_mode) ? status.st_mode & 0777 : 0644, error);
}
