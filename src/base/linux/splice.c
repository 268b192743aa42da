#include "base/splice.h"

#include <fcntl.h>
#include <unistd.h>

bool splice_pipe_open(struct splice_pipe *pipe)
{
    int ends[2];

    if (pipe2(ends, O_NONBLOCK | O_CLOEXEC) != 0)
        return false;
    /* The kernel refuses once the user is past fs.pipe-user-pages-soft. */
    if (fcntl(ends[0], F_SETPIPE_SZ, (int)SPLICE_PIPE_SIZE) < 0) {
        close(ends[0]);
        close(ends[1]);
        return false;
    }
    *pipe = (struct splice_pipe){.out = ends[0], .in = ends[1]};
    return true;
}

ssize_t splice_move(int from, int to, size_t most)
{
    return splice(from, NULL, to, NULL, most, SPLICE_F_MOVE | SPLICE_F_NONBLOCK);
}
