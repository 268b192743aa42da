#include "setup/links.h"

#include <ifaddrs.h>
#include <libmnl/libmnl.h>
#include <linux/if_link.h>
#include <linux/ip.h>
#include <linux/rtnetlink.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MESSAGE_MAX (8 * KIB)

void links_read(struct links *links)
{
    struct ifaddrs *all;

    links->count = 0;
    if (getifaddrs(&all) != 0)
        return;
    for (const struct ifaddrs *one = all; one && links->count < LINKS_MAX; one = one->ifa_next) {
        struct address address = one->ifa_addr ? endpoint_from_socket(one->ifa_addr).address : (struct address){0};

        if (!address.length || (one->ifa_flags & IFF_LOOPBACK) ||
            (address.length == 16 && address_kind(&address) == ADDRESS_LINK_LOCAL))
            continue;
        links->items[links->count].address = address;
        /* An IPv4 address may be labelled "eth0:1". */
        snprintf(links->items[links->count++].name, IF_NAMESIZE, "%.*s", (int)strcspn(one->ifa_name, ":"),
                 one->ifa_name);
    }
    freeifaddrs(all);
}

bool links_own(const struct links *links, const struct address *address)
{
    for (size_t i = 0; i < links->count; i++)
        if (address_equal(&links->items[i].address, address))
            return true;
    return address_kind(address) == ADDRESS_LOOPBACK || address_is_wildcard(address);
}

/* Sends the request in `message`, whose MESSAGE_MAX bytes then hold the one reply. */
static bool ask_kernel(struct nlmsghdr *message, mnl_cb_t read_reply, void *result)
{
    struct mnl_socket *kernel = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);

    if (!kernel)
        return false;
    ssize_t length = mnl_socket_sendto(kernel, message, message->nlmsg_len);
    if (length >= 0)
        length = mnl_socket_recvfrom(kernel, message, MESSAGE_MAX);
    bool answered = length >= 0 && mnl_cb_run(message, (size_t)length, 0, 0, read_reply, result) != MNL_CB_ERROR;
    mnl_socket_close(kernel);
    return answered;
}

static int read_route_attribute(const struct nlattr *attribute, void *result)
{
    struct route *route = result;

    if (mnl_attr_get_type(attribute) == RTA_OIF)
        route->interface = mnl_attr_get_u32(attribute);
    if (mnl_attr_get_type(attribute) == RTA_GATEWAY)
        route->gateway = address_of(mnl_attr_get_payload(attribute), mnl_attr_get_payload_len(attribute));
    return MNL_CB_OK;
}

static int read_route(const struct nlmsghdr *message, void *result)
{
    return mnl_attr_parse(message, sizeof(struct rtmsg), read_route_attribute, result);
}

struct route route_to(const struct address *address)
{
    _Alignas(struct nlmsghdr) char bytes[MESSAGE_MAX] = {0};
    struct nlmsghdr *message = mnl_nlmsg_put_header(bytes);
    struct rtmsg *request = mnl_nlmsg_put_extra_header(message, sizeof *request);
    struct route route = {0};

    message->nlmsg_type = RTM_GETROUTE;
    message->nlmsg_flags = NLM_F_REQUEST;
    request->rtm_family = (uint8_t)address_family(address);
    request->rtm_dst_len = (uint8_t)(address->length * 8);
    mnl_attr_put(message, RTA_DST, address->length, address->bytes);
    return ask_kernel(message, read_route, &route) ? route : (struct route){0};
}

/* This is the sysctl route_localnet, set by netlink because a container's /proc/sys is read-only. */
bool link_route_loopback(uint32_t interface)
{
    _Alignas(struct nlmsghdr) char bytes[MESSAGE_MAX] = {0};
    struct nlmsghdr *message = mnl_nlmsg_put_header(bytes);
    struct ifinfomsg *request = mnl_nlmsg_put_extra_header(message, sizeof *request);

    message->nlmsg_type = RTM_SETLINK;
    message->nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK;
    request->ifi_index = (int)interface;

    struct nlattr *families = mnl_attr_nest_start(message, IFLA_AF_SPEC);
    struct nlattr *inet = mnl_attr_nest_start(message, AF_INET);
    struct nlattr *options = mnl_attr_nest_start(message, IFLA_INET_CONF);
    mnl_attr_put_u32(message, IPV4_DEVCONF_ROUTE_LOCALNET, 1);
    mnl_attr_nest_end(message, options);
    mnl_attr_nest_end(message, inet);
    mnl_attr_nest_end(message, families);
    return ask_kernel(message, NULL, NULL);
}

bool links_are_the_hosts(void)
{
    /* This setting is the whole machine's, and the kernel shows it in the first namespace alone. */
    return access("/proc/sys/net/core/netdev_max_backlog", F_OK) == 0;
}
