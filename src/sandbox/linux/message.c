#include "sandbox/linux.h"

#include <errno.h>
#include <string.h>

union descriptors {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(NETWORK_SOCKETS_MAX * sizeof(int))];
};

bool message_send(int channel, const struct message *message)
{
    struct message copy = *message;
    struct iovec body = {&copy, sizeof copy};
    size_t size = copy.network.count * sizeof(int);
    union descriptors control = {.header = {CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS}};
    struct msghdr packet = {
        .msg_iov = &body, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = size ? CMSG_SPACE(size) : 0};

    for (size_t i = 0; i < copy.network.count; i++)
        memcpy(control.bytes + CMSG_LEN(i * sizeof(int)), &copy.network.sockets[i].fd, sizeof(int));
    return sendmsg(channel, &packet, MSG_NOSIGNAL) == sizeof copy;
}

bool message_receive(int channel, struct message *message)
{
    struct iovec body = {message, sizeof *message};
    union descriptors control;
    struct msghdr packet = {
        .msg_iov = &body, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    ssize_t length;

    /* A peer that ends with messages unread is reported ahead of what it last sent. */
    do
        length = recvmsg(channel, &packet, MSG_CMSG_CLOEXEC);
    while (length < 0 && (errno == EINTR || errno == ECONNRESET));
    if (length != sizeof *message || packet.msg_flags & MSG_CTRUNC)
        return false;
    for (size_t i = 0; i < message->network.count; i++)
        memcpy(&message->network.sockets[i].fd, control.bytes + CMSG_LEN(i * sizeof(int)), sizeof(int));
    return true;
}
