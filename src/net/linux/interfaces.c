#include "net/interfaces.h"

#include "base/file.h"
#include "net/datagram.h"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>

const bool interfaces_have_bridges = true;

int interfaces_open_monitor(void)
{
    struct sockaddr_nl groups = {.nl_family = AF_NETLINK, .nl_groups = RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR};
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_ROUTE);

    if (fd >= 0 && bind(fd, (struct sockaddr *)&groups, sizeof groups) != 0)
        file_close(&fd);
    return fd;
}

unsigned interfaces_index(int monitor, const char *name)
{
    struct ifreq request = {0};

    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
    return ioctl(monitor, SIOCGIFINDEX, &request) == 0 ? (unsigned)request.ifr_ifindex : 0;
}

/* The address that a client dialled proves nothing: Linux answers for any of its addresses on every interface. */
unsigned interfaces_arrival(int fd, int family)
{
    struct cmsghdr control[8];
    socklen_t length = sizeof control;
    struct datagram_path path;

    if (getsockopt(fd, family == AF_INET6 ? IPPROTO_IPV6 : IPPROTO_IP,
                   family == AF_INET6 ? IPV6_2292PKTOPTIONS : IP_PKTOPTIONS, control, &length) != 0)
        return 0;
    datagram_read_arrival(&(struct msghdr){.msg_control = control, .msg_controllen = length}, &path);
    return path.interface;
}
