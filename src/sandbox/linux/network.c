/* The namespace has only a loopback device, so nothing leaves it but through the gate's sockets. Every address is
 * routed to that device, and nftables redirects TCP and DNS. What remains meets a closed port at once. */
#include "sandbox/linux.h"

#include <errno.h>
#include <fcntl.h>
#include <libmnl/libmnl.h>
#include <linux/if.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/rtnetlink.h>
#include <string.h>
#include <unistd.h>

#define LOOPBACK_INDEX 1
/* No server wants this one. */
#define GATE_PORT 1
#define DNS_PORT 53
#define TABLE "snigate"
#define CHAIN "output"
#define NAT_PRIORITY (-100)

static const struct family {
    uint8_t socket, netfilter;
    uint32_t destination_offset;
    struct range loopback;
    /* Without an address of its own, getaddrinfo takes a family for unusable. IPv4's is from RFC 7335. */
    struct address own;
} families[] = {
    {AF_INET, NFPROTO_IPV4, 16, {{4, {127, 0, 0, 1}}, 8}, {4, {192, 0, 0, 2}}},
    {AF_INET6, NFPROTO_IPV6, 24, {{16, {[15] = 1}}, 128}, {16, {0xfd, 0x73, 0x6e, 0x69, [15] = 2}}},
};

/* Messages that go to the kernel together. What they hold is fixed, and takes under half the room. */
struct batch {
    _Alignas(struct nlmsghdr) char bytes[8 * KIB];
    size_t length;
    struct nlmsghdr *last;
};

static void *begin_message(struct batch *batch, int type, int flags, size_t header_size)
{
    batch->length += batch->last ? batch->last->nlmsg_len : 0;
    batch->last = mnl_nlmsg_put_header(batch->bytes + batch->length);
    batch->last->nlmsg_type = (uint16_t)type;
    batch->last->nlmsg_flags = (uint16_t)(NLM_F_REQUEST | flags);
    return mnl_nlmsg_put_extra_header(batch->last, header_size);
}

/* The kernel works through a batch inside send, and answers only what failed. The socket is left for the exit to
 * close, since closing it now would wait for the kernel's readers to move on. */
static bool submit(struct batch *batch, int protocol)
{
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, protocol);
    const struct nlmsgerr *failure = mnl_nlmsg_get_payload((struct nlmsghdr *)(void *)batch->bytes);

    if (fd < 0 || send(fd, batch->bytes, batch->length + batch->last->nlmsg_len, 0) < 0)
        return false;
    if (recv(fd, batch->bytes, sizeof batch->bytes, 0) < 0)
        return errno == EAGAIN;
    errno = -failure->error;
    return false;
}

static bool route_to_loopback(const struct family *family)
{
    struct batch batch = {0};
    const struct address *own = &family->own;

    *(struct ifinfomsg *)begin_message(&batch, RTM_NEWLINK, 0, sizeof(struct ifinfomsg)) =
        (struct ifinfomsg){.ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    *(struct ifaddrmsg *)begin_message(&batch, RTM_NEWADDR, NLM_F_CREATE, sizeof(struct ifaddrmsg)) =
        (struct ifaddrmsg){family->socket, (uint8_t)(8 * own->length), IFA_F_NODAD, RT_SCOPE_UNIVERSE, LOOPBACK_INDEX};
    mnl_attr_put(batch.last, IFA_LOCAL, own->length, own->bytes);
    *(struct rtmsg *)begin_message(&batch, RTM_NEWROUTE, NLM_F_CREATE, sizeof(struct rtmsg)) =
        (struct rtmsg){.rtm_family = family->socket,
                       .rtm_table = RT_TABLE_MAIN,
                       .rtm_protocol = RTPROT_STATIC,
                       .rtm_scope = RT_SCOPE_HOST,
                       .rtm_type = RTN_LOCAL};
    mnl_attr_put_u32(batch.last, RTA_OIF, LOOPBACK_INDEX);
    mnl_attr_put(batch.last, RTA_PREFSRC, own->length, own->bytes);
    return submit(&batch, NETLINK_ROUTE);
}

static struct nlmsghdr *begin_netfilter(struct batch *batch, int type, uint8_t family)
{
    bool is_bracket = type == NFNL_MSG_BATCH_BEGIN || type == NFNL_MSG_BATCH_END;
    struct nfgenmsg *header = begin_message(batch, is_bracket ? type : NFNL_SUBSYS_NFTABLES << 8 | type,
                                            is_bracket ? 0 : NLM_F_CREATE | NLM_F_APPEND, sizeof *header);

    *header = (struct nfgenmsg){family, NFNETLINK_V0, htons(NFNL_SUBSYS_NFTABLES)};
    return batch->last;
}

/* An nftables expression: numbers, up to one of type 0, and perhaps some bytes. All work in register 1. */
struct expression {
    const char *name;
    struct {
        uint16_t type;
        uint32_t value;
    } numbers[5];
    uint16_t data_type;
    struct reader data;
};

static void add_expression(struct nlmsghdr *message, struct expression expression)
{
    struct nlattr *element = mnl_attr_nest_start(message, NFTA_LIST_ELEM);

    mnl_attr_put_strz(message, NFTA_EXPR_NAME, expression.name);
    struct nlattr *attributes = mnl_attr_nest_start(message, NFTA_EXPR_DATA);
    for (size_t i = 0; expression.numbers[i].type; i++)
        mnl_attr_put_u32(message, expression.numbers[i].type, htonl(expression.numbers[i].value));
    if (expression.data_type) {
        struct nlattr *data = mnl_attr_nest_start(message, expression.data_type);

        mnl_attr_put(message, NFTA_DATA_VALUE, expression.data.length, expression.data.data);
        mnl_attr_nest_end(message, data);
    }
    mnl_attr_nest_end(message, attributes);
    mnl_attr_nest_end(message, element);
}

static void add_comparison(struct nlmsghdr *message, enum nft_cmp_ops operator, struct reader value)
{
    add_expression(message, (struct expression){"cmp", {{NFTA_CMP_SREG, NFT_REG_1}, {NFTA_CMP_OP, operator}}, NFTA_CMP_DATA, value});
}

static void add_field_test(struct nlmsghdr *message, enum nft_payload_bases header, uint32_t offset,
                           enum nft_cmp_ops operator, struct reader value)
{
    add_expression(message, (struct expression){"payload", .numbers = {{NFTA_PAYLOAD_DREG, NFT_REG_1},
                                                                       {NFTA_PAYLOAD_BASE, header},
                                                                       {NFTA_PAYLOAD_OFFSET, offset},
                                                                       {NFTA_PAYLOAD_LEN, (uint32_t)value.length}}});
    add_comparison(message, operator, value);
}

/* Redirects port 53 at any address, since resolv.conf may name a loopback one; or else any address but our own. */
static void add_redirect(struct batch *batch, const struct family *family, uint8_t protocol, bool dns)
{
    struct nlmsghdr *message = begin_netfilter(batch, NFT_MSG_NEWRULE, family->netfilter);
    const uint16_t dns_port = htons(DNS_PORT), gate_port = htons(GATE_PORT);
    const struct reader kept[] = {reader_of(family->loopback.base.bytes, family->loopback.prefix / 8),
                                  reader_of(family->own.bytes, family->own.length)};

    mnl_attr_put_strz(message, NFTA_RULE_TABLE, TABLE);
    mnl_attr_put_strz(message, NFTA_RULE_CHAIN, CHAIN);
    struct nlattr *list = mnl_attr_nest_start(message, NFTA_RULE_EXPRESSIONS);
    add_expression(message, (struct expression){
                                "meta", .numbers = {{NFTA_META_DREG, NFT_REG_1}, {NFTA_META_KEY, NFT_META_L4PROTO}}});
    add_comparison(message, NFT_CMP_EQ, reader_of(&protocol, 1));
    if (dns)
        add_field_test(message, NFT_PAYLOAD_TRANSPORT_HEADER, 2, NFT_CMP_EQ, reader_of(&dns_port, 2));
    for (size_t i = 0; i < COUNT_OF(kept) && !dns; i++)
        add_field_test(message, NFT_PAYLOAD_NETWORK_HEADER, family->destination_offset, NFT_CMP_NEQ, kept[i]);
    add_expression(message,
                   (struct expression){
                       "immediate", {{NFTA_IMMEDIATE_DREG, NFT_REG_1}}, NFTA_IMMEDIATE_DATA, reader_of(&gate_port, 2)});
    add_expression(message, (struct expression){"redir", .numbers = {{NFTA_REDIR_REG_PROTO_MIN, NFT_REG_1}}});
    mnl_attr_nest_end(message, list);
}

static void add_table(struct batch *batch, const struct family *family)
{
    mnl_attr_put_strz(begin_netfilter(batch, NFT_MSG_NEWTABLE, family->netfilter), NFTA_TABLE_NAME, TABLE);

    struct nlmsghdr *chain = begin_netfilter(batch, NFT_MSG_NEWCHAIN, family->netfilter);
    mnl_attr_put_strz(chain, NFTA_CHAIN_TABLE, TABLE);
    mnl_attr_put_strz(chain, NFTA_CHAIN_NAME, CHAIN);
    mnl_attr_put_strz(chain, NFTA_CHAIN_TYPE, "nat");
    struct nlattr *hook = mnl_attr_nest_start(chain, NFTA_CHAIN_HOOK);
    mnl_attr_put_u32(chain, NFTA_HOOK_HOOKNUM, htonl(NF_INET_LOCAL_OUT));
    mnl_attr_put_u32(chain, NFTA_HOOK_PRIORITY, htonl((uint32_t)NAT_PRIORITY));
    mnl_attr_nest_end(chain, hook);

    add_redirect(batch, family, IPPROTO_UDP, true);
    add_redirect(batch, family, IPPROTO_TCP, true);
    add_redirect(batch, family, IPPROTO_TCP, false);
}

static bool open_socket(struct network *network, const struct family *family, enum gate_socket_kind kind)
{
    int type = kind == GATE_SOCKET_DNS_UDP ? SOCK_DGRAM : SOCK_STREAM;
    int fd = socket(family->socket, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    union socket_address address;
    socklen_t length = endpoint_to_socket(&(struct endpoint){family->loopback.base, GATE_PORT}, &address);

    network->sockets[network->count++] = (struct gate_socket){fd, kind};
    return fd >= 0 && bind(fd, &address.any, length) == 0 && (type == SOCK_DGRAM || listen(fd, SOMAXCONN) == 0);
}

static bool open_low_ports(void)
{
    int fd = open("/proc/sys/net/ipv4/ip_unprivileged_port_start", O_WRONLY | O_CLOEXEC);
    bool written = fd >= 0 && file_write_all(fd, reader_of_text("2"));

    file_close(&fd);
    return written;
}

bool network_build(struct network *network, struct error *error)
{
    struct batch batch = {0};

    if (!route_to_loopback(&families[0]) || !open_low_ports())
        return confine_refused(error, "set up the sandbox's network");
    /* A kernel may run without IPv6. */
    size_t count = route_to_loopback(&families[1]) ? 2 : 1;

    begin_netfilter(&batch, NFNL_MSG_BATCH_BEGIN, AF_UNSPEC);
    for (size_t i = 0; i < count; i++)
        add_table(&batch, &families[i]);
    begin_netfilter(&batch, NFNL_MSG_BATCH_END, AF_UNSPEC);
    if (!submit(&batch, NETLINK_NETFILTER)) {
        error_set_errno(error, "cannot redirect the sandbox's traffic with nftables");
        return error_fix(error, "load the kernel's modules: sudo modprobe -a nf_tables nft_chain_nat nft_redir");
    }
    for (size_t i = 0; i < count; i++)
        if (!open_socket(network, &families[i], GATE_SOCKET_TRANSPARENT) ||
            !open_socket(network, &families[i], GATE_SOCKET_DNS_UDP))
            return error_set_errno(error, "cannot listen in the sandbox");
    network->decisions = decisions_listen();
    return network->decisions >= 0 || error_set_errno(error, "cannot listen in the sandbox");
}
