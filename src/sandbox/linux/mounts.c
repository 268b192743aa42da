/* Builds the command's view of the files. All work is on descriptors, since another sandbox may be changing links. */
#include "sandbox/linux.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#define INERT (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)

static const struct file_system {
    const char *type, *option, *value;
    unsigned attributes;
} fresh[] = {
    [PLACE_SCRATCH] = {"tmpfs", "mode", "0700", INERT},
    [PLACE_DEVICES] = {"tmpfs", "mode", "0755", INERT},
    [PLACE_TERMINALS] = {"devpts", "ptmxmode", "0666", MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC},
    [PLACE_PROCESSES] = {"proc", NULL, NULL, INERT | MOUNT_ATTR_NOEXEC},
};

/* A hidden folder is closed, and not merely empty, or `git commit -a` would record its files as deleted. Where
 * something is mounted below it, it can only be unlistable. */
static const struct file_system closed = {"tmpfs", "mode", "0", INERT}, unlistable = {"tmpfs", "mode", "0111", INERT};

int open_exactly(const char *path, int flags)
{
    struct open_how how = {.flags = (unsigned)(O_PATH | O_CLOEXEC | flags), .resolve = RESOLVE_NO_SYMLINKS};

    return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof how);
}

static bool restrict_mount(int fd, unsigned attributes, unsigned flags)
{
    struct mount_attr change = {.attr_set = attributes};

    return mount_setattr(fd, "", AT_EMPTY_PATH | flags, &change, sizeof change) == 0;
}

/* A detached copy of what `fd` names, with the mounts below it. Takes over `fd`. */
static int copy_tree(int fd, unsigned attributes)
{
    int tree = fd < 0 ? -1 : open_tree(fd, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);

    if (tree >= 0 && attributes && !restrict_mount(tree, attributes, AT_RECURSIVE))
        file_close(&tree);
    file_close(&fd);
    return tree;
}

static int new_tree(const struct file_system *kind)
{
    int context = fsopen(kind->type, FSOPEN_CLOEXEC), tree = -1;

    if (context >= 0 && (!kind->option || fsconfig(context, FSCONFIG_SET_STRING, kind->option, kind->value, 0) == 0) &&
        fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        tree = fsmount(context, FSMOUNT_CLOEXEC, kind->attributes);
    file_close(&context);
    return tree;
}

/* A device cannot be opened on a mount that allows none. */
static int blank_tree(mode_t type, bool leads_on)
{
    if (type == S_IFDIR)
        return new_tree(leads_on ? &unlistable : &closed);
    return copy_tree(open_exactly("/dev/null", 0), INERT | MOUNT_ATTR_RDONLY);
}

/* Takes over `target`. */
static bool attach(int tree, int target)
{
    bool attached = tree >= 0 && target >= 0 &&
                    move_mount(tree, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;

    file_close(&target);
    return attached;
}

bool mounts_cover(int folder, const char *name, enum view view)
{
    int target = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;

    if (target < 0 || fstat(target, &status) != 0) {
        file_close(&target);
        return false;
    }
    int tree = view == VIEW_HIDDEN ? blank_tree(status.st_mode & S_IFMT, false) : copy_tree(dup(target), 0);
    if (tree >= 0 && !restrict_mount(tree, MOUNT_ATTR_RDONLY, AT_RECURSIVE))
        file_close(&tree);
    bool attached = attach(tree, target);
    file_close(&tree);
    return attached;
}

/* git would try to clean an empty folder away, and fail. It leaves one alone that holds only what it ignores. */
static int stand_in_tree(void)
{
    int tree = new_tree(&fresh[PLACE_SCRATCH]);
    int file = tree < 0 ? -1 : openat(tree, ".gitignore", O_WRONLY | O_CREAT | O_CLOEXEC, 0444);

    if (file < 0 || !file_write_all(file, reader_of_text("*\n")) || fchmodat(tree, ".", FILE_STAND_IN_MODE, 0) != 0)
        file_close(&tree);
    file_close(&file);
    return tree;
}

static int tree_for(const struct layout_entry *entry)
{
    if (entry->view == VIEW_FRESH)
        return new_tree(&fresh[entry->place->kind]);
    if (entry->stands_in)
        return stand_in_tree();
    if (entry->view == VIEW_HIDDEN)
        return blank_tree(entry->type, entry->leads_on);
    return copy_tree(open_exactly(entry->place->path, 0), entry->view == VIEW_READ_ONLY ? MOUNT_ATTR_RDONLY : 0);
}

static bool cannot_mount(const struct place *place, struct error *error)
{
    error_set_errno(error, "cannot mount %s in the sandbox", place->path);
    if (place->kind == PLACE_PROCESSES && errno == EPERM)
        error_fix(error, "parts of /proc are covered, as in a container: use `snigate init` for a container,\n"
                         "or start it with --security-opt systempaths=unconfined");
    return false;
}

/* A mount point cannot be renamed or removed, through any mount of its namespace. These are put where the writable
 * copies will cover them, so that files can still be renamed across them. */
static bool pin_all(const struct access_plan *plan, struct error *error)
{
    struct string_list pins = {0};
    bool pinned = true;

    access_pins(plan, &pins);
    for (size_t i = 0; i < pins.count && pinned; i++) {
        int target = open_exactly(pins.items[i], O_NOFOLLOW);

        if (target < 0 && (errno == ENOENT || errno == ENOTDIR))
            continue;
        int tree = copy_tree(dup(target), 0);
        pinned = attach(tree, target) || error_set_errno(error, "cannot fix %s in its place", pins.items[i]);
        file_close(&tree);
    }
    string_list_free(&pins);
    return pinned;
}

static bool make_mount_point(const char *path, mode_t type)
{
    char *folder = must_copy(reader_of(path, (size_t)(strrchr(path, '/') - path)));
    struct error ignored;
    bool made = file_make_folders(type == S_IFDIR ? path : folder, 0755, &ignored) &&
                (type == S_IFDIR || mknod(path, S_IFREG, 0) == 0);

    free(folder);
    return made;
}

static bool place_tree(const struct layout_entry *entry, int tree)
{
    const char *path = entry->place->path;
    int target = open_exactly(path, 0);

    /* Such as a socket that has gone since the plan was made. */
    if (target < 0 && errno == ENOENT && entry->guarded)
        return entry->place->absence == ABSENT_IGNORE;
    if (target < 0 && errno == ENOENT && make_mount_point(path, entry->type))
        target = open_exactly(path, 0);
    return attach(tree, target);
}

/* The user's terminal is not among the new ones. Under this name, ttyname still finds it. */
static int copy_terminal(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        const char *name = ttyname(fd);

        if (name)
            return copy_tree(open_exactly(name, 0), MOUNT_ATTR_RDONLY);
    }
    return -1;
}

static bool furnish_devices(int terminal)
{
    static const char *const links[][2] = {
        {"/proc/self/fd", "/dev/fd"},       {"/proc/self/fd/0", "/dev/stdin"}, {"/proc/self/fd/1", "/dev/stdout"},
        {"/proc/self/fd/2", "/dev/stderr"}, {"pts/ptmx", "/dev/ptmx"},
    };

    for (size_t i = 0; i < COUNT_OF(links); i++)
        if (symlink(links[i][0], links[i][1]) != 0 && errno != EEXIST)
            return false;
    return terminal < 0 ||
           (make_mount_point("/dev/console", S_IFCHR) && attach(terminal, open_exactly("/dev/console", 0)));
}

static bool needs_sealing(const struct layout_entry *entry)
{
    return entry->stands_in || entry->view == VIEW_HIDDEN ||
           (entry->view == VIEW_FRESH && !(entry->place->access & CLASH_WRITE));
}

static bool arrange(const struct layout *layout, int *trees, struct error *error)
{
    const struct layout_entry *entries = layout->entries;
    size_t count = layout->plan->count;
    struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
    int terminal = copy_terminal();

    /* Copies come first, while all that they copy is in sight and as it is outside. */
    for (size_t i = 0; i < count; i++)
        if (entries[i].mounted && entries[i].type && (trees[i] = tree_for(&entries[i])) < 0)
            return cannot_mount(entries[i].place, error);
    if (!pin_all(layout->plan, error))
        return false;
    if (entries[0].view != VIEW_WRITABLE &&
        mount_setattr(AT_FDCWD, "/", AT_RECURSIVE, &read_only, sizeof read_only) != 0)
        return cannot_mount(entries[0].place, error);
    for (size_t i = 0; i < count; i++)
        if (trees[i] >= 0 && !place_tree(&entries[i], trees[i]))
            return cannot_mount(entries[i].place, error);
    if (!furnish_devices(terminal))
        return error_set_errno(error, "cannot fill the sandbox's /dev");
    file_close(&terminal);
    for (size_t i = 0; i < count; i++)
        if (trees[i] >= 0 && needs_sealing(&entries[i]) && !restrict_mount(trees[i], MOUNT_ATTR_RDONLY, 0))
            return cannot_mount(entries[i].place, error);
    return true;
}

bool mounts_build(const struct layout *layout, struct error *error)
{
    size_t count = layout->plan->count;
    char here[PATH_MAX];

    if (!getcwd(here, sizeof here))
        return error_set_errno(error, "cannot find the working folder");
    /* A disk that is mounted later would otherwise arrive writable. */
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0)
        return confine_refused(error, "make the sandbox's mounts");

    int *trees = must_allocate(count, sizeof *trees);
    memset(trees, -1, count * sizeof *trees);
    bool built = arrange(layout, trees, error);
    for (size_t i = 0; i < count; i++)
        file_close(&trees[i]);
    free(trees);
    /* The old working folder is on a mount that is now covered. */
    return built && (chdir(here) == 0 || error_set_errno(error, "cannot enter %s in the sandbox", here));
}
