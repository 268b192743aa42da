/* Sockets as this program wants them: non-blocking, closed on exec, and never delayed by Nagle's algorithm. */
#pragma once

#include "base/address.h"

#include <sys/types.h>

/* Whether the call that just failed should be made again when the socket is ready. */
bool socket_would_block(void);
bool socket_set_option(int fd, int level, int name, int value);
/* Makes the kernel probe an idle peer, so that a dead one is found and NAT entries stay alive. */
void socket_keep_alive(int fd);
/* Closes with a reset. */
void socket_reset(int fd);
/* Makes the socket count as writable only once all that was written to it has been sent. */
void socket_wake_when_sent(int fd);
/* Whether all of a short message went into the socket's buffer. */
bool socket_send_whole(int fd, struct reader bytes);
/* The socket's pending error, as a value of errno. */
int socket_error(int fd);
MUST_USE bool socket_local_endpoint(int fd, struct endpoint *endpoint);

/* The platform's part. These return -1 and set errno on failure. */
MUST_USE int socket_open(int family, int type);
MUST_USE int socket_accept(int listener, struct endpoint *peer);
void socket_set_idle_seconds(int fd, int seconds);
bool socket_has_unsent(int fd);
/* What the client dialled, before any redirect in its own network namespace. */
MUST_USE bool socket_original_destination(int fd, struct endpoint *destination);
