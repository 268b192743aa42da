/* What the helper is told: which gate, whose it must be, and what may be reached without it.
 * One syntax, lines of key=value, serves the configuration file, the host's note and the memo kept in the rules. */
#pragma once

#include "base/error.h"
#include "base/memory.h"
#include "base/target.h"

#define SETUP_PROGRAM "snigate-setup"
#define SETUP_CONFIG_FOLDER "/etc/snigate"
#define SETUP_CONFIG SETUP_CONFIG_FOLDER "/setup.conf"
#define SETUP_HOST_FOLDER "/run/snigate-host"
#define SETUP_HOST_NOTE SETUP_HOST_FOLDER "/gate"
#define SETUP_DIRECT_MAX 64
/* A value has to fit in a rule's comment. */
#define SETUP_VALUE_MAX 110

/* A name or a range, on one port or (0) on all. */
struct direct {
    struct hostname name;
    struct range range;
    uint16_t port;
};

/* Zeroed, it says nothing. */
struct settings {
    struct target gate; /* its port may be 0 */
    char project[SETUP_VALUE_MAX + 1];
    struct direct direct[SETUP_DIRECT_MAX];
    size_t direct_count;
    bool if_configured;

    uint16_t port; /* the host's note alone has this */

    /* What the last run learnt; the memo alone has these. */
    struct target environment; /* what a variable named */
    struct target sought;      /* the host that was looked for, */
    struct address found;      /* and where it was */
    bool environment_was_bad, met_stranger;
};

enum settings_source {
    SETTINGS_CONFIG = 1 << 0, /* also the command line */
    SETTINGS_HOST = 1 << 1,
    SETTINGS_MEMO = 1 << 2,
};

static inline bool target_is_set(const struct target *target)
{
    return target_is_name(target) || target_is_address(target);
}

MUST_USE bool settings_set(struct settings *settings, enum settings_source source, struct reader key,
                           struct reader value, struct error *error);
/* `name` is for messages. */
MUST_USE bool settings_parse(struct settings *settings, enum settings_source source, const char *name,
                             struct reader text, struct error *error);
/* The lines that settings_parse reads back as a memo. */
void settings_write_memo(const struct settings *settings, struct string_list *lines);
MUST_USE bool settings_parse_gate(struct target *gate, struct reader text, struct error *error);
/* Whether they name a gate, a project or an exception. */
bool settings_choose_anything(const struct settings *settings);
bool settings_same_direct(const struct settings *a, const struct settings *b);
