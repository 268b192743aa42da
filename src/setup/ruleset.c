#include "setup/ruleset.h"

#include "setup/client.h"

#include <linux/netfilter.h>
#include <linux/netfilter/nf_conntrack_common.h>
#include <linux/netfilter/nf_tables.h>
#include <net/ethernet.h>
#include <netinet/icmp6.h>
#include <string.h>

/* The connection was seen to start, from another interface than loopback. */
#define MARK_CAME_IN 0x00100000
/* Ahead of Docker's rules for its resolver, which are at -100. */
#define BEFORE_OTHER_NAT (-120)
#define AFTER_CONNTRACK (-150)
#define MLD_V2_REPORT 143

const struct range docker_resolver = {{4, {127, 0, 0, 11}}, 32};
static const struct range loopback4 = {{4, {127}}, 8};
const struct endpoint ruleset_beacon = {{4, {127, 198, 18, 1}}, 19287};
static const uint8_t transports[] = {IPPROTO_TCP, IPPROTO_UDP};

/* An engine inside the container makes its bridges later, under these names and from these ranges. */
static const char *const inner_bridges[] = {"docker", "br-", "podman"};
static const struct range inner_ranges[] = {{{4, {172, 16}}, 12}, {{4, {192, 168}}, 16}, {{4, {10, 88}}, 15}};

static const struct nft_chain chains[] = {
    {.name = "memo"},
    {.name = "errands"},
    {.name = "siblings"},
    {.name = "direct"},
    {.name = "inner"},
    {.name = "divert-dns"},
    {.name = "divert"},
    {.name = "refuse"},
    {.name = "judge"},
    {"nat-output", "nat", NF_INET_LOCAL_OUT, BEFORE_OTHER_NAT, false, NULL},
    {"nat-prerouting", "nat", NF_INET_PRE_ROUTING, BEFORE_OTHER_NAT, false, NULL},
    {"nat-postrouting", "nat", NF_INET_POST_ROUTING, 90, false, NULL},
    {"prerouting", "filter", NF_INET_PRE_ROUTING, AFTER_CONNTRACK, false, NULL},
    {"output", "filter", NF_INET_LOCAL_OUT, 0, true, NULL},
    {"forward", "filter", NF_INET_FORWARD, 0, true, NULL},
    {"postrouting", "filter", NF_INET_POST_ROUTING, 0, false, NULL},
};

static struct range only(const struct address *address)
{
    return (struct range){*address, (uint8_t)(address->length * 8)};
}

static void jump(struct nft *nft, const char *chain, const char *to)
{
    nft_rule(nft, chain);
    then_jump(nft, to);
}

static void accept_interface(struct nft *nft, const char *chain, uint32_t key, uint32_t interface)
{
    nft_rule(nft, chain);
    match_meta(nft, key, NFT_CMP_EQ, interface);
    then_accept(nft);
}

/* Port 0 is every port and protocol. */
static void accept_destination(struct nft *nft, const char *chain, struct range range, uint16_t port)
{
    for (size_t i = 0; i < (port ? COUNT_OF(transports) : 1); i++) {
        nft_rule(nft, chain);
        match_destination(nft, &range);
        if (port)
            match_destination_port(nft, transports[i], port);
        then_accept(nft);
    }
}

static void accept_addresses(struct nft *nft, const char *chain, const struct addresses *addresses, uint16_t port)
{
    for (size_t i = 0; i < addresses->count; i++)
        accept_destination(nft, chain, only(&addresses->items[i]), port);
}

/* Only NET_ADMIN or NET_RAW can set a mark. A uid or a source port would not do: a sidecar's workload can have any. */
void ruleset_add_errand(struct nft *nft, const struct address *to)
{
    nft_rule(nft, "errands");
    match_meta(nft, NFT_META_MARK, NFT_CMP_EQ, MARK_ERRAND);
    match_destination(nft, &(struct range){*to, 32});
    then_accept(nft);
}

static void add_memo(struct nft *nft, const struct settings *settings)
{
    struct string_list lines = {0};

    settings_write_memo(settings, &lines);
    for (size_t i = 0; i < lines.count; i++)
        nft_comment(nft, "memo", lines.items[i]);
    string_list_free(&lines);
}

static void add_exceptions(struct nft *nft, const struct rules *rules, uint32_t uplink)
{
    for (size_t i = 0; i < rules->settings->direct_count; i++) {
        const struct direct *direct = &rules->settings->direct[i];
        struct addresses listed = {0};

        if (direct->name.length)
            lookup_in_hosts_file(&direct->name, &listed);
        else
            accept_destination(nft, "direct", direct->range, direct->port);
        accept_addresses(nft, "direct", &listed, direct->port);
    }
    jump(nft, "direct", "siblings");
    for (size_t i = 0; i < COUNT_OF(inner_bridges); i++) {
        nft_rule(nft, "inner");
        match_output_prefix(nft, inner_bridges[i]);
        match_meta(nft, NFT_META_OIF, NFT_CMP_NEQ, uplink);
        then_accept(nft);
    }
}

static void send_to_gate(struct nft *nft, const char *chain, const struct endpoint *gate, uint8_t protocol,
                         uint16_t port)
{
    nft_rule(nft, chain);
    match_family(nft, &gate->address);
    match_destination_port(nft, protocol, port);
    then_send_to(nft, gate);
}

/* In these chains, to accept is to leave the address alone. The filter judges what comes of it. */
static void add_diversions(struct nft *nft, const struct endpoint *gate)
{
    /* The middle of an older connection. */
    nft_rule(nft, "divert-dns");
    match_opening(nft, false);
    then_accept(nft);
    for (size_t i = 0; i < COUNT_OF(transports); i++)
        send_to_gate(nft, "divert-dns", gate, transports[i], DNS_PORT);

    accept_destination(nft, "divert", only(&gate->address), gate->port);
    jump(nft, "divert", "direct");
    send_to_gate(nft, "divert", gate, IPPROTO_TCP, 80);
    send_to_gate(nft, "divert", gate, IPPROTO_TCP, 443);
    nft_rule(nft, "divert");
    match_family(nft, &gate->address);
    match_protocol(nft, IPPROTO_TCP);
    then_redirect(nft, FORWARDER_PORT);

    /* Queries for Docker's resolver start from 127.0.0.1, and forwarded packets from where the host has no route. */
    struct range destination = only(&gate->address);
    nft_rule(nft, "nat-postrouting");
    match_destination(nft, &destination);
    match_connection(nft, NFT_CT_STATUS, IPS_DST_NAT);
    then_masquerade(nft);
}

static void add_own_nat(struct nft *nft, const struct rules *rules)
{
    jump(nft, "nat-output", "errands");
    if (rules->follows_siblings) {
        struct range server = only(&rules->name_server);

        ruleset_add_errand(nft, &rules->name_server);
        nft_rule(nft, "nat-output");
        match_destination(nft, &server);
        match_destination_port(nft, IPPROTO_UDP, DNS_PORT);
        then_redirect(nft, RESOLVER_PORT);
    }
    nft_rule(nft, "nat-output");
    match_destination(nft, &docker_resolver);
    then_jump(nft, "divert-dns");
    accept_interface(nft, "nat-output", NFT_META_OIF, LOOPBACK_INDEX);
    jump(nft, "nat-output", "inner");
    jump(nft, "nat-output", "divert-dns");
    jump(nft, "nat-output", "divert");
}

/* Not every kernel has `fib`, which would tell our own addresses from those that are routed on. */
static void add_forwarded_nat(struct nft *nft, const struct links *links, uint32_t uplink)
{
    accept_interface(nft, "nat-prerouting", NFT_META_IIF, uplink);
    for (size_t i = 0; i < links->count; i++)
        accept_destination(nft, "nat-prerouting", only(&links->items[i].address), 0);
    jump(nft, "nat-prerouting", "divert-dns");
    for (size_t i = 0; i < COUNT_OF(inner_ranges); i++)
        accept_destination(nft, "nat-prerouting", inner_ranges[i], 0);
    jump(nft, "nat-prerouting", "divert");
}

static void drop_loopback_addresses(struct nft *nft, const char *chain, uint32_t interface_key)
{
    accept_interface(nft, chain, interface_key, LOOPBACK_INDEX);
    nft_rule(nft, chain);
    match_destination(nft, &loopback4);
    then_drop(nft);
}

static void add_edges(struct nft *nft)
{
    /* route_localnet would otherwise open loopback's services to the neighbours, and let its addresses out. */
    drop_loopback_addresses(nft, "postrouting", NFT_META_OIF);
    drop_loopback_addresses(nft, "prerouting", NFT_META_IIF);
    nft_rule(nft, "prerouting");
    match_source(nft, &loopback4);
    then_drop(nft);

    /* Conntrack takes an older connection for an inbound one if the far end speaks first. That brings no SYN. */
    nft_rule(nft, "prerouting");
    match_opening(nft, false);
    then_accept(nft);
    nft_rule(nft, "prerouting");
    match_connection(nft, NFT_CT_STATE, NF_CT_STATE_BIT(IP_CT_NEW));
    then_mark_connection(nft, MARK_CAME_IN);
}

static void add_judgement(struct nft *nft, const struct endpoint *gate)
{
    /* Not UDP: nothing tells a datagram that came in from the answer to one that left before the rules. */
    static const uint8_t may_reply[] = {IPPROTO_TCP, IPPROTO_ICMP, IPPROTO_ICMPV6};

    nft_rule(nft, "refuse");
    match_protocol(nft, IPPROTO_TCP);
    then_reject(nft, NFT_REJECT_TCP_RST);
    nft_rule(nft, "refuse");
    then_reject(nft, NFT_REJECT_ICMPX_UNREACH);

    /* A stray segment of a good connection misses its NAT, and a reset for it would end that connection. */
    nft_rule(nft, "judge");
    match_connection(nft, NFT_CT_STATE, NF_CT_STATE_INVALID_BIT);
    then_drop(nft);
    if (gate->address.length)
        accept_destination(nft, "judge", only(&gate->address), gate->port);
    for (size_t i = 0; i < COUNT_OF(may_reply); i++) {
        nft_rule(nft, "judge");
        match_protocol(nft, may_reply[i]);
        match_reply(nft);
        match_connection(nft, NFT_CT_MARK, MARK_CAME_IN);
        then_accept(nft);
    }
    jump(nft, "judge", "inner");
    /* A name server may lie in a direct range, and would resolve anything. */
    for (size_t i = 0; i < COUNT_OF(transports); i++) {
        nft_rule(nft, "judge");
        match_destination_port(nft, transports[i], DNS_PORT);
        then_jump(nft, "refuse");
    }
    jump(nft, "judge", "direct");
    jump(nft, "judge", "refuse");
}

static void add_filters(struct nft *nft, bool settled, uint32_t uplink)
{
    static const uint8_t link_upkeep[] = {ND_ROUTER_SOLICIT, ND_NEIGHBOR_SOLICIT, ND_NEIGHBOR_ADVERT, MLD_V2_REPORT};

    if (settled) {
        struct range destination = only(&ruleset_beacon.address);

        nft_rule(nft, "output");
        match_destination(nft, &destination);
        match_destination_port(nft, IPPROTO_UDP, ruleset_beacon.port);
        then_drop(nft);
    }
    jump(nft, "output", "errands");
    /* Docker's resolver really listens on a random port, and forwards from outside the namespace. */
    nft_rule(nft, "output");
    match_destination(nft, &docker_resolver);
    then_jump(nft, "refuse");
    accept_interface(nft, "output", NFT_META_OIF, LOOPBACK_INDEX);
    /* What was redirected still shows the interface of its first route. */
    accept_destination(nft, "output", loopback4, 0);
    for (size_t i = 0; i < COUNT_OF(link_upkeep); i++) {
        nft_rule(nft, "output");
        match_icmpv6_type(nft, link_upkeep[i]);
        then_accept(nft);
    }
    jump(nft, "output", "judge");

    nft_rule(nft, "forward");
    match_meta(nft, NFT_META_IIF, NFT_CMP_EQ, uplink);
    match_reply(nft);
    then_accept(nft);
    jump(nft, "forward", "judge");
}

void ruleset_add_inet_table(struct nft *nft, const struct rules *rules)
{
    bool has_gate = rules->gate.address.length != 0;
    uint32_t uplink = route_to(has_gate ? &rules->gate.address : &gate_by_redirect.address).interface;

    nft_table(nft, NFPROTO_INET);
    for (size_t i = 0; i < COUNT_OF(chains); i++) {
        nft_chain(nft, &chains[i]);
        if (!rules->keep_siblings || strcmp(chains[i].name, "siblings") != 0)
            nft_flush(nft, chains[i].name);
    }
    add_memo(nft, rules->settings);
    add_exceptions(nft, rules, uplink);
    if (has_gate)
        add_diversions(nft, &rules->gate);
    add_own_nat(nft, rules);
    add_forwarded_nat(nft, rules->links, uplink);
    add_edges(nft);
    add_judgement(nft, &rules->gate);
    add_filters(nft, rules->settled, uplink);
}

/* Packet sockets pass no inet hook. Their frames carry no route, and unlike a mark that cannot be forged. */
void ruleset_add_netdev_table(struct nft *nft, const struct links *links)
{
    struct string_list done = {0};

    nft_table(nft, NFPROTO_NETDEV);
    for (size_t i = 0; i < links->count; i++) {
        const char *name = links->items[i].name;

        if (string_list_has(&done, name))
            continue;
        string_list_add(&done, name);
        nft_chain(nft, &(struct nft_chain){name, "filter", NF_NETDEV_EGRESS, 0, true, name});
        nft_flush(nft, name);
        nft_rule(nft, name);
        match_meta(nft, NFT_META_RTCLASSID, NFT_CMP_GTE, 0);
        then_accept(nft);
        nft_rule(nft, name);
        match_ether_type(nft, ETHERTYPE_ARP);
        then_accept(nft);
    }
    string_list_free(&done);
}

void ruleset_add_root_queries(struct nft *nft)
{
    nft_rule(nft, "errands");
    match_destination_port(nft, IPPROTO_UDP, DNS_PORT);
    match_meta(nft, NFT_META_SKUID, NFT_CMP_EQ, 0);
    then_accept(nft);
}

void ruleset_add_siblings(struct nft *nft, const struct settings *settings, const struct addresses *addresses)
{
    nft_flush(nft, "siblings");
    for (size_t i = 0; i < settings->direct_count; i++)
        accept_addresses(nft, "siblings", &addresses[i], settings->direct[i].port);
}
