/* A project's policy files count only in the form that the user approved. This module keeps that form. */
#pragma once

#include "policy/load.h"
#include "state/project.h"

/* The policy in force. Files that differ from their approved form are added to `waiting`, relative to the root.
 * Fails, saying so, when the project has policy files and none was ever approved. */
MUST_USE struct policy *approval_load(const struct project *project, const struct policy_flags *flags,
                                      bool may_be_empty, struct string_list *waiting, struct string_list *notices,
                                      struct error *error);

/* The policy as it stands on disk, approved or not. */
MUST_USE struct policy *approval_load_as_written(const struct project *project, const struct policy_flags *flags,
                                                 struct string_list *notices, struct error *error);

/* If a change waits, shows it as a diff and approves it: at once with `yes`, or else by asking at a terminal.
 * With neither, the change goes on waiting, which is no failure. */
MUST_USE bool approval_offer(const struct project *project, const struct policy_flags *flags, bool yes,
                             struct error *error);
