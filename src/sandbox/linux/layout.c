/* Landlock can only add access on the way down a path, so wherever the plan takes some away, a mount must do it.
 * Read-only mounts also stop what Landlock does not see, such as chmod. */
#include "sandbox/linux.h"

#include "base/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define HOLD_ATTEMPTS 8

static unsigned access_from_above(const struct access_plan *plan, size_t index)
{
    unsigned access = 0;

    while (index > 0) {
        index = plan->places[index].parent;
        access |= plan->places[index].access;
    }
    return access;
}

static enum view view_of(const struct place *place, unsigned excess)
{
    if (place_is_fresh(place))
        return VIEW_FRESH;
    if (place->kind == PLACE_DEVICE || place->connects)
        return VIEW_READ_ONLY;
    if ((excess | place->withheld) & CLASH_READ)
        return VIEW_HIDDEN;
    return excess || !(place->access & CLASH_CHANGE) ? VIEW_READ_ONLY : VIEW_WRITABLE;
}

/* Every run that relies on a stand-in holds a shared lock on it, and the last one removes it. */
static bool hold_folder(struct layout *layout, const char *path)
{
    for (size_t i = 0; i < layout->stand_in_count; i++)
        if (strcmp(layout->stand_ins[i].path, path) == 0)
            return true;
    for (int attempt = 0; attempt < HOLD_ATTEMPTS; attempt++) {
        bool made = mkdir(path, FILE_STAND_IN_MODE) == 0;
        struct stat status, named;

        if (!made && errno != EEXIST)
            return false;
        if (lstat(path, &named) == 0 && !file_is_stand_in(&named)) {
            /* A file system that keeps no modes would leave one that nobody recognises. */
            if (made && rmdir(path) == 0)
                errno = ENOTSUP;
            return !made;
        }
        int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (fd >= 0 && flock(fd, LOCK_SH) == 0 && fstat(fd, &status) == 0 && status.st_nlink > 0) {
            layout->stand_ins = must_grow(layout->stand_ins, layout->stand_in_count, sizeof *layout->stand_ins);
            layout->stand_ins[layout->stand_in_count++] = (struct stand_in){must_format("%s", path), fd};
            return true;
        }
        file_close(&fd);
    }
    return false;
}

/* Holds the folders below `above` on the way to `path`. */
static bool hold_way(struct layout *layout, const char *above, const char *path)
{
    bool held = true;

    for (const char *slash = path + strlen(above); held && (slash = strchr(slash + 1, '/'));) {
        char *folder = must_copy(reader_of(path, (size_t)(slash - path)));

        held = hold_folder(layout, folder);
        free(folder);
    }
    return held;
}

static bool seed_file(const struct place *place)
{
    int fd = open(place->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    bool written = fd >= 0 ? file_write_all(fd, reader_of_text(place->seed)) : errno == EEXIST;

    file_close(&fd);
    return written;
}

/* The user may have put a file in a stand-in, while another run held it. */
static bool is_empty(const char *path)
{
    struct string_list names = {0};

    tree_list(path, "", &names);
    bool empty = names.count == 0;
    string_list_free(&names);
    return empty;
}

/* Only what exists can be mounted on. */
static bool occupy(struct layout *layout, struct layout_entry *entry, const struct layout_entry *parent,
                   struct error *error)
{
    const struct place *place = entry->place;
    bool is_needed = entry->guarded && parent->view == VIEW_WRITABLE;
    bool is_wanted = entry->view == VIEW_WRITABLE && place->rule;
    struct stat status;

    if ((!is_needed && !is_wanted) || place->absence == ABSENT_FORBID || !place_is_claimed(place))
        return true;
    bool held = hold_way(layout, parent->place->path, place->path) &&
                (!place->type && place->absence == ABSENT_SEED ? seed_file(place) : hold_folder(layout, place->path));
    /* Where we cannot create it for these reasons, neither can the command. */
    if (!held && is_needed && errno != EROFS && errno != ENOTDIR) {
        error_set_errno(error, "cannot keep the command from creating %s", place->path);
        return error_fix(error, "its folder must be writable for you, on a file system with Unix permissions;\n"
                                "or deny writing to that folder with an fs rule");
    }
    entry->type = lstat(place->path, &status) == 0 ? status.st_mode & S_IFMT : 0;
    entry->stands_in = is_needed && entry->type && file_is_stand_in(&status) && is_empty(place->path);
    return true;
}

static void warn_of_loss(const struct layout_entry *entry)
{
    const struct place *place = entry->place;
    struct error notice;

    if (!place->rule || !(place->access & CLASH_CHANGE) || entry->view == VIEW_WRITABLE || entry->view == VIEW_FRESH)
        return;
    error_set(&notice, "%s:%u: to enforce this, all of %s is %s", place->rule->origin.file, place->rule->origin.line,
              place->path, entry->view == VIEW_HIDDEN ? "hidden" : "read-only");
    /* Nobody expects to write what is hidden. */
    if (entry->view != VIEW_HIDDEN || place->rule->effect == EFFECT_ALLOW)
        error_print("snigate", &notice);
}

/* Below an absent place, the one above that is what the command meets. */
static const struct layout_entry *existing_parent(const struct layout *layout, const struct place *place)
{
    size_t index = place->parent;

    while (index > 0 && !layout->entries[index].type)
        index = layout->plan->places[index].parent;
    return &layout->entries[index];
}

bool layout_prepare(struct layout *layout, const struct access_plan *plan, struct error *error)
{
    *layout = (struct layout){plan, must_allocate(plan->count, sizeof *layout->entries), NULL, 0};
    layout->entries[0] =
        (struct layout_entry){.place = plan->places, .view = view_of(plan->places, 0), .type = S_IFDIR};
    for (size_t i = 1; i < plan->count; i++) {
        const struct place *place = &plan->places[i];
        const struct layout_entry *parent = existing_parent(layout, place);
        struct layout_entry *entry = &layout->entries[i];
        enum view view = view_of(place, access_from_above(plan, i) & ~place->access);
        enum view around = parent->place->kind == PLACE_PROCESSES ? VIEW_READ_ONLY : parent->view;

        *entry = (struct layout_entry){.place = place, .view = view, .type = place->type};
        entry->mounted = view != around || view == VIEW_FRESH;
        entry->guarded = (around == VIEW_WRITABLE && view == VIEW_READ_ONLY) ||
                         ((around == VIEW_WRITABLE || around == VIEW_READ_ONLY) && view == VIEW_HIDDEN);
        if (entry->mounted && !occupy(layout, entry, parent, error))
            return false;
        for (size_t above = i; entry->mounted && above > 0; above = plan->places[above].parent)
            layout->entries[plan->places[above].parent].leads_on = true;
        warn_of_loss(entry);
    }
    return true;
}

void layout_release(struct layout *layout)
{
    mode_t mask = umask(0);

    umask(mask);
    for (size_t i = layout->stand_in_count; i-- > 0;) {
        struct stand_in *held = &layout->stand_ins[i];
        struct stat status;

        if (flock(held->fd, LOCK_EX | LOCK_NB) == 0 && lstat(held->path, &status) == 0 && file_is_stand_in(&status) &&
            rmdir(held->path) != 0)
            fchmod(held->fd, 0777 & ~mask); /* it has come to hold something, so it stays as a plain folder */
        close(held->fd);
        free(held->path);
    }
    free(layout->stand_ins);
    free(layout->entries);
}
