#include "sandbox/linux.h"

#include <errno.h>
#include <string.h>

union descriptors {
    struct cmsghdr header;
    char bytes[CMSG_SPACE((NETWORK_SOCKETS_MAX + 1) * sizeof(int))];
};

static size_t descriptor_count(const struct message *message)
{
    return message->kind == MESSAGE_NETWORK ? message->network.count + 1 : 0;
}

static int *descriptor_at(struct message *message, size_t index)
{
    return index < message->network.count ? &message->network.sockets[index].fd : &message->network.decisions;
}

bool message_send(int channel, const struct message *message)
{
    struct message copy = *message;
    struct iovec body = {&copy, sizeof copy};
    size_t size = descriptor_count(&copy) * sizeof(int);
    union descriptors control = {.header = {CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS}};
    struct msghdr packet = {
        .msg_iov = &body, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = size ? CMSG_SPACE(size) : 0};

    for (size_t i = 0; i < descriptor_count(&copy); i++)
        memcpy(control.bytes + CMSG_LEN(i * sizeof(int)), descriptor_at(&copy, i), sizeof(int));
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
    for (size_t i = 0; i < descriptor_count(message); i++)
        memcpy(descriptor_at(message, i), control.bytes + CMSG_LEN(i * sizeof(int)), sizeof(int));
    return true;
}
