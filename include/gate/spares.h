/* TCP connections, made ahead, to far TLS hosts that are being used again and again. They save a hello a round trip. */
#pragma once

#include "base/hostname.h"
#include "base/list.h"
#include "net/dial.h"

#define SPARES_RECENT_HOSTS 32

struct gate;

struct spares {
    struct list all;
    size_t count, next_recent;
    struct {
        uint64_t hash;
        double when;
    } recent[SPARES_RECENT_HOSTS];
};

/* Notes that a dial succeeded, and makes a spare if the host is far and was just used before. */
void spares_note(struct gate *gate, const struct hostname *name, const struct dial *dial);
/* A spare to one of the dial's addresses, or -1. It sets the dial's outcome, and makes the next spares. */
MUST_USE int spares_take(struct gate *gate, const struct hostname *name, struct dial *dial);
void spares_drop(struct gate *gate);
