/* The text of one rule: a name, a wildcard, an address or a range, with or without a port. */
#pragma once

#include "base/error.h"
#include "base/target.h"

/* For one name, each kind is more specific than those before it. */
enum rule_kind {
    RULE_ANY_NAME, /* * */
    RULE_REGEX,    /* only Clash's files have these */
    RULE_DOMAIN,   /* .example.net */
    RULE_BELOW,    /* *.example.org */
    RULE_NAME,     /* api.example.com */
    RULE_RANGE,    /* 10.1.0.0/24, or one address */
};

struct rule {
    enum rule_kind kind;
    uint16_t port; /* 0 when it names none */
    struct range range;
    struct hostname name;
};

struct rule_text {
    char text[HOSTNAME_MAX + sizeof "*.:65535"];
};

/* Takes any case, a trailing dot and names in any script. The error gives the likely fix, but no place. */
MUST_USE bool rule_parse(struct rule *rule, struct reader text, struct error *error);
/* The error for "*" among allow rules. Returns false. */
bool error_allows_everything(struct error *error);
/* The canonical form: lower case, in punycode. */
struct rule_text rule_format(const struct rule *rule);
/* What stands before the name in that form. */
const char *rule_prefix(enum rule_kind kind);
/* A target that the rule covers. Its port is 443 if the rule names none. */
struct target rule_example(const struct rule *rule);
/* Clears the bits of the base that lie past the prefix. */
struct range range_masked(struct range range);
