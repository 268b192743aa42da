/* Finds the rules that concern a host, at one look-up for each label of a name or each length of prefix in use. */
#pragma once

#include "policy/image.h"

/* A name has at most 127 labels; an address has 129 prefixes, and 33 more if it wraps an IPv4 address. */
#define CHAINS_MAX (129 + 33 + POLICY_REGEXES_MAX)

struct chain {
    const struct image_rule *first;
    uint8_t closeness; /* the length of the key's name, or the range's prefix */
    bool is_parent;    /* the key is a parent of the name, and not the name */
    bool gave_up;      /* a regex that could not tell */
};

struct matches {
    const struct policy *policy;
    size_t count;
    struct chain chains[CHAINS_MAX];
};

/* Of each list, the most specific rule that covers one port, or NULL. */
struct findings {
    const struct image_rule *best[LIST_COUNT];
    unsigned specificity[LIST_COUNT];
    bool listed_elsewhere; /* allowed or asked on another port */
};

void match_name(struct matches *matches, const struct policy *policy, const struct hostname *name);
void match_address(struct matches *matches, const struct policy *policy, const struct address *address);
struct findings match_port(const struct matches *matches, uint16_t port);

/* Calls `visit`, until it returns false, with each port that a matching rule could open. Ports may repeat. */
void match_each_port(const struct matches *matches, bool (*visit)(void *context, uint16_t port), void *context);
