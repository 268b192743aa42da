#include "base/socket.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

bool socket_would_block(void)
{
    return errno == EAGAIN || errno == EINTR;
}

bool socket_set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

void socket_keep_alive(int fd)
{
    socket_set_idle_seconds(fd, 45);
    socket_set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, 15);
    socket_set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

void socket_reset(int fd)
{
    struct linger at_once = {.l_onoff = 1};

    setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    close(fd);
}

void socket_wake_when_sent(int fd)
{
    socket_set_option(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, 1);
}

bool socket_send_whole(int fd, struct reader bytes)
{
    return send(fd, bytes.data, bytes.length, MSG_NOSIGNAL) == (ssize_t)bytes.length;
}

int socket_error(int fd)
{
    int cause = 0;
    socklen_t length = sizeof cause;

    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &cause, &length) == 0 ? cause : errno;
}

bool socket_local_endpoint(int fd, struct endpoint *endpoint)
{
    union socket_address address = {0};
    socklen_t length = sizeof address;

    if (getsockname(fd, &address.any, &length) != 0)
        return false;
    *endpoint = endpoint_from_socket(&address.any);
    return true;
}
