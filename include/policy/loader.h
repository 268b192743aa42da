/* What the readers of a policy's sources share while policy_load runs. */
#pragma once

#include "policy/builder.h"
#include "policy/load.h"

struct loader {
    const struct policy_sources *sources;
    struct builder *builder;
    struct string_list *notices;
    struct error *error;
    size_t bytes_read;
    bool found;          /* some source held a policy, if only an empty one */
    bool enforce_pinned; /* by the system's file */
};

/* Where rules go, and the ports of those that name none. */
struct destination {
    enum layer layer;
    enum rule_list list;
    const struct port_set *ports;
};

/* Reads through the sources, within a limit on all files together. */
MUST_USE enum file_status loader_read(struct loader *loader, const char *path, struct buffer *text, bool *in_project);
PRINTF_LIKE(2) void loader_notice(struct loader *loader, const char *format, ...);
/* The absolute form of a path that may start with "~/". It is relative to the folder of the file `beside`, or to the
 * working one if that is NULL. The caller frees it. */
MUST_USE char *loader_resolve(struct loader *loader, struct reader path, const char *beside);

static inline bool loader_has_seen_enough(const struct loader *loader, size_t rule_count)
{
    return loader->sources->skim && rule_count >= POLICY_SKIM_RULES;
}

size_t loader_add_group(struct loader *loader, const char *file, const struct destination *to);
/* Adds the rules of a host file's text, and their number to `*count`. */
MUST_USE bool loader_add_hosts(struct loader *loader, const char *file, struct reader text,
                               const struct destination *to, size_t *count);
/* Reads a host file that a flag or a variable names. */
MUST_USE bool loader_add_host_file(struct loader *loader, struct reader path, const struct destination *to,
                                   size_t *count);
/* Adds the rules of a flag or a variable, which commas or spaces divide. */
MUST_USE bool loader_add_words(struct loader *loader, const char *label, const char *words,
                               const struct destination *to, size_t *count);

/* Adds the port that the text names. */
MUST_USE bool port_set_add(struct port_set *set, struct reader text, struct error *error);

/* Reads a file with a `proxy:` section, and the files and presets that it names. May free the text early. */
MUST_USE bool config_read(struct loader *loader, const char *path, enum layer layer, bool in_project,
                          struct buffer *text);
MUST_USE bool clearance_read(struct loader *loader);
