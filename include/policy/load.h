/* Finds the policy's files, in every layer, and compiles them. Also reads clearance's variables. */
#pragma once

#include "base/file.h"
#include "base/memory.h"
#include "policy/policy.h"

#define POLICY_FILE_MAX (64 * MIB)
/* No variable or flag changes this path, so that none can lift the ceiling. */
#define POLICY_SYSTEM_FILE "/etc/snigate/config.yaml"
#define POLICY_PROJECT_FILE ".snigate.yaml"
#define POLICY_SESSION_FILE "session.yaml"
#define POLICY_SKIM_RULES 1000

/* What the user gave on the command line. */
struct policy_flags {
    const char *config;
    struct string_list allow;
    struct string_list allow_files;
    const char *sandbox; /* the name of a Clash :sandbox, whose rules replace all others but the denies; or NULL */
};

struct policy_sources {
    const struct policy_flags *flags;
    const char *project_root;   /* a real path, or NULL outside any project */
    const char *session_folder; /* may hold session.yaml and session.sexpr; or NULL */
    bool may_be_empty;          /* with no policy at all, give an empty allowlist instead of an error */
    /* Take only the first POLICY_SKIM_RULES of each list of allows or denies. Such a policy tells its files, mode,
     * settings and asks at little cost, but its verdicts are not to be relied on. */
    bool skim;

    /* Every file is read, and its presence tested, through this alone, by an absolute path whose links are not
     * resolved. So the caller can put an approved form in place of what is on disk. `in_project` says that the file
     * is one that the workload could write, which makes it a project's file however it was named. */
    enum file_status (*read)(void *context, const char *path, struct buffer *out, bool *in_project,
                             struct error *error);
    void *context;
};

/* The paths, relative to a project's root, at which its policy files are looked for. Ends with NULL. */
extern const char *const policy_project_files[];

/* Whether the file is one of human's, in which only `proxy:` is ours. */
bool policy_file_is_humans(const char *path);
/* The path of the user's file, which the caller frees, or NULL if the user has no home. */
MUST_USE char *policy_user_file(void);

/* The caller frees the policy, which owns its image. Remarks for the user are added to `notices`. */
MUST_USE struct policy *policy_load(const struct policy_sources *sources, struct string_list *notices,
                                    struct error *error);
