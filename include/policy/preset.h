/* The named lists of hosts that ship with snigate. Each is a host file in presets/, built into the program. */
#pragma once

#include "base/error.h"
#include "base/reader.h"

struct preset {
    const char *name;
    const char *text; /* the host file, whose first line is a comment that describes it */
};

struct preset_host {
    struct reader rule; /* in canonical form */
    bool shared;        /* it serves or accepts anyone's content, so data can leave through it */
    uint32_t line;
};

/* In the order of their names. Ends with an entry whose name is NULL. */
extern const struct preset presets[];

/* The error for an unknown name suggests the likely one. */
MUST_USE const struct preset *preset_find(struct reader name, struct error *error);
struct reader preset_summary(const struct preset *preset);
/* Start with `rest` as the preset's text and `host` zeroed. */
MUST_USE bool preset_next_host(struct reader *rest, struct preset_host *host);
