/* Moves bytes between sockets through a pipe, without copying them, where the platform can. */
#pragma once

#include "base/common.h"

#include <sys/types.h>

#define SPLICE_PIPE_SIZE MIB

struct splice_pipe {
    int out, in;
};

/* Fails where there is no splice, or no pipe large enough to beat copying. */
MUST_USE bool splice_pipe_open(struct splice_pipe *pipe);
/* Like read or write. One of the two descriptors is a pipe's. */
ssize_t splice_move(int from, int to, size_t most);
