/* Builds nftables transactions, a rule at a time, and sends each as one atomic batch. */
#pragma once

#include "base/address.h"
#include "base/buffer.h"

#define NFT_TABLE "snigate"

struct nft {
    struct mnl_socket *socket;
    struct buffer batch;
    struct nftnl_rule *rule; /* the one being written */
    uint16_t family;         /* of the table being written */
    uint32_t sequence;
};

struct nft_chain {
    const char *name;
    const char *type; /* NULL for a chain that is only jumped to */
    uint32_t hook;
    int32_t priority;
    bool drops;
    const char *device;
};

/* Those that return a bool leave errno set on failure. */
MUST_USE bool nft_open(struct nft *nft);
void nft_close(struct nft *nft);
/* The last close of the socket waits until the kernel has freed the old rules, which takes longer than all the rest of
 * a run. This leaves the wait to a child, so it is for a process that is about to end. */
void nft_close_without_waiting(struct nft *nft);
/* Gives the comment of each rule in a chain of the inet table, a line each. A missing chain has none. */
MUST_USE bool nft_read_comments(struct nft *nft, const char *chain, struct buffer *out);

void nft_begin(struct nft *nft);
MUST_USE bool nft_commit(struct nft *nft);
/* Makes the table if need be. What follows goes in it. */
void nft_table(struct nft *nft, uint16_t family);
void nft_chain(struct nft *nft, const struct nft_chain *chain);
void nft_flush(struct nft *nft, const char *chain);

/* A whole rule that only holds text. */
void nft_comment(struct nft *nft, const char *chain, const char *text);

/* A rule is nft_rule, any matches, and one `then`. */
void nft_rule(struct nft *nft, const char *chain);
/* For the matches and actions below: adds an expression, which the rule owns; adds the rule to the batch. */
struct nftnl_expr *nft_expression(struct nft *nft, const char *name);
void nft_end_rule(struct nft *nft);

void match_family(struct nft *nft, const struct address *like);
void match_destination(struct nft *nft, const struct range *range);
void match_source(struct nft *nft, const struct range *range);
void match_protocol(struct nft *nft, uint8_t protocol);
void match_destination_port(struct nft *nft, uint8_t protocol, uint16_t port);
/* TCP packets that open a connection, or those that do not. */
void match_opening(struct nft *nft, bool opening);
void match_icmpv6_type(struct nft *nft, uint8_t type);
/* A 32-bit NFT_META_ key. */
void match_meta(struct nft *nft, uint32_t key, uint32_t comparison, uint32_t value);
void match_output_prefix(struct nft *nft, const char *prefix);
void match_ether_type(struct nft *nft, uint16_t type);
/* Any of these bits in a 32-bit NFT_CT_ key. */
void match_connection(struct nft *nft, uint32_t key, uint32_t bits);
void match_reply(struct nft *nft);

void then_accept(struct nft *nft);
void then_drop(struct nft *nft);
void then_jump(struct nft *nft, const char *chain);
/* `how` is an NFT_REJECT_ type. */
void then_reject(struct nft *nft, uint32_t how);
void then_send_to(struct nft *nft, const struct endpoint *endpoint);
void then_redirect(struct nft *nft, uint16_t port);
void then_masquerade(struct nft *nft);
void then_mark_connection(struct nft *nft, uint32_t bits);
