/* Loads a policy from files that exist only in memory, for tests and fuzz targets. */
#pragma once

#include "policy/load.h"

#include <stdlib.h>
#include <string.h>

#define MEMORY_USER_FILE "/config/snigate/config.yaml"
#define MEMORY_PROJECT_FILE "/project/" POLICY_PROJECT_FILE
#define MEMORY_SESSION_FILE "/session/" POLICY_SESSION_FILE

/* A list of these ends with a NULL path. */
struct memory_file {
    const char *path;
    struct reader text;
};

static inline enum file_status read_from_memory(void *context, const char *path, struct buffer *out, bool *in_project,
                                                UNUSED struct error *error)
{
    *in_project = path_is_within(path, "/project");
    for (const struct memory_file *file = context; file->path; file++) {
        if (strcmp(file->path, path) == 0) {
            buffer_add_reader(out, file->text);
            return FILE_OK;
        }
    }
    return FILE_MISSING;
}

static inline struct policy *load_from_memory(struct memory_file *files, struct error *error)
{
    struct policy_sources sources = {&(struct policy_flags){0}, "/project",      "/session", true,
                                     .read = read_from_memory,  .context = files};

    setenv("XDG_CONFIG_HOME", "/config", 1);
    return policy_load(&sources, NULL, error);
}

static inline struct policy *load_project_text(struct reader text, struct error *error)
{
    return load_from_memory((struct memory_file[]){{MEMORY_PROJECT_FILE, text}, {0}}, error);
}
