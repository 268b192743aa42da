#include "base/splice.h"

#include <errno.h>

bool splice_pipe_open(UNUSED struct splice_pipe *pipe)
{
    return false;
}

ssize_t splice_move(UNUSED int from, UNUSED int to, UNUSED size_t most)
{
    errno = ENOSYS;
    return -1;
}
