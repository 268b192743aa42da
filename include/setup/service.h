/* The two processes that stay behind: the forwarder, and the resolver that follows `direct` names. */
#pragma once

#include "base/common.h"

#include <sys/types.h>

/* What the forwarder tells a client that was not redirected to it. */
#define FORWARDER_GREETING "snigate forwarder\n"

/* Zeroed, it is not open. Its owner keeps the socket, so that the port stays taken if the child dies. */
struct service {
    int socket;
    pid_t child;
    const char *name;
    void (*run)(int socket);
    bool keeps_net_admin;
};

struct services {
    struct service forwarder, resolver;
};

/* These bind the service's port, and leave errno set on failure: EADDRINUSE if it may be running already. */
MUST_USE bool forwarder_open(struct service *service);
MUST_USE bool resolver_open(struct service *service);
bool forwarder_is_running(void);

/* Runs it in a child that has left the caller's session and given up its privileges. Does nothing if it is not open,
 * or runs already. */
MUST_USE bool service_start(struct service *service);
/* Leaves the child running. */
void service_close(struct service *service);
void service_stop(struct service *service);
