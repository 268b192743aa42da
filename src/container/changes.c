#include "container/changes.h"

#include "base/diff.h"
#include "base/escape.h"
#include "state/approval.h"

#include <stdlib.h>
#include <string.h>

#define EXECUTABLE 0100

static bool same_bytes(struct reader a, struct reader b)
{
    return a.length == b.length && (a.length == 0 || memcmp(a.data, b.data, a.length) == 0);
}

struct change *changes_open(struct changes *changes, const char *path, size_t limit, struct error *error)
{
    struct change **end = &changes->first;

    for (; *end; end = &(*end)->next)
        if (strcmp((*end)->path, path) == 0)
            return *end;

    struct change *change = *end = must_allocate(1, sizeof *change);
    change->path = must_copy(reader_of_text(path));
    change->mode = 0644;
    enum file_status status = tree_read(changes->project->root, path, limit, &change->before, &change->mode, error);
    change_write(change, buffer_reader(&change->before));
    change->existed = change->exists = status == FILE_OK;
    change->mode_before = change->mode;
    return status == FILE_FAILED ? NULL : change;
}

void change_write(struct change *change, struct reader bytes)
{
    buffer_clear(&change->after);
    buffer_add_reader(&change->after, bytes);
    must_be_whole(&change->after);
    change->exists = true;
}

void change_remove(struct change *change)
{
    buffer_clear(&change->after);
    change->exists = false;
}

static bool differs(const struct change *change)
{
    return change->existed != change->exists || (change->exists && (change->mode ^ change->mode_before) & EXECUTABLE) ||
           !same_bytes(buffer_reader(&change->before), buffer_reader(&change->after));
}

const struct change *changes_first(const struct changes *changes)
{
    for (const struct change *change = changes->first; change; change = change->next)
        if (differs(change))
            return change;
    return NULL;
}

static void format_by_name(struct buffer *out, const struct change *change, const struct palette *palette)
{
    const char *verb = change->existed ? "update" : "create";

    buffer_printf(out, "%s%s%s ", palette->bold, change->exists ? verb : "remove", palette->reset);
    escape_display(out, reader_of_text(change->path));
    buffer_add_text(out, "\n");
}

void changes_format(struct buffer *out, const struct changes *changes, const struct palette *palette)
{
    for (const struct change *change = changes->first; change; change = change->next) {
        struct reader before = buffer_reader(&change->before), after = buffer_reader(&change->after);

        if (!differs(change) || change->is_vendored)
            continue;
        diff_format(out, palette, change->path, change->existed ? &before : NULL, change->exists ? &after : NULL);
        buffer_add_text(out, "\n");
    }
    for (const struct change *change = changes->first; change; change = change->next)
        if (differs(change) && change->is_vendored)
            format_by_name(out, change, palette);
}

static bool is_as_read(const char *root, const struct change *change, struct error *error)
{
    struct buffer now = {0};
    mode_t mode;
    enum file_status status = tree_read(root, change->path, change->before.length, &now, &mode, error);
    bool same = status == (change->existed ? FILE_OK : FILE_MISSING) &&
                same_bytes(buffer_reader(&now), buffer_reader(&change->before));

    buffer_free(&now);
    if (same)
        return true;
    error_set(error, "%s changed while the diff was shown, so nothing was written", change->path);
    return error_fix(error, "run the command again");
}

static bool edit_policy(void *context, struct reader before, struct buffer *after, struct error *error)
{
    const struct change *change = context;

    if (!same_bytes(before, buffer_reader(&change->before))) {
        error_set(error, "another change to %s is waiting for approval", change->path);
        return error_fix(error, "review it first: snigate trust");
    }
    buffer_add_reader(after, buffer_reader(&change->after));
    return true;
}

static bool apply(const struct project *project, struct change *change, struct error *error)
{
    if (change->is_policy) {
        char *path = must_format("%s/%s", project->root, change->path);
        bool edited = approval_edit(project, path, edit_policy, change, NULL, error);

        free(path);
        return edited;
    }
    if (!change->exists)
        return tree_remove(project->root, change->path, error);
    return tree_write(project->root, change->path, buffer_reader(&change->after), change->mode, error);
}

bool changes_apply(const struct changes *changes, struct error *error)
{
    for (const struct change *change = changes->first; change; change = change->next)
        if (differs(change) && !is_as_read(changes->project->root, change, error))
            return false;
    for (struct change *change = changes->first; change; change = change->next)
        if (differs(change) && !apply(changes->project, change, error))
            return false;
    return true;
}

void changes_free(struct changes *changes)
{
    for (struct change *change; (change = changes->first); free(change)) {
        changes->first = change->next;
        buffer_free(&change->before);
        buffer_free(&change->after);
        free(change->path);
    }
}
