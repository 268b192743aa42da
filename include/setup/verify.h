/* The probes of `verify`. They need no privilege, change nothing, and send nothing past the first hop but to the gate.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/memory.h"

enum finding_level {
    FINDING_OK,
    FINDING_WARN,
    FINDING_FAIL,
};

struct findings {
    bool json;
    size_t counts[FINDING_FAIL + 1];
    struct buffer text;
};

/* `probe` is a stable id. `fix` may be NULL. */
PRINTF_LIKE(5)
void finding(struct findings *findings, const char *probe, enum finding_level level, const char *fix,
             const char *format, ...);

/* Whether any process of this container could hold the capability. */
bool container_has_capability(int capability);
bool user_can_write(const char *path);
/* Adds the path of each entry. */
void list_folder(const char *folder, struct string_list *paths);

void probe_network(struct findings *findings);
void probe_privileges(struct findings *findings);
void probe_ways_to_host(struct findings *findings);
