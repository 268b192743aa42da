/* Short, blocking conversations, each under a time limit. */
#pragma once

#include "base/address.h"
#include "base/buffer.h"
#include "base/error.h"
#include "setup/settings.h"

#define CLIENT_PATIENCE_SECONDS 3

/* snigate.internal:80, which the rules send to the gate. */
extern const struct endpoint gate_by_redirect;

enum gate_answer {
    GATE_ANSWERED,
    GATE_DOWN,
    GATE_SILENT,   /* as behind a firewall that drops */
    GATE_STRANGER, /* something answered, but no gate */
};

struct gate_identity {
    char version[32];
    char project[SETUP_VALUE_MAX + 1];
    char name[128];
    bool enforces, allowlist;
};

/* A socket whose calls time out, or -1. */
MUST_USE int client_socket(const struct address *like, int type);
/* These leave errno set on failure. */
MUST_USE bool client_connect(int fd, const struct endpoint *endpoint);
MUST_USE bool client_bind(int fd, const struct endpoint *endpoint);
/* Connects, sends, and reads a datagram or to the end, up to 4 KiB. False if that failed before a byte came. */
MUST_USE bool client_exchange(int fd, const struct endpoint *endpoint, struct reader request, struct buffer *reply);

/* Whether the call that just failed ran out of time. */
bool client_timed_out(void);

/* The error is set, with its fix, unless the gate answered. */
MUST_USE enum gate_answer gate_identify(int fd, const struct endpoint *gate, struct gate_identity *identity,
                                        struct error *error);
/* Fails unless `project` is empty or the gate's. */
MUST_USE bool gate_serves(const struct gate_identity *identity, const char *project, struct error *error);
