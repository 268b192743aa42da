/* The user's own edit of a policy file, approved as it is made. */
#include "state/approval.h"

#include "base/tree.h"
#include "state/view.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct amendment {
    approval_editor *editor;
    void *context;
    struct buffer approved, written;
    bool waits;
};

static bool edit(struct amendment *amendment, const struct reader *before, struct buffer *after, struct error *error)
{
    bool edited = amendment->editor(amendment->context, before ? *before : reader_of_text(""), after, error);

    must_be_whole(after);
    if (edited && after->length > POLICY_FILE_MAX)
        return error_set(error, "the edit would make the file larger than the limit of %zu MiB", POLICY_FILE_MAX / MIB);
    return edited;
}

static bool write_outside(const char *path, struct reader bytes, struct error *error)
{
    struct stat status;

    if (reader_done(&bytes))
        return unlink(path) == 0 || errno == ENOENT || error_set_errno(error, "cannot remove %s", path);

    char *folder = path_folder(path);
    bool written = (!folder[0] || file_make_folders(folder, 0700, error)) &&
                   file_replace(path, bytes, stat(path, &status) == 0 ? status.st_mode & 0666 : 0600, error);
    free(folder);
    return written;
}

static bool amend_outside(struct amendment *amendment, const char *path, struct error *error)
{
    struct buffer text = {0};
    bool amended = file_read(path, POLICY_FILE_MAX, &text, error) != FILE_FAILED;
    struct reader before = buffer_reader(&text);

    amended = amended && edit(amendment, &before, &amendment->written, error) &&
              write_outside(path, buffer_reader(&amendment->written), error);
    buffer_free(&text);
    return amended;
}

/* Two files must change as one. The approval first notes what the other is about to become, so that after a crash
 * the file itself tells whether the edit happened. */
static bool write_file(const struct amendment *amendment, struct view *view, const char *path, struct error *error)
{
    struct snapshot_edit note = {reader_of_text(path), buffer_reader(&amendment->approved),
                                 buffer_reader(amendment->waits ? &amendment->written : &amendment->approved)};
    struct error ignored;

    if (!snapshot_save(&view->approved, view->project, &note, error))
        return false;
    if (inside_write(view->project->root, path, note.written, error))
        return true;
    UNUSED bool withdrawn = snapshot_save(&view->approved, view->project, NULL, &ignored);
    return false;
}

static bool amend_inside(struct amendment *amendment, struct view *view, const char *path, struct error *error)
{
    struct error ignored;

    if (view_is_unreviewed(view, path, error))
        return false;

    const struct snapshot_file *approved = snapshot_find(&view->approved, path);
    const struct snapshot_file *disk = snapshot_look(&view->disk, view->project->root, path);
    amendment->waits = !snapshot_same(approved, disk);
    if (!edit(amendment, snapshot_content(approved), &amendment->approved, error))
        return false;

    /* An empty result must not remove a file with changes that the user has not seen. */
    bool writes = !amendment->waits ||
                  (snapshot_content(disk) && edit(amendment, &disk->content, &amendment->written, &ignored) &&
                   amendment->written.length > 0);
    if (writes && !write_file(amendment, view, path, error))
        return false;

    struct reader content = buffer_reader(&amendment->approved);
    snapshot_set(&view->approved, path, content.length ? &content : NULL);
    return snapshot_save(&view->approved, view->project, NULL, error);
}

static bool amend_under_lock(struct amendment *amendment, const struct project *project, const char *path,
                             struct error *error)
{
    struct view view;

    if (!view_open(&view, project, true, error))
        return false;
    /* All that was read before the lock was taken may be out of date. */
    snapshot_free(&view.approved);
    snapshot_free(&view.disk);

    int lock = snapshot_open_locked(&view.approved, project, error);
    bool amended = lock >= 0 && amend_inside(amendment, &view, path, error);
    file_close(&lock);
    view_close(&view);
    return amended;
}

bool approval_edit(const struct project *project, const char *path, approval_editor *editor, void *context, bool *waits,
                   struct error *error)
{
    struct amendment amendment = {.editor = editor, .context = context};
    struct location location;

    if (!view_locate(project, &location, path, error))
        return false;

    const struct project *owner = location.place == LOCATION_ELSEWHERE ? &location.other : project;
    bool amended = location.place == LOCATION_OUTSIDE ? amend_outside(&amendment, location.path, error)
                                                      : amend_under_lock(&amendment, owner, location.path, error);
    if (waits)
        *waits = amendment.waits;
    buffer_free(&amendment.approved);
    buffer_free(&amendment.written);
    return amended;
}
