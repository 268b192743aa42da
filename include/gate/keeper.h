/* The keeper is a child process that does what the confined gate cannot: read the policy's files, and open the log.
 * It takes no input but one of four letters, and answers with a descriptor. */
#pragma once

#include "gate/gate.h"

#include <ev.h>
#include <sys/types.h>

struct gate;

/* A mapped policy image, and the remarks that came with it. Each list is a run of NUL-terminated strings. */
struct compiled {
    struct policy *policy;
    struct reader mapping, waiting, notices;
    uint64_t digest;
};

/* Compiles in a child, whose memory goes with it. Returns a descriptor for compiled_open, or -1. */
MUST_USE int compile_policy(const struct gate_options *options);
/* Closes the descriptor. Fails with the compiler's own error, if it had one. */
MUST_USE bool compiled_open(struct compiled *compiled, int fd, struct error *error);
void compiled_close(struct compiled *compiled);

enum keeper_request {
    KEEPER_COMPILE = 'c',
    KEEPER_OPEN_LOG = 'l', /* rotating it first, if it is full */
    KEEPER_COPY_RESOLV_CONF = 'r',
    KEEPER_TIDY_UP = 't',
};

struct keeper {
    pid_t pid;
    ev_io watcher; /* active while the keeper lives */
};

MUST_USE bool keeper_start(struct gate *gate, struct error *error);
/* The answer goes to reload_finish, log_reopened or the resolver, even if the keeper is gone. */
void keeper_ask(struct gate *gate, enum keeper_request request);
/* Has the control socket and the session's rules removed, and waits for that. */
void keeper_stop(struct gate *gate);
