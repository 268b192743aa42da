/* A gate in a process of its own, which serves one sandbox and ends with its caller at the latest. */
#pragma once

#include "sandbox/sandbox.h"

struct gate_report;

struct private_gate {
    pid_t pid;
    int channel;
    struct gate_report *report; /* memory shared with the gate */
};

/* Returns when the gate listens. It takes over the sockets. */
MUST_USE bool private_gate_start(struct private_gate *gate, const struct sandbox *sandbox,
                                 const struct gate_socket *sockets, size_t count, struct error *error);
/* Stops a gate that started, and says on standard error what it refused. */
void private_gate_finish(struct private_gate *gate);
