/* `snigate check --exec`, `--read` and `--write`: what a hook would answer, and the rule that decides. */
#pragma once

#include "policy/load.h"
#include "state/project.h"

enum hook_question {
    HOOK_EXEC, /* of a shell line */
    HOOK_READ,
    HOOK_WRITE,
};

/* Judges by the policy as written, prints the answer, and returns the exit status. EXIT_USAGE sets the error. */
int hook_check(const struct project *project, const struct policy_flags *flags, enum hook_question question,
               const char *subject, bool json, struct string_list *notices, struct error *error);
