/* Showing the user what changed in a project's policy files, and storing their yes. */
#include "state/approval.h"

#include "base/diff.h"
#include "base/escape.h"
#include "state/view.h"

/* Of a diff that nobody is asked about. One that can be approved is never cut. */
#define GLIMPSE_LINES 40

/* Compiles the policy, for the files that this makes the view look at. */
static bool compiles(struct view *view, const struct policy_flags *flags, struct error *error)
{
    struct policy_sources sources = view_sources(view, flags, true);
    struct string_list notices = {0};
    struct policy *policy = policy_load(&sources, &notices, error);
    bool compiled = policy != NULL;

    string_list_free(&notices);
    if (compiled)
        policy_free(policy);
    return compiled;
}

static bool change_waits(struct view *view, const struct approval_request *request)
{
    struct string_list waiting = {0};
    struct error ignored;
    bool waits = false;

    view->waiting = &waiting;
    view->skim = true;
    compiles(view, request->flags, &ignored);
    view->skim = false;
    view->waiting = NULL;

    /* The new form may no longer name them, and their change is part of the diff all the same. */
    for (size_t i = 0; i < waiting.count; i++) {
        if (approval_waits_elsewhere(waiting.items[i]))
            continue;
        snapshot_look(&view->disk, view->project->root, waiting.items[i]);
        waits = true;
    }
    for (size_t i = 0; request->every_file && i < view->approved.count; i++) {
        const struct snapshot_file *approved = &view->approved.files[i];
        const struct snapshot_file *disk = snapshot_look(&view->disk, view->project->root, approved->path);

        /* One that is not in use, and was never approved, has nothing to go stale. */
        waits = waits || (snapshot_content(approved) && !snapshot_same(approved, disk));
    }
    string_list_free(&waiting);
    return waits;
}

/* Whether the approval has yet to learn this about a file. That it is missing is worth knowing: were it to appear,
 * it would be a change that waits, and not a first sight that stops the gate from starting. */
static bool is_news(const struct view *view, const struct snapshot_file *disk, bool absences_only)
{
    const struct snapshot_file *approved = snapshot_find(&view->approved, disk->path);

    if (absences_only)
        return !approved && disk->status == FILE_MISSING;
    return !approved || !snapshot_same(approved, disk);
}

static bool merge(struct snapshot *latest, const struct view *view, bool absences_only, struct error *error)
{
    for (size_t i = 0; i < view->disk.count; i++) {
        const struct snapshot_file *disk = &view->disk.files[i], *now = snapshot_find(latest, disk->path);

        if (!is_news(view, disk, absences_only) || (now && absences_only))
            continue;
        /* Otherwise a yes to an old question could undo a `deny` that came while it was open. */
        if (!snapshot_same(now, snapshot_find(&view->approved, disk->path)) && !snapshot_same(now, disk)) {
            error_set(error, "the approval of %s changed in the meantime", disk->path);
            return error_fix(error, "run the command again");
        }
        snapshot_set(latest, disk->path, snapshot_content(disk));
    }
    return true;
}

static bool store(const struct view *view, bool absences_only, struct error *error)
{
    struct snapshot latest;
    int lock = snapshot_open_locked(&latest, view->project, error);
    bool stored =
        lock >= 0 && merge(&latest, view, absences_only, error) && snapshot_save(&latest, view->project, NULL, error);

    snapshot_free(&latest);
    file_close(&lock);
    return stored;
}

static bool store_absences(const struct view *view, struct error *error)
{
    for (size_t i = 0; i < view->disk.count; i++)
        if (is_news(view, &view->disk.files[i], true))
            return store(view, true, error);
    return true;
}

static void add_heading(struct buffer *out, const struct view *view, const struct approval_request *request,
                        const struct palette *palette)
{
    buffer_printf(out, "The policy of %s", palette->bold);
    escape_display(out, reader_of_text(view->project->root));
    buffer_printf(out, "%s %s.\n", palette->reset,
                  view->approved.stored  ? "differs from what you approved"
                  : view->sibling.stored ? "differs from what you approved in another worktree"
                                         : "is new");
    if (!request->leaves)
        return;
    buffer_printf(out, "%sApproving it makes that folder a project of its own, where the rules of ", palette->yellow);
    escape_display(out, reader_of_text(request->leaves));
    buffer_printf(out, " no longer apply.%s\n", palette->reset);
}

/* Ends with the totals, which are the last thing on the screen however long the diff is. */
static void add_diffs(struct buffer *out, const struct view *view, const struct palette *palette)
{
    struct diff_counts total = {0};
    size_t files = 0;

    for (size_t i = 0; i < view->disk.count; i++) {
        const struct snapshot_file *disk = &view->disk.files[i], *before = view_baseline(view, disk->path);

        if (snapshot_same(before, disk) || (!snapshot_content(before) && !snapshot_content(disk)))
            continue;
        buffer_add_byte(out, '\n');
        struct diff_counts counts =
            diff_format(out, palette, disk->path, snapshot_content(before), snapshot_content(disk));
        total.added += counts.added;
        total.removed += counts.removed;
        files++;
    }
    buffer_printf(out, "\n%zu file%s: %s%zu line%s added%s, %s%zu removed%s\n", files, files == 1 ? "" : "s",
                  palette->green, total.added, total.added == 1 ? "" : "s", palette->reset, palette->red, total.removed,
                  palette->reset);
}

static void show(const struct view *view, const struct approval_request *request, bool whole)
{
    const struct palette *palette = terminal_palette(fileno(request->out));
    struct buffer text = {0};

    add_heading(&text, view, request, palette);
    add_diffs(&text, view, palette);
    must_be_whole(&text);

    struct reader rest = buffer_reader(&text), line;
    for (size_t i = 0; (whole || i < GLIMPSE_LINES) && reader_field(&rest, '\n', &line); i++)
        continue;
    fwrite(text.data, 1, text.length - rest.length, request->out);
    if (!reader_done(&rest))
        fputs("... and more: snigate trust --diff\n", request->out);
    fflush(request->out);
    buffer_free(&text);
}

static enum approval_outcome review(struct view *view, const struct approval_request *request, struct error *error)
{
    bool asks = request->answer == APPROVAL_ASK && terminal_is_interactive();

    if (!change_waits(view, request) && !request->leaves)
        return request->answer == APPROVAL_SHOW_ONLY || store_absences(view, error) ? APPROVAL_UNCHANGED
                                                                                    : APPROVAL_FAILED;
    view->gives = VIEW_DISK_KEPT;
    if (!compiles(view, request->flags, error)) {
        /* A workload that breaks the file must not be able to keep the approved form from starting. */
        bool can_go_on =
            request->answer == APPROVAL_ASK && !request->strict && (!view->met_unreviewed || request->leaves);

        if (can_go_on)
            error_print("snigate", error);
        return can_go_on ? APPROVAL_WAITS : APPROVAL_FAILED;
    }
    show(view, request, asks || request->answer != APPROVAL_ASK);
    if (request->answer != APPROVAL_YES && !(asks && terminal_confirm("Approve?")))
        return APPROVAL_WAITS;
    return store(view, false, error) ? APPROVAL_GIVEN : APPROVAL_FAILED;
}

enum approval_outcome approval_review(const struct project *project, const struct approval_request *request,
                                      struct error *error)
{
    struct view view;

    if (!project->root[0])
        return APPROVAL_UNCHANGED;
    if (!view_open(&view, project, !request->leaves, error))
        return APPROVAL_FAILED;

    enum approval_outcome outcome = review(&view, request, error);
    view_close(&view);
    return outcome;
}

static void warn(const struct project *project)
{
    struct error notice;

    if (project->nested[0]) {
        error_set(&notice, "%s is part of the project %s%s", project->nested, project->root,
                  approval_nested_differs(project) ? ", so its own policy does not count" : "");
        error_fix(&notice, "to make it a project of its own, run there: snigate trust --here");
        error_print("snigate", &notice);
    }
    if (project_is_user_home(project->root) && path_is_within(project->folder, project->root)) {
        error_set(&notice,
                  "this project is your home folder, so a container that mounts it can rewrite your approvals");
        error_fix(&notice, "give a container a subfolder only; `snigate run` protects them by itself");
        error_print("snigate", &notice);
    }
}

bool approval_offer(const struct project *project, const struct policy_flags *flags, bool yes, struct error *error)
{
    struct approval_request request = {.flags = flags, .answer = yes ? APPROVAL_YES : APPROVAL_ASK, .out = stderr};

    warn(project);
    return approval_review(project, &request, error) != APPROVAL_FAILED;
}
