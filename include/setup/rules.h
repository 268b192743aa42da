/* Puts the rules of setup/ruleset.h in the kernel, amends them, and asks about them. */
#pragma once

#include "setup/links.h"
#include "setup/lookup.h"
#include "setup/nft.h"
#include "setup/settings.h"

#define FORWARDER_PORT 19288
#define RESOLVER_PORT 19288

struct rules {
    const struct settings *settings;
    const struct links *links;
    struct endpoint gate; /* with no address, nothing is redirected */
    struct address name_server;
    bool follows_siblings; /* queries for the name server go to our resolver */
    bool settled;          /* the last batch of a run */
    bool keep_siblings;    /* leave the addresses that our resolver has entered */
};

extern const struct range docker_resolver;

/* Replaces the rules, atomically. */
MUST_USE bool rules_apply(struct nft *nft, const struct rules *rules, struct error *error);
/* `memo` is left alone, and `exists` false, if there are no rules. */
MUST_USE bool rules_read_memo(struct nft *nft, struct settings *memo, bool *exists, struct error *error);
/* Makes a socket one of the helper's own errands. It needs NET_ADMIN. */
MUST_USE bool rules_mark_errand(int fd);
/* Until the rules are next replaced. The name server is always open to errands while siblings are followed. */
MUST_USE bool rules_let_errands_reach(struct nft *nft, const struct address *to);
/* Likewise root's DNS queries, since Docker's resolver may forward ours from inside this namespace. */
MUST_USE bool rules_let_root_resolve(struct nft *nft);
/* Replaces the siblings' addresses: `addresses[i]` are those of `settings->direct[i]`. */
MUST_USE bool rules_set_siblings(struct nft *nft, const struct settings *settings, const struct addresses *addresses);
/* Whether a run has settled the rules. It needs no privilege, and sends nothing beyond loopback. */
bool rules_are_in_place(void);
