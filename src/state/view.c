#include "state/view.h"

#include <stdlib.h>
#include <string.h>

/* Stores an inherited approval or a settled edit, so that no later change on disk can undo it. A hook may run where
 * the state cannot be written, and what it has in memory is right without this. */
static void try_to_store(const struct view *view)
{
    struct snapshot latest;
    struct error ignored;
    int lock = snapshot_open_locked(&latest, view->project, &ignored);

    if (lock >= 0 && (!latest.stored || latest.edit.path.length)) {
        UNUSED bool saved = snapshot_save(latest.stored ? &latest : &view->approved, view->project, NULL, &ignored);
    }
    snapshot_free(&latest);
    file_close(&lock);
}

bool view_open(struct view *view, const struct project *project, bool inherit, struct error *error)
{
    *view = (struct view){.project = project, .session_folder = project_path(project, PROJECT_SESSION_FOLDER)};
    if (!project->root[0])
        return true;
    if (!project_check_state(project, error) || !snapshot_open(&view->approved, project, error))
        return false;
    if (view->approved.edit.path.length) {
        try_to_store(view);
    } else if (!view->approved.stored && inherit && snapshot_from_worktrees(&view->sibling, project, &view->disk)) {
        view->approved = view->sibling;
        view->sibling = (struct snapshot){0};
        try_to_store(view);
    }
    return true;
}

void view_close(struct view *view)
{
    snapshot_free(&view->approved);
    snapshot_free(&view->disk);
    snapshot_free(&view->sibling);
}

const struct snapshot_file *view_baseline(const struct view *view, const char *path)
{
    return snapshot_find(view->approved.stored ? &view->approved : &view->sibling, path);
}

bool view_is_unreviewed(struct view *view, const char *path, struct error *error)
{
    if (snapshot_find(&view->approved, path))
        return false;
    /* A file that the other worktrees have, and this one lacks, may have been deleted for its denies. */
    if (snapshot_look(&view->disk, view->project->root, path)->status == FILE_MISSING &&
        !snapshot_content(view_baseline(view, path)))
        return false;
    view->met_unreviewed = true;
    error_set(error, "%s is not approved yet, and a project's policy counts only once you approve it", path);
    error_fix(error, "review it: snigate trust");
    return true;
}

static enum file_status give(const struct snapshot_file *file, const char *path, struct buffer *out,
                             struct error *error)
{
    if (snapshot_content(file)) {
        buffer_add_reader(out, file->content);
        must_be_whole(out);
        return FILE_OK;
    }
    if (file && file->error)
        *error = *file->error;
    else
        error_set(error, "cannot read %s: the approved policy has no such file", path);
    return file ? file->status : FILE_MISSING;
}

/* Keeps no copy, and reads no more than the approved form's length. */
static bool is_on_disk(const struct view *view, const struct snapshot_file *approved)
{
    struct snapshot_file disk = {0};
    struct error ignored;

    disk.status = inside_read(view->project->root, approved->path, approved->content.length, &disk.storage, &ignored);
    disk.content = buffer_reader(&disk.storage);

    bool same = snapshot_same(approved, &disk);
    buffer_free(&disk.storage);
    return same;
}

static enum file_status read_approved(struct view *view, const char *path, struct buffer *out, struct error *error)
{
    const struct snapshot_file *approved = snapshot_find(&view->approved, path);
    bool unreviewed = view_is_unreviewed(view, path, error);

    if (view->waiting && !string_list_has(view->waiting, path) &&
        (unreviewed || (approved && !is_on_disk(view, approved))))
        string_list_add(view->waiting, path);
    if (unreviewed)
        return FILE_FAILED;

    enum file_status status = give(approved ? approved : snapshot_find(&view->disk, path), path, out, error);
    record_release_pages(&view->approved.record);
    return status;
}

static enum file_status read_inside(struct view *view, const char *path, struct buffer *out, struct error *error)
{
    if (view->gives == VIEW_APPROVED)
        return read_approved(view, path, out, error);
    if (view->gives == VIEW_DISK)
        return inside_read(view->project->root, path, POLICY_FILE_MAX, out, error);
    return give(snapshot_look(&view->disk, view->project->root, path), path, out, error);
}

static void refer_to_owner(const struct view *owner, struct error *error)
{
    if (!owner->met_unreviewed)
        return;
    error_prefix(error, "in the project %s, ", owner->project->root);
    error_fix(error, "review it there: snigate trust, with the --config or --allow-file that names it, if one does\n"
                     "or, if no workload runs there: snigate trust --forget");
}

/* That project's workload can write the file, so it counts as it was approved there. */
static enum file_status read_elsewhere(struct view *view, const struct location *location, struct buffer *out,
                                       struct error *error)
{
    struct string_list waiting = {0};
    struct view owner;

    if (view->gives == VIEW_DISK)
        return inside_read(location->other.root, location->path, POLICY_FILE_MAX, out, error);
    if (!view_open(&owner, &location->other, true, error))
        return FILE_FAILED;
    owner.waiting = view->waiting ? &waiting : NULL;

    enum file_status status = read_approved(&owner, location->path, out, error);
    char *whole = must_format("%s/%s", location->other.root, location->path);
    if (view->waiting && waiting.count > 0 && !string_list_has(view->waiting, whole))
        string_list_add(view->waiting, whole);
    refer_to_owner(&owner, error);
    free(whole);
    string_list_free(&waiting);
    view_close(&owner);
    return status;
}

static enum file_status read_file(void *context, const char *path, struct buffer *out, bool *in_project,
                                  struct error *error)
{
    struct view *view = context;
    struct location location;

    *in_project = false;
    if (!view_locate(view->project, &location, path, error))
        return FILE_FAILED;
    if (location.place == LOCATION_OUTSIDE)
        return file_read(location.path, POLICY_FILE_MAX, out, error);
    if (location.place == LOCATION_ELSEWHERE)
        return read_elsewhere(view, &location, out, error);
    *in_project = true;
    return read_inside(view, location.path, out, error);
}

bool view_locate(const struct project *project, struct location *location, const char *path, struct error *error)
{
    /* A project in the home folder holds the state, and an approval would protect the session no better than itself. */
    bool is_session = path_is_within(path, project_path(project, PROJECT_SESSION_FOLDER).text) && !strstr(path, "/../");

    return locate(location, is_session ? "" : project->root, path, error);
}

struct policy_sources view_sources(struct view *view, const struct policy_flags *flags, bool may_be_empty)
{
    return (struct policy_sources){
        .flags = flags,
        .project_root = view->project->root[0] ? view->project->root : NULL,
        .session_folder = view->session_folder.text,
        .may_be_empty = may_be_empty,
        .skim = view->skim,
        .read = read_file,
        .context = view,
    };
}
