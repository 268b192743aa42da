/* The project that a command concerns, and where its state is kept. Outside any project, the user stands for one. */
#pragma once

#include "base/file.h"

#include <limits.h>

/* Set for the command of `snigate run`. */
#define SANDBOX_VARIABLE "SNIGATE_RUN"

struct project {
    char root[PATH_MAX];   /* a real path; empty outside any project */
    char id[17];           /* 16 hex digits that follow from the root, or "user" */
    char name[64];         /* the root's last component, in printable ASCII, or "user" */
    char folder[PATH_MAX]; /* its own folder under $XDG_STATE_HOME/snigate */
    uint16_t port;         /* the stable port that `snigate init` gave it, or 0 */
    /* A folder below the root that looks like a project, but that the user never made one; or empty. */
    char nested[PATH_MAX];
};

enum project_file {
    PROJECT_LOG,
    PROJECT_CONTROL_SOCKET, /* always short enough for sun_path */
    PROJECT_PLACEHOLDERS,
    PROJECT_SESSION_FOLDER,
    PROJECT_CONTAINER_FOLDER, /* what `start` leaves for the project's containers, which mount it read-only */
    PROJECT_RECORD,
    PROJECT_APPROVAL,
    PROJECT_LAUNCH,      /* how `start` was last called */
    PROJECT_GATE_ERRORS, /* the standard error of a gate in the background */
};

struct project_path {
    char text[PATH_MAX];
};

/* Looks at and above `folder`, or the working one if that is NULL. Creates nothing.
 * A recorded project keeps its root, whatever marks a workload plants in it or removes from it. */
MUST_USE bool project_find(struct project *project, const char *folder, struct error *error);
/* The project whose root is this very folder, marked or not. Only the user's own word may lead here. */
MUST_USE bool project_at(struct project *project, const char *folder, struct error *error);
/* Describes the project with this real path, or the user's for an empty one. FILE_MISSING: it is not recorded. */
MUST_USE enum file_status project_look_up(struct project *project, const char *root, struct error *error);
MUST_USE bool project_by_id(struct project *project, const char *id, struct error *error);
/* Whether the folder holds a policy file at one of the places where a project's are looked for. */
bool project_has_policy_file(const char *folder);
/* NULL if the user has none. */
const char *project_user_home(void);
bool project_is_user_home(const char *folder);
/* Fails if the project's workload could write the state. The home folder passes, since no place is safe from
 * whoever may write all of it. */
MUST_USE bool project_check_state(const struct project *project, struct error *error);
/* $XDG_STATE_HOME/snigate, which no workload may write. */
MUST_USE bool project_state_home(struct project_path *home, struct error *error);
/* Creates the project's state folders, mode 0700. */
MUST_USE bool project_make_folders(const struct project *project, struct error *error);
/* Does that and records the project, which fixes its root. */
MUST_USE bool project_prepare(const struct project *project, struct error *error);
/* Gives the project a free port of its own, unless it has one. */
MUST_USE bool project_assign_port(struct project *project, struct error *error);
struct project_path project_path(const struct project *project, enum project_file file);
/* Every recorded project. The caller frees the array. */
MUST_USE bool project_list(struct project **projects, size_t *count, struct error *error);
/* The project whose running gate listens on this port, if there is one. */
MUST_USE bool project_holding_port(uint16_t port, struct project *holder);
/* Forgets the session layer. The gate calls it when it starts and when it stops. */
void project_clear_session(const struct project *project);
/* Does so if no gate runs, as after a run or a crash. The caller must not hold the project's start lock. */
void project_expire_session(const struct project *project);
/* Whether the control socket's folder is this user's alone, so that whoever listens there is this user. */
bool project_socket_is_private(const struct project *project);
/* A folder in the state home, beside the project's own. */
struct project_path project_shared_folder(const struct project *project, const char *name);
/* Holds the control sockets of every project, and nothing else. */
struct project_path project_socket_folder(const struct project *project);
/* The control socket of the private gate that process `pid` runs for this project; for 0, that of its own gate. */
struct project_path project_socket(const struct project *project, unsigned pid);
/* Removes the project's record, approval and port. Its log stays. */
MUST_USE bool project_forget(const struct project *project, struct error *error);

/* Whether a recorded project's folder was moved or deleted. */
bool project_is_gone(const struct project *project);

/* For messages. */
static inline const char *project_label(const struct project *project)
{
    return project->root[0] ? project->root : "this user";
}
