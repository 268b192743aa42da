/* The gate as its callers see it: `serve`, `start` and `run`. */
#pragma once

#include "policy/load.h"
#include "state/project.h"

/* A listening socket that the caller made, perhaps in another network namespace. Whoever reaches it is served.
 * Over TCP, the address and port that the client dialled say what it wants; UDP is DNS. */
struct gate_socket {
    int fd;
    enum gate_socket_kind {
        GATE_SOCKET_TRANSPARENT,
        GATE_SOCKET_PROXY,
        GATE_SOCKET_DNS_UDP,
    } kind;
};

struct gate_options {
    const struct project *project;

    /* Compiles the policy, at the start and for each reload. It runs in a process of its own, outside the gate's
     * confinement. Files whose change waits for approval go in `waiting`. */
    struct policy *(*load)(void *context, struct string_list *waiting, struct string_list *notices,
                           struct error *error);
    void *load_context;

    /* These take the place of the policy's settings, unless they are NULL. A log of "-" is standard output. */
    const char *listen, *proxy_listen, *log;
    /* Also show the log on standard output. */
    bool echo;

    /* With sockets, the gate is private: it owns and serves these alone, beside the project's own gate if that runs. */
    const struct gate_socket *sockets;
    size_t socket_count;

    /* The gate stops when this descriptor becomes readable or is hung up; -1 for none. */
    int stop_fd;

    /* Optional. Called once the gate listens, before it confines itself. A port of 0 means no such listener. */
    bool (*ready)(void *context, const struct endpoint *listen, const struct endpoint *proxy_listen,
                  struct error *error);
    void *ready_context;

    /* Optional. Called for each refusal, under confinement. The address may be NULL. */
    void (*refused)(void *context, enum reason reason, const struct target *target, const struct address *address);
    void *refused_context;
};

/* Runs until it is stopped. It confines the calling process, which can do little afterwards but exit. */
MUST_USE enum exit_status gate_run(const struct gate_options *options, struct error *error);
