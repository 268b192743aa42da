/* The running gate: what its parts share. gate.c owns it. */
#pragma once

#include "gate/clients.h"
#include "gate/control.h"
#include "gate/gate.h"
#include "gate/keeper.h"
#include "gate/listeners.h"
#include "gate/log.h"
#include "gate/placeholders.h"
#include "gate/spares.h"
#include "net/interfaces.h"

struct gate {
    const struct gate_options *options;
    struct ev_loop *loop;
    int64_t started_ms;

    struct compiled compiled; /* a reload replaces it: keep no pointer into it across the loop's turns */
    struct keeper keeper;
    struct listeners listeners;
    struct control control;
    struct log log;
    struct clients clients;
    struct placeholders placeholders;
    struct spares spares;
    struct interfaces interfaces;
    struct resolver *resolver;
    struct relay_pool *relays;

    struct list sessions;  /* connections that are not yet relayed */
    struct list asks;      /* those of them that wait for the user */
    struct list streams;   /* connections that are, oldest first */
    struct list questions; /* DNS queries over UDP that wait for the resolver */
    struct buffer scratch; /* for a message that is built and sent in one go */

    /* Reloads are numbered, so that whoever asks for one hears of one that began afterwards. */
    uint64_t reloads_wanted, reloads_begun, reloads_done;
    bool needs_restart; /* a reload changed a setting that is read only at the start */
};

static inline const struct settings *gate_settings(const struct gate *gate)
{
    return policy_settings(gate->compiled.policy);
}

static inline bool gate_is_private(const struct gate *gate)
{
    return gate->options->socket_count > 0;
}

/* The emptied scratch buffer. */
static inline struct buffer *gate_scratch(struct gate *gate)
{
    buffer_clear(&gate->scratch);
    return &gate->scratch;
}
