#include "base/socket.h"

#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

/* SO_ORIGINAL_DST and IP6T_SO_ORIGINAL_DST, whose headers clash with the C library's. */
#define ORIGINAL_DESTINATION 80

int socket_open(int family, int type)
{
    int fd = socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    /* Accepted sockets inherit this from their listener. */
    if (fd >= 0 && type == SOCK_STREAM && family != AF_UNIX)
        socket_set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    return fd;
}

int socket_accept(int listener, struct endpoint *peer)
{
    union socket_address address = {0};
    socklen_t length = sizeof address;
    int fd = accept4(listener, &address.any, &length, SOCK_NONBLOCK | SOCK_CLOEXEC);

    *peer = endpoint_from_socket(&address.any);
    return fd;
}

void socket_set_idle_seconds(int fd, int seconds)
{
    socket_set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, seconds);
}

bool socket_has_unsent(int fd)
{
    int count = 0;

    return ioctl(fd, SIOCOUTQNSD, &count) == 0 && count > 0;
}

bool socket_original_destination(int fd, struct endpoint *destination)
{
    union socket_address address = {0};

    if (!socket_local_endpoint(fd, destination))
        return false;
    bool v6 = destination->address.length == 16;
    socklen_t length = v6 ? sizeof address.v6 : sizeof address.v4;
    if (getsockopt(fd, v6 ? IPPROTO_IPV6 : IPPROTO_IP, ORIGINAL_DESTINATION, &address, &length) == 0)
        *destination = endpoint_from_socket(&address.any);
    return true;
}
