/* Loading a policy through a view. review.c gives approvals, and amend.c approves the user's own edits. */
#include "state/approval.h"

#include "base/escape.h"
#include "state/view.h"

#include <stdlib.h>

static void add_option(struct buffer *out, const char *name, const char *value)
{
    buffer_printf(out, " --%s ", name);
    escape_shell(out, value);
}

void approval_add_trust_command(struct buffer *out, const struct policy_flags *flags)
{
    buffer_add_text(out, "snigate trust");
    if (flags->config)
        add_option(out, "config", flags->config);
    for (size_t i = 0; i < flags->allow_files.count; i++)
        add_option(out, "allow-file", flags->allow_files.items[i]);
}

/* The user is looking at the files on disk, which are not the ones that failed to load. */
static void mention_waiting(const struct view *view, const struct policy_flags *flags, struct error *error)
{
    struct buffer command = {0};

    approval_add_trust_command(&command, flags);
    if (view->met_unreviewed)
        error_fix(error, "review it: %s", buffer_text(&command));
    else if (view->waiting->count > 0 && !approval_waits_elsewhere(view->waiting->items[0]))
        error_fix(error, "a change to %s waits for approval; review it: %s", view->waiting->items[0],
                  buffer_text(&command));
    buffer_free(&command);
}

static struct policy *load(const struct project *project, const struct policy_flags *flags, bool may_be_empty,
                           bool skim, struct string_list *waiting, struct string_list *notices, struct error *error)
{
    struct view view;

    if (!view_open(&view, project, true, error))
        return NULL;
    view.waiting = waiting;
    view.skim = skim;

    struct policy_sources sources = view_sources(&view, flags, may_be_empty);
    struct policy *policy = policy_load(&sources, notices, error);
    if (!policy && waiting)
        mention_waiting(&view, flags, error);
    view_close(&view);
    return policy;
}

struct policy *approval_load(const struct project *project, const struct policy_flags *flags, bool may_be_empty,
                             struct string_list *waiting, struct string_list *notices, struct error *error)
{
    return load(project, flags, may_be_empty, false, waiting, notices, error);
}

struct policy *approval_skim(const struct project *project, const struct policy_flags *flags, bool may_be_empty,
                             struct string_list *waiting, struct string_list *notices, struct error *error)
{
    return load(project, flags, may_be_empty, true, waiting, notices, error);
}

bool approval_nested_differs(const struct project *project)
{
    struct snapshot approved, disk = {0};
    struct error ignored;

    if (!project->nested[0] || !project_has_policy_file(project->nested))
        return false;

    bool same = snapshot_open(&approved, project, &ignored) && snapshot_is_on_disk(&approved, project->nested, &disk);
    /* An approval made under --config knows nothing of the usual files. */
    for (const char *const *name = policy_project_files; same && *name; name++)
        same = snapshot_same(snapshot_find(&approved, *name), snapshot_look(&disk, project->nested, *name));
    snapshot_free(&approved);
    snapshot_free(&disk);
    return !same;
}

struct policy *approval_load_as_written(const struct project *project, const struct policy_flags *flags,
                                        struct string_list *notices, struct error *error)
{
    struct policy_sources sources;

    if (!approval_sources_open_as_written(&sources, project, error))
        return NULL;
    sources.flags = flags;

    struct policy *policy = policy_load(&sources, notices, error);
    approval_sources_close(&sources);
    return policy;
}

static const struct policy_flags no_flags;

bool approval_sources_open(struct policy_sources *sources, const struct project *project, struct error *error)
{
    struct view *view = must_allocate(1, sizeof *view);

    if (!view_open(view, project, true, error)) {
        free(view);
        return false;
    }
    *sources = view_sources(view, &no_flags, false);
    return true;
}

bool approval_sources_open_as_written(struct policy_sources *sources, const struct project *project,
                                      UNUSED struct error *error)
{
    struct view *view = must_allocate(1, sizeof *view);

    view->project = project;
    view->session_folder = project_path(project, PROJECT_SESSION_FOLDER);
    view->gives = VIEW_DISK;
    *sources = view_sources(view, &no_flags, false);
    return true;
}

void approval_sources_close(struct policy_sources *sources)
{
    view_close(sources->context);
    free(sources->context);
    sources->context = NULL;
}
