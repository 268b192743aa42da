/* Collects the rules of every layer and compiles them into a policy. It exits when memory runs out. */
#pragma once

#include "policy/policy.h"

struct builder;

/* Where a rule was written. The builder copies the file's name. */
struct place {
    enum layer layer;
    const char *file;
    uint32_t line;
};

/* Rules from readers other than the `proxy:` schema. An allow or an ask covers ports 80 and 443, unless the rule names
 * its own; a deny covers every port. An allow or an ask makes the policy an allowlist.
 * On failure, the error already starts with the file and line. */

/* A rule as `domains` takes it: a name, a wildcard, an address or a range, with or without a port. */
MUST_USE bool builder_add_rule(struct builder *builder, const struct place *place, enum effect effect,
                               struct reader text, struct error *error);
/* Every name. It is less specific than any other rule, and covers no address. */
void builder_add_any_name(struct builder *builder, const struct place *place, enum effect effect);
/* The names that a PCRE2 pattern matches whole, without regard to case; names have no trailing dot. It is less specific
 * than a name or a wildcard. `shown` is the rule as messages quote it. */
MUST_USE bool builder_add_regex(struct builder *builder, const struct place *place, enum effect effect,
                                struct reader pattern, const char *shown, struct error *error);
/* What becomes of a name that no rule matches. The strictest fallback holds, and an allowlist counts as a deny. */
void builder_set_fallback(struct builder *builder, const struct place *place, enum effect effect);
