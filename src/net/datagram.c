#include "net/datagram.h"

#include "base/socket.h"

#include <string.h>

union control_space {
    struct cmsghdr aligned;
    char bytes[128];
};

bool datagram_ask_for_arrival(int fd, int family)
{
    return family == AF_INET6 ? socket_set_option(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1)
                              : socket_set_option(fd, IPPROTO_IP, IP_PKTINFO, 1);
}

void datagram_read_arrival(struct msghdr *message, struct datagram_path *path)
{
    path->local = (struct address){0};
    path->interface = 0;
    for (struct cmsghdr *item = CMSG_FIRSTHDR(message); item; item = CMSG_NXTHDR(message, item)) {
        struct in_pktinfo v4;
        struct in6_pktinfo v6;

        if (item->cmsg_level == IPPROTO_IP && item->cmsg_type == IP_PKTINFO) {
            memcpy(&v4, CMSG_DATA(item), sizeof v4);
            path->local = address_of(&v4.ipi_addr, 4);
            path->interface = (unsigned)v4.ipi_ifindex;
        } else if (item->cmsg_level == IPPROTO_IPV6 && item->cmsg_type == IPV6_PKTINFO) {
            memcpy(&v6, CMSG_DATA(item), sizeof v6);
            path->local = address_of(&v6.ipi6_addr, 16);
            path->interface = v6.ipi6_ifindex;
        }
    }
}

ssize_t datagram_receive(int fd, void *data, size_t size, struct datagram_path *path)
{
    union control_space control;
    struct iovec vector = {data, size};
    struct msghdr message = {.msg_name = &path->peer,
                             .msg_namelen = sizeof path->peer,
                             .msg_iov = &vector,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t length = recvmsg(fd, &message, 0);

    if (length >= 0) {
        path->peer_length = message.msg_namelen;
        datagram_read_arrival(&message, path);
    }
    return length;
}

static void set_control(struct msghdr *message, int level, int type, const void *data, size_t size)
{
    struct cmsghdr *item = CMSG_FIRSTHDR(message);

    item->cmsg_level = level;
    item->cmsg_type = type;
    item->cmsg_len = (socklen_t)CMSG_LEN(size);
    memcpy(CMSG_DATA(item), data, size);
    message->msg_controllen = (socklen_t)CMSG_SPACE(size);
}

void datagram_reply(int fd, const struct datagram_path *path, struct reader reply)
{
    union control_space control = {.bytes = {0}};
    struct iovec vector = {(void *)reply.data, reply.length};
    struct msghdr message = {.msg_name = (void *)&path->peer,
                             .msg_namelen = path->peer_length,
                             .msg_iov = &vector,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    struct in_pktinfo v4 = {0};
    struct in6_pktinfo v6 = {0};

    if (path->local.length == 16) {
        memcpy(&v6.ipi6_addr, path->local.bytes, 16);
        v6.ipi6_ifindex = address_kind(&path->local) == ADDRESS_LINK_LOCAL ? path->interface : 0;
        set_control(&message, IPPROTO_IPV6, IPV6_PKTINFO, &v6, sizeof v6);
    } else {
        memcpy(&v4.ipi_spec_dst, path->local.bytes, 4);
        set_control(&message, IPPROTO_IP, IP_PKTINFO, &v4, sizeof v4);
    }
    sendmsg(fd, &message, 0);
}
