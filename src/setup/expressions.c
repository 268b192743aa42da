/* The matches and actions of setup/nft.h. */
#include "setup/nft.h"

#include <stdio.h> /* libnftnl's headers use FILE */

#include <libnftnl/expr.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_conntrack_tuple_common.h>
#include <linux/netfilter/nf_tables.h>
#include <net/ethernet.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/tcp.h>
#include <string.h>

static const uint8_t zeros[16];

static void load_meta(struct nft *nft, uint32_t key)
{
    struct nftnl_expr *expression = nft_expression(nft, "meta");

    nftnl_expr_set_u32(expression, NFTNL_EXPR_META_KEY, key);
    nftnl_expr_set_u32(expression, NFTNL_EXPR_META_DREG, NFT_REG_1);
}

static void load_payload(struct nft *nft, uint32_t header, size_t offset, size_t length)
{
    struct nftnl_expr *expression = nft_expression(nft, "payload");

    nftnl_expr_set_u32(expression, NFTNL_EXPR_PAYLOAD_BASE, header);
    nftnl_expr_set_u32(expression, NFTNL_EXPR_PAYLOAD_OFFSET, (uint32_t)offset);
    nftnl_expr_set_u32(expression, NFTNL_EXPR_PAYLOAD_LEN, (uint32_t)length);
    nftnl_expr_set_u32(expression, NFTNL_EXPR_PAYLOAD_DREG, NFT_REG_1);
}

/* `direction` is NFTNL_EXPR_CT_DREG to read the key, or NFTNL_EXPR_CT_SREG to write it. */
static void access_connection(struct nft *nft, uint32_t key, uint16_t direction)
{
    struct nftnl_expr *expression = nft_expression(nft, "ct");

    nftnl_expr_set_u32(expression, NFTNL_EXPR_CT_KEY, key);
    nftnl_expr_set_u32(expression, direction, NFT_REG_1);
}

static void load_constant(struct nft *nft, uint32_t destination, const void *value, uint32_t length)
{
    struct nftnl_expr *expression = nft_expression(nft, "immediate");

    nftnl_expr_set_u32(expression, NFTNL_EXPR_IMM_DREG, destination);
    nftnl_expr_set(expression, NFTNL_EXPR_IMM_DATA, value, length);
}

static void mask_and_flip(struct nft *nft, const void *mask, const void *flip, uint32_t length)
{
    struct nftnl_expr *expression = nft_expression(nft, "bitwise");

    nftnl_expr_set_u32(expression, NFTNL_EXPR_BITWISE_SREG, NFT_REG_1);
    nftnl_expr_set_u32(expression, NFTNL_EXPR_BITWISE_DREG, NFT_REG_1);
    nftnl_expr_set_u32(expression, NFTNL_EXPR_BITWISE_LEN, length);
    nftnl_expr_set(expression, NFTNL_EXPR_BITWISE_MASK, mask, length);
    nftnl_expr_set(expression, NFTNL_EXPR_BITWISE_XOR, flip, length);
}

static void compare(struct nft *nft, uint32_t comparison, const void *value, size_t length)
{
    struct nftnl_expr *expression = nft_expression(nft, "cmp");

    nftnl_expr_set_u32(expression, NFTNL_EXPR_CMP_SREG, NFT_REG_1);
    nftnl_expr_set_u32(expression, NFTNL_EXPR_CMP_OP, comparison);
    nftnl_expr_set(expression, NFTNL_EXPR_CMP_DATA, value, (uint32_t)length);
}

static uint8_t family_of(const struct address *address)
{
    return address->length == 16 ? NFPROTO_IPV6 : NFPROTO_IPV4;
}

void match_family(struct nft *nft, const struct address *like)
{
    load_meta(nft, NFT_META_NFPROTO);
    compare(nft, NFT_CMP_EQ, &(uint8_t){family_of(like)}, 1);
}

static void match_range(struct nft *nft, const struct range *range, size_t offset4, size_t offset6)
{
    uint8_t length = range->base.length, mask[16] = {0}, base[16];

    for (unsigned bit = 0; bit < range->prefix; bit++)
        mask[bit / 8] |= (uint8_t)(0x80 >> bit % 8);
    for (size_t i = 0; i < sizeof base; i++)
        base[i] = range->base.bytes[i] & mask[i];
    match_family(nft, &range->base);
    load_payload(nft, NFT_PAYLOAD_NETWORK_HEADER, length == 16 ? offset6 : offset4, length);
    if (range->prefix < length * 8)
        mask_and_flip(nft, mask, zeros, length);
    compare(nft, NFT_CMP_EQ, base, length);
}

void match_destination(struct nft *nft, const struct range *range)
{
    match_range(nft, range, offsetof(struct ip, ip_dst), offsetof(struct ip6_hdr, ip6_dst));
}

void match_source(struct nft *nft, const struct range *range)
{
    match_range(nft, range, offsetof(struct ip, ip_src), offsetof(struct ip6_hdr, ip6_src));
}

void match_protocol(struct nft *nft, uint8_t protocol)
{
    load_meta(nft, NFT_META_L4PROTO);
    compare(nft, NFT_CMP_EQ, &protocol, 1);
}

/* TCP and UDP keep their ports in the same place. */
void match_destination_port(struct nft *nft, uint8_t protocol, uint16_t port)
{
    match_protocol(nft, protocol);
    load_payload(nft, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct tcphdr, th_dport), sizeof port);
    compare(nft, NFT_CMP_EQ, &(uint16_t){htons(port)}, sizeof port);
}

void match_opening(struct nft *nft, bool opening)
{
    match_protocol(nft, IPPROTO_TCP);
    load_payload(nft, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct tcphdr, th_flags), 1);
    mask_and_flip(nft, &(uint8_t){TH_SYN | TH_ACK | TH_FIN | TH_RST}, zeros, 1);
    compare(nft, opening ? NFT_CMP_EQ : NFT_CMP_NEQ, &(uint8_t){TH_SYN}, 1);
}

void match_icmpv6_type(struct nft *nft, uint8_t type)
{
    match_protocol(nft, IPPROTO_ICMPV6);
    load_payload(nft, NFT_PAYLOAD_TRANSPORT_HEADER, 0, 1);
    compare(nft, NFT_CMP_EQ, &type, 1);
}

void match_meta(struct nft *nft, uint32_t key, uint32_t comparison, uint32_t value)
{
    load_meta(nft, key);
    compare(nft, comparison, &value, sizeof value);
}

void match_output_prefix(struct nft *nft, const char *prefix)
{
    load_meta(nft, NFT_META_OIFNAME);
    compare(nft, NFT_CMP_EQ, prefix, strlen(prefix));
}

void match_ether_type(struct nft *nft, uint16_t type)
{
    load_payload(nft, NFT_PAYLOAD_LL_HEADER, offsetof(struct ether_header, ether_type), sizeof type);
    compare(nft, NFT_CMP_EQ, &(uint16_t){htons(type)}, sizeof type);
}

void match_connection(struct nft *nft, uint32_t key, uint32_t bits)
{
    access_connection(nft, key, NFTNL_EXPR_CT_DREG);
    mask_and_flip(nft, &bits, zeros, sizeof bits);
    compare(nft, NFT_CMP_NEQ, zeros, sizeof bits);
}

void match_reply(struct nft *nft)
{
    access_connection(nft, NFT_CT_DIRECTION, NFTNL_EXPR_CT_DREG);
    compare(nft, NFT_CMP_EQ, &(uint8_t){IP_CT_DIR_REPLY}, 1);
}

static void then_verdict(struct nft *nft, int verdict, const char *chain)
{
    struct nftnl_expr *expression = nft_expression(nft, "immediate");

    nftnl_expr_set_u32(expression, NFTNL_EXPR_IMM_DREG, NFT_REG_VERDICT);
    nftnl_expr_set_u32(expression, NFTNL_EXPR_IMM_VERDICT, (uint32_t)verdict);
    if (chain)
        nftnl_expr_set_str(expression, NFTNL_EXPR_IMM_CHAIN, chain);
    nft_end_rule(nft);
}

void then_accept(struct nft *nft)
{
    then_verdict(nft, NF_ACCEPT, NULL);
}

void then_drop(struct nft *nft)
{
    then_verdict(nft, NF_DROP, NULL);
}

void then_jump(struct nft *nft, const char *chain)
{
    then_verdict(nft, NFT_JUMP, chain);
}

void then_reject(struct nft *nft, uint32_t how)
{
    struct nftnl_expr *expression = nft_expression(nft, "reject");

    nftnl_expr_set_u32(expression, NFTNL_EXPR_REJECT_TYPE, how);
    nftnl_expr_set_u8(expression, NFTNL_EXPR_REJECT_CODE,
                      how == NFT_REJECT_TCP_RST ? 0 : NFT_REJECT_ICMPX_PORT_UNREACH);
    nft_end_rule(nft);
}

void then_send_to(struct nft *nft, const struct endpoint *endpoint)
{
    load_constant(nft, NFT_REG_1, endpoint->address.bytes, endpoint->address.length);
    load_constant(nft, NFT_REG_2, &(uint16_t){htons(endpoint->port)}, sizeof endpoint->port);

    struct nftnl_expr *expression = nft_expression(nft, "nat");
    nftnl_expr_set_u32(expression, NFTNL_EXPR_NAT_TYPE, NFT_NAT_DNAT);
    nftnl_expr_set_u32(expression, NFTNL_EXPR_NAT_FAMILY, family_of(&endpoint->address));
    nftnl_expr_set_u32(expression, NFTNL_EXPR_NAT_REG_ADDR_MIN, NFT_REG_1);
    nftnl_expr_set_u32(expression, NFTNL_EXPR_NAT_REG_PROTO_MIN, NFT_REG_2);
    nft_end_rule(nft);
}

void then_redirect(struct nft *nft, uint16_t port)
{
    load_constant(nft, NFT_REG_1, &(uint16_t){htons(port)}, sizeof port);
    nftnl_expr_set_u32(nft_expression(nft, "redir"), NFTNL_EXPR_REDIR_REG_PROTO_MIN, NFT_REG_1);
    nft_end_rule(nft);
}

void then_masquerade(struct nft *nft)
{
    nft_expression(nft, "masq");
    nft_end_rule(nft);
}

void then_mark_connection(struct nft *nft, uint32_t bits)
{
    access_connection(nft, NFT_CT_MARK, NFTNL_EXPR_CT_DREG);
    mask_and_flip(nft, &(uint32_t){~bits}, &bits, sizeof bits);
    access_connection(nft, NFT_CT_MARK, NFTNL_EXPR_CT_SREG);
    nft_end_rule(nft);
}
