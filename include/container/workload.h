/* What a container's definition says of it, whether that is devcontainer.json, `docker run` or a compose service. */
#pragma once

#include "container/compose.h"
#include "container/run_flags.h"

#define WORKLOAD_MOUNTS_MAX 256

struct mount {
    const char *source; /* an absolute path without its first slash; NULL for an empty folder that hides another */
    const char *target; /* may hold variables */
    bool read_only;
};

struct mounts {
    struct mount *items;
    size_t count;
};

/* Text that is not known is NULL. */
struct workload {
    /* Set by the caller: the project's root, and the folder below it in which `docker run` is called. */
    const char *root, *folder;

    const char *user, *image;
    const char *dockerfile; /* below the root */
    bool shares_host_network;
    const char *joins;  /* a network_mode that leads to another container's network, which no sidecar can take over */
    bool bars_sudo;     /* by no-new-privileges, or a capability that it lacks */
    const char *hazard; /* the first setting that lets it reach past any rule */
    struct mounts binds;
    const char *unknown_source, *unknown_target; /* of a writable mount whose source is a variable */
    struct string_list host_files; /* below the root: what the host reads or runs when it makes the container */
    struct string_list strings;    /* owns the text above */
};

void workload_note_hazard(struct workload *workload, const char *what, const char *detail);
void workload_note_capability(struct workload *workload, const char *capability);
void workload_note_security_option(struct workload *workload, const char *option);
/* Notes a hazard if a mount shows it the files by which snigate itself is governed. */
void workload_note_own_files(struct workload *workload);
/* A path relative to `folder`, which is below the root. Returns it from the root, or NULL if it lies outside. */
const char *workload_note_host_file(struct workload *workload, const char *folder, const char *path);
/* A source that starts with a dot is relative to `folder`; with ${localWorkspaceFolder}, to the root. */
void workload_note_mount(struct workload *workload, const char *folder, const char *source, const char *target,
                         bool read_only);
/* In the form of --mount: "type=bind,source=...,target=...". */
void workload_read_mount(struct workload *workload, const char *text);
/* In the form of --volume: SOURCE:TARGET[:OPTION,...]. */
void workload_read_volume(struct workload *workload, const char *folder, const char *text);
void workload_read_flags(struct workload *workload, const struct run_flags *flags);
/* `files` are those that the model was read from. */
void workload_read_service(struct workload *workload, const json_t *model, const json_t *service,
                           const struct string_list *files);
/* Fails if no rule could hold it. `accept_hazard` leaves the host's network as the only cause. */
MUST_USE bool workload_check(struct workload *workload, bool accept_hazard, struct error *error);
/* A sidecar trusts the hosts file that it starts with, so that must be new, and not another container's. */
MUST_USE bool workload_check_for_sidecar(const struct workload *workload, struct error *error);
void workload_free(struct workload *workload);

void mounts_add(struct mounts *mounts, struct mount mount);
/* Adds the mounts that keep the workload from changing its host_files, or moving them or a mount's source aside. */
MUST_USE bool workload_guard(struct workload *workload, struct mounts *guards, struct error *error);
/* The top of the repository that holds the root, in the form of a mount's source. The workload owns it. */
const char *workload_repository(struct workload *workload);
