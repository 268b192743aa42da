/* A project's policy files count only in the form that the user approved. This module keeps that form. */
#pragma once

#include "policy/load.h"
#include "state/project.h"

#include <stdio.h>

/* The policy in force. Files that differ from their approved form are added to `waiting`, relative to the root.
 * Another project's file counts as it was approved there, and is added by its whole path.
 * Fails, saying so, when the project has policy files and none was ever approved. */
MUST_USE struct policy *approval_load(const struct project *project, const struct policy_flags *flags,
                                      bool may_be_empty, struct string_list *waiting, struct string_list *notices,
                                      struct error *error);

/* The same, but quick however many rules there are, and not for verdicts: see `skim` in policy/load.h. */
MUST_USE struct policy *approval_skim(const struct project *project, const struct policy_flags *flags,
                                      bool may_be_empty, struct string_list *waiting, struct string_list *notices,
                                      struct error *error);

static inline bool approval_waits_elsewhere(const char *waiting_file)
{
    return waiting_file[0] == '/';
}

/* Whether the project's nested folder has a policy other than the project's own, which its worktrees would have. */
bool approval_nested_differs(const struct project *project);

/* The policy as it stands on disk, approved or not. */
MUST_USE struct policy *approval_load_as_written(const struct project *project, const struct policy_flags *flags,
                                                 struct string_list *notices, struct error *error);

/* If a change waits, shows it as a diff and approves it: at once with `yes`, or else by asking at a terminal.
 * With neither, the change goes on waiting, which is no failure. */
MUST_USE bool approval_offer(const struct project *project, const struct policy_flags *flags, bool yes,
                             struct error *error);

struct approval_request {
    const struct policy_flags *flags;
    enum approval_answer {
        APPROVAL_ASK, /* at a terminal; with none, the change goes on waiting */
        APPROVAL_YES,
        APPROVAL_SHOW_ONLY,
    } answer;
    bool every_file; /* look also at approved files that these flags do not bring in */
    bool strict;     /* a change that does not compile is a failure, even if it could go on waiting */
    /* The project is not yet one, and this is the root of the one that it leaves if approved; or NULL. */
    const char *leaves;
    FILE *out; /* for the diff */
};

enum approval_outcome {
    APPROVAL_UNCHANGED,
    APPROVAL_GIVEN,
    APPROVAL_WAITS,
    APPROVAL_FAILED,
};

/* approval_offer, with every choice open. */
MUST_USE enum approval_outcome approval_review(const struct project *project, const struct approval_request *request,
                                               struct error *error);
/* Appends the `snigate trust` line that reviews the files which these flags bring in. */
void approval_add_trust_command(struct buffer *out, const struct policy_flags *flags);

/* Reads files as approval_load does, with no policy compiled: one mapping, and no look at an approved file on disk.
 * Fills in the root, the session folder, `read` and `context`, and empty flags, which the caller may replace.
 * A project's file that exists and was never reviewed reads as FILE_FAILED. The project must outlive the sources. */
MUST_USE bool approval_sources_open(struct policy_sources *sources, const struct project *project, struct error *error);
/* The same, but files are read as they stand on disk. */
MUST_USE bool approval_sources_open_as_written(struct policy_sources *sources, const struct project *project,
                                               struct error *error);
void approval_sources_close(struct policy_sources *sources);

/* Appends the edited form of `before`, which is empty for a new file, to `after`. It may be called twice.
 * An empty result removes the file. */
typedef bool approval_editor(void *context, struct reader before, struct buffer *after, struct error *error);

/* Edits a policy file, named by an absolute path, and approves that edit and no other. A crash at any moment leaves
 * the old state or the new one. Outside any project, as for the user's or the session's file, it is a plain atomic
 * edit, with no lock, which creates the file's folder.
 *
 * If the file has a change waiting, the approved form and the file are each edited, and that change goes on waiting,
 * which `waits` (it may be NULL) reports; a waiting file that is gone, or that the editor rejects, is left as it is.
 * Fails for a project's file that exists and was never reviewed: call approval_offer first. */
MUST_USE bool approval_edit(const struct project *project, const char *path, approval_editor *editor, void *context,
                            bool *waits, struct error *error);
