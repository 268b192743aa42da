/* What the rules say; docs/helper.md tells what they let through. Each function adds to a batch that has begun. */
#pragma once

#include "setup/rules.h"

/* On packets of the helper's own sockets. */
#define MARK_ERRAND 0x736e0000

/* A datagram to this fails with EPERM once the rules are settled. */
extern const struct endpoint ruleset_beacon;

/* These replace all that the table held. */
void ruleset_add_inet_table(struct nft *nft, const struct rules *rules);
void ruleset_add_netdev_table(struct nft *nft, const struct links *links);

void ruleset_add_errand(struct nft *nft, const struct address *to);
void ruleset_add_root_queries(struct nft *nft);
void ruleset_add_siblings(struct nft *nft, const struct settings *settings, const struct addresses *addresses);
