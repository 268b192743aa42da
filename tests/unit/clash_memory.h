/* Loads a Clash policy from text, for tests and fuzz targets. */
#pragma once

#include "policy/clash.h"
#include "policy_memory.h"

#define MEMORY_CLASH_FILE "/project/" CLASH_PROJECT_FILE

static inline struct clash *load_clash_text(struct reader text, const char *sandbox, struct error *error)
{
    struct memory_file files[] = {{MEMORY_CLASH_FILE, text}, {0}};
    struct policy_sources sources = {.flags = &(struct policy_flags){.sandbox = sandbox},
                                     .project_root = "/project",
                                     .read = read_from_memory,
                                     .context = files};

    return clash_load(&sources, NULL, error);
}
