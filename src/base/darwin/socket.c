#include "base/socket.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <unistd.h>

static int prepared(int fd)
{
    if (fd < 0)
        return -1;
    if (fcntl(fd, F_SETFL, O_NONBLOCK) != 0 || fcntl(fd, F_SETFD, FD_CLOEXEC) != 0) {
        close(fd);
        return -1;
    }
    /* Fails, harmlessly, on sockets that are not TCP. */
    socket_set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    return fd;
}

int socket_open(int family, int type)
{
    return prepared(socket(family, type, 0));
}

int socket_accept(int listener, struct endpoint *peer)
{
    union socket_address address = {0};
    socklen_t length = sizeof address;
    int fd = accept(listener, &address.any, &length);

    *peer = endpoint_from_socket(&address.any);
    return prepared(fd);
}

void socket_set_idle_seconds(int fd, int seconds)
{
    socket_set_option(fd, IPPROTO_TCP, TCP_KEEPALIVE, seconds);
}

bool socket_has_unsent(int fd)
{
    int count = 0;
    socklen_t length = sizeof count;

    return getsockopt(fd, SOL_SOCKET, SO_NWRITE, &count, &length) == 0 && count > 0;
}

bool socket_original_destination(int fd, struct endpoint *destination)
{
    return socket_local_endpoint(fd, destination);
}
