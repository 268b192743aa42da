/* One devcontainer.json: what it describes, and the edits that put it behind the gate. */
#pragma once

#include "container/changes.h"
#include "container/jsonc.h"
#include "container/workload.h"

#define DEVCONTAINER_FOLDER ".devcontainer"
#define DEVCONTAINER_FILE DEVCONTAINER_FOLDER "/devcontainer.json"
#define DEVCONTAINERS_MAX 32
#define BASENAME_VARIABLE "${localWorkspaceFolderBasename}"

enum method {
    METHOD_NONE,
    METHOD_FEATURE,
    METHOD_SIDECAR,
};

struct devcontainer {
    const char *path, *folder; /* below the root */
    struct jsonc config;
    struct workload workload;
    const char *feature;  /* the key by which this file would name the vendored Feature */
    const char *override; /* where its compose override belongs, below the root */

    /* With compose; otherwise `compose` is NULL. */
    struct string_list compose_files; /* below the root, and without the override */
    json_t *compose;
    const char *service;
};

/* Adds the project's configurations, from the places that the specification names. */
void devcontainer_find(const char *root, struct string_list *paths);
/* Reads the file alone. Free it whatever the result. */
MUST_USE bool devcontainer_open(struct devcontainer *container, const char *root, const char *path, struct reader text,
                                struct error *error);
/* Writes down the mount that the tools would choose. They choose by asking git, whose files a workload can write. */
void devcontainer_pin_workspace(struct devcontainer *container);
/* Fills in the workload, from the file and from the compose files that it names. */
MUST_USE bool devcontainer_describe(struct devcontainer *container, struct error *error);
void devcontainer_free(struct devcontainer *container);

/* Takes over the text, and frees it with the container. */
const char *devcontainer_keep(struct devcontainer *container, char *text);
void devcontainer_run_flags(const struct devcontainer *container, struct run_flags *flags);
/* The part of initializeCommand that runs snigate, or NULL. */
const struct jsonc_value *devcontainer_own_command(const struct devcontainer *container);
/* The Feature whose name, without registry and version, is this. */
const struct jsonc_value *devcontainer_feature_named(const struct devcontainer *container, const char *name);
/* How it is gated now. */
enum method devcontainer_method(const struct devcontainer *container);
/* Adds the words of a command in any of its three forms, split as roughly as a search for names needs. */
void devcontainer_command_words(const struct jsonc_value *command, struct string_list *words);
/* The lifecycle commands that run in the container. Ends with NULL. */
extern const char *const devcontainer_lifecycle[];

/* The method that suits it. The container owns the reason. */
enum method devcontainer_choose(struct devcontainer *container, const char **reason);
/* The remote user, if the container's own command may be root's and no setting asks for that; otherwise NULL. */
const char *devcontainer_user_in_roots_place(struct devcontainer *container);
/* Whether its image is known to bring docker-in-docker, whose label makes the container privileged. */
bool devcontainer_image_has_engine(struct devcontainer *container);
/* Takes out human's set-up. Returns the address of a gate that is not this host's, if the file names one. */
const char *devcontainer_convert_human(struct devcontainer *container, enum method method, struct string_list *notices);
/* Adds to the file what it lacks, and to `changes` the compose override. Remarks for the user go in `notices`. */
MUST_USE bool devcontainer_gate(struct devcontainer *container, enum method method, struct changes *changes,
                                struct string_list *notices, struct error *error);
