#include "gate/outlet.h"

#include "base/socket.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

static void on_writable(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    outlet_flush(CONTAINER_OF(watcher, struct outlet, watcher));
}

void outlet_init(struct outlet *outlet, struct ev_loop *loop, int fd)
{
    *outlet = (struct outlet){.loop = loop};
    ev_io_init(&outlet->watcher, on_writable, -1, EV_WRITE);
    outlet_redirect(outlet, fd);
}

void outlet_redirect(struct outlet *outlet, int fd)
{
    struct stat status;

    ev_io_stop(outlet->loop, &outlet->watcher);
    ev_io_set(&outlet->watcher, fd, EV_WRITE);
    outlet->may_block =
        fd >= 0 && fstat(fd, &status) == 0 && !S_ISREG(status.st_mode) && !(fcntl(fd, F_GETFL) & O_NONBLOCK);
}

bool outlet_add(struct outlet *outlet, struct reader bytes)
{
    if (outlet->watcher.fd < 0 || outlet->waiting.length > OUTLET_WAITING_MAX)
        return false;
    outlet->waiting.failed = false;
    buffer_add_reader(&outlet->waiting, bytes);
    return !outlet->waiting.failed;
}

/* 0 if the descriptor is not ready. */
static ssize_t write_some(const struct outlet *outlet, struct reader bytes)
{
    struct pollfd ready = {.fd = outlet->watcher.fd, .events = POLLOUT};

    if (outlet->may_block && poll(&ready, 1, 0) <= 0)
        return 0;
    ssize_t count = write(ready.fd, bytes.data, outlet->may_block ? smaller_of(bytes.length, PIPE_BUF) : bytes.length);
    return count < 0 && socket_would_block() ? 0 : count;
}

void outlet_flush(struct outlet *outlet)
{
    struct reader rest = buffer_reader(&outlet->waiting);
    ssize_t count = -1;

    while (!reader_done(&rest) && (count = write_some(outlet, rest)) > 0 && reader_skip(&rest, (size_t)count))
        continue;
    buffer_drop_front(&outlet->waiting, outlet->waiting.length - rest.length);
    if (outlet->waiting.length == 0 && outlet->waiting.capacity > 256 * KIB)
        buffer_free(&outlet->waiting);
    if (count == 0)
        ev_io_start(outlet->loop, &outlet->watcher);
    else
        ev_io_stop(outlet->loop, &outlet->watcher);
}

void outlet_free(struct outlet *outlet)
{
    if (outlet->loop)
        ev_io_stop(outlet->loop, &outlet->watcher);
    buffer_free(&outlet->waiting);
}
