/* A project's files as one command sees them: approved, and on disk. For src/state alone. */
#pragma once

#include "policy/load.h"
#include "state/locate.h"
#include "state/snapshot.h"

struct view {
    const struct project *project;
    struct snapshot approved;
    struct snapshot disk;    /* the files that may have to be shown and approved */
    struct snapshot sibling; /* with nothing approved here, what another worktree approved; never in force */
    struct project_path session_folder;
    enum view_form {
        VIEW_APPROVED,
        VIEW_DISK,
        VIEW_DISK_KEPT, /* each file is read once, into `disk` */
    } gives;
    struct string_list *waiting; /* if set, each approved file that is read is compared with the disk */
    bool skim;
    bool met_unreviewed;
};

/* Without `inherit`, a worktree's approval is never taken over. */
MUST_USE bool view_open(struct view *view, const struct project *project, bool inherit, struct error *error);
struct policy_sources view_sources(struct view *view, const struct policy_flags *flags, bool may_be_empty);
/* What a file on disk is compared with; NULL if nothing is known of it. */
const struct snapshot_file *view_baseline(const struct view *view, const char *path);
/* Whether the file needs a first yes before anything can be said of it. Sets the error if so. */
bool view_is_unreviewed(struct view *view, const char *path, struct error *error);
MUST_USE bool view_locate(const struct project *project, struct location *location, const char *path,
                          struct error *error);
void view_close(struct view *view);
