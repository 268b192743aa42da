/* The gate's side of its control socket. state/control.h describes the messages. */
#pragma once

#include "base/list.h"
#include "base/reader.h"
#include "state/project.h"

#include <ev.h>

struct gate;

struct control {
    ev_io listener;
    struct list connections;
    size_t watchers, answerers;
    uint64_t last_ask_id;
};

struct project_path control_path(const struct gate *gate);
MUST_USE bool control_open(struct gate *gate, struct error *error);
void control_close(struct gate *gate);
void control_tick(struct gate *gate);

/* Sends a line to everyone who watches. */
void control_broadcast(struct gate *gate, struct reader line);
/* Answers those who wait for the reload that has just ended. `error` is NULL if it succeeded. */
void control_reloaded(struct gate *gate, size_t cut, const struct error *error);
