#include "base/path.h"

#include "base/file.h"
#include "base/memory.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LINKS_MAX 40 /* as in Linux */

struct walk {
    struct buffer path; /* empty at the root */
    const char *distrusted;
    unsigned links;
};

static bool follow(struct walk *walk, struct reader rest);

/* Replaces the last name by what it links to, if it is a link. */
static bool follow_link(struct walk *walk, size_t parent_length)
{
    char target[PATH_MAX];

    if (walk->distrusted && path_is_within(buffer_text(&walk->path), walk->distrusted))
        return true;
    ssize_t length = readlink(buffer_text(&walk->path), target, sizeof target);
    if (length <= 0) {
        path_use_stored_case(&walk->path);
        return true;
    }
    buffer_truncate(&walk->path, parent_length);
    return ++walk->links <= LINKS_MAX && follow(walk, reader_of(target, (size_t)length));
}

static bool follow(struct walk *walk, struct reader rest)
{
    struct reader name;

    if (reader_peek(&rest) == '/')
        buffer_clear(&walk->path);
    while (reader_field(&rest, '/', &name)) {
        const char *path = buffer_text(&walk->path);
        size_t length = walk->path.length;

        if (reader_equals(name, "..")) {
            buffer_truncate(&walk->path, length ? (size_t)(strrchr(path, '/') - path) : 0);
        } else if (name.length > 0 && !reader_equals(name, ".")) {
            buffer_printf(&walk->path, "/%.*s", READER_PRINTF(name));
            must_be_whole(&walk->path);
            if (walk->path.length >= PATH_MAX || !follow_link(walk, length))
                return false;
        }
    }
    return true;
}

char *path_resolve(const char *base, const char *path, const char *distrusted)
{
    struct walk walk = {.distrusted = distrusted};
    char *resolved = NULL;

    if (strlen(path) < PATH_MAX && (path[0] == '/' || follow(&walk, reader_of_text(base))) &&
        follow(&walk, reader_of_text(path)))
        resolved = must_format("%s", walk.path.length ? buffer_text(&walk.path) : "/");
    buffer_free(&walk.path);
    return resolved;
}

char *path_resolve_entry(const char *base, const char *path)
{
    const char *name = path_last_name(path);
    char *parent = must_copy(reader_of(path, (size_t)(name - path)));
    char *resolved = path_resolve(base, parent, NULL), *entry = resolved ? path_resolve(resolved, name, "/") : NULL;

    free(resolved);
    free(parent);
    return entry;
}

char *path_expand_home(const char *path)
{
    const char *home = getenv("HOME");
    bool at_home = home && path[0] == '~' && (path[1] == '/' || path[1] == '\0');

    return must_format("%s%s", at_home ? home : "", path + at_home);
}

const char *path_last_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}
