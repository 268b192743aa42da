/* The sidecar: a container that holds a network namespace and its rules, for a workload that may be root. */
#pragma once

#include "container/workload.h"
#include "state/project.h"

/* No registry is at "localhost" by default, so a missing image is never fetched from a stranger's account. */
#define SIDECAR_IMAGE "localhost/snigate-sidecar"
#define SIDECAR_SERVICE "snigate"
#define SIDECAR_HELPER "/snigate-setup"
/* On a sidecar, and on a workload that `snigate sidecar` gates: the project's id. */
#define LABEL_PROJECT "dev.snigate.project"
/* On a sidecar: a digest of how it was made. */
#define LABEL_SIDECAR "dev.snigate.sidecar"

/* All that the helper keeps. Ends with NULL. */
extern const char *const sidecar_capabilities[];

/* Each may be NULL. */
struct sidecar_options {
    const char *direct; /* what may be reached without the gate, separated by commas */
    const char *gate;   /* the address of a gate that is not this host's */
};

/* The helper's arguments. */
void sidecar_add_command(struct string_list *words, const struct sidecar_options *options);
/* Makes the image unless it is current, and puts the helper where a workload can run `verify`. */
MUST_USE bool sidecar_make_image(const struct project *project, struct error *error);
/* Adds what `docker run` needs for any container that runs the helper from that image. */
void sidecar_add_flags(struct string_list *words, const struct project *project, bool with_own_gate);
/* Makes or starts the sidecar, with those of the flags that belong on it, and returns once its rules are in place. */
MUST_USE bool sidecar_up(const struct project *project, const char *name, const struct sidecar_options *options,
                         const struct run_flags *flags, struct error *error);
/* Removes this project's sidecar of that name, and no other kind of container. */
MUST_USE bool sidecar_down(const struct project *project, const char *name, struct error *error);
/* A mount's option, and the one through which a container sees what `snigate start` left. The caller frees them. */
MUST_USE char *sidecar_mount_flag(struct mount mount);
MUST_USE char *sidecar_handoff_flag(const struct project *project);

/* A compose file to lay over a project's own. */
struct override {
    const char *service;
    const json_t *model; /* the project's files */
    const struct mounts *mounts;
    const char *handoff;                   /* a mount's source; NULL when the gate is not this host's */
    const char *folder;                    /* sources are written relative to it; NULL for absolute paths */
    const char *project;                   /* the id to label the service with, or NULL */
    const struct sidecar_options *sidecar; /* NULL when the Feature applies the rules */
};

void override_write(struct buffer *out, const struct override *override);
