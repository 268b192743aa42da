/* UDP whose reply leaves from the address that the query came to. */
#pragma once

#include "base/address.h"

#include <sys/types.h>

struct datagram_path {
    union socket_address peer;
    socklen_t peer_length;
    struct address local;
    unsigned interface;
};

/* Makes the kernel say where a socket's packets arrive. It serves TCP listeners too. */
MUST_USE bool datagram_ask_for_arrival(int fd, int family);
/* Like recv. */
MUST_USE ssize_t datagram_receive(int fd, void *data, size_t size, struct datagram_path *path);
/* A reply that cannot be sent is dropped: the client asks again. */
void datagram_reply(int fd, const struct datagram_path *path, struct reader reply);
/* Fills `local` and `interface` from a message's control data. */
void datagram_read_arrival(struct msghdr *message, struct datagram_path *path);
