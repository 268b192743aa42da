/* Collects the rules of every layer and compiles them into a policy. It exits when memory runs out. */
#pragma once

#include "policy/image.h"

struct builder;

/* Where a rule was written. The builder copies the file's name. */
struct place {
    enum layer layer;
    const char *file;
    uint32_t line;
};

/* Ascending. No ports means every port. */
struct port_set {
    size_t count;
    uint16_t ports[POLICY_PORTS_MAX];
};

extern const struct port_set web_ports;

/* Puts "FILE:LINE: " before the message, and returns false. */
bool error_at(struct error *error, const struct place *place);

MUST_USE struct builder *builder_create(void);
/* The policy so far has the default settings, and these are the ones to change. */
struct settings *builder_settings(struct builder *builder);
/* The caller frees the policy, and the builder too, which can do no more. */
MUST_USE struct policy *builder_finish(struct builder *builder, struct error *error);
void builder_free(struct builder *builder);

/* A group is one list of one file. Its rules cover every port, unless they name their own or it is given some. */
size_t builder_add_group(struct builder *builder, const struct place *place, enum rule_list list);
/* A file may give its mode and ports after its rules. The list may change only between allow and deny. */
void builder_settle_group(struct builder *builder, size_t group, enum rule_list list, const struct port_set *ports);
void builder_add_to_group(struct builder *builder, size_t group, const struct rule *rule, uint32_t line);
/* Makes the policy a blocklist that lets other names through on these ports, unless another fallback is stricter. */
void builder_set_blocklist(struct builder *builder, const struct place *place, const struct port_set *ports);
/* Drops the allow and ask rules added so far, which must hold no regex, and makes the policy an allowlist. */
void builder_keep_only_denies(struct builder *builder);

/* Single rules, for readers other than the `proxy:` schema. An allow or an ask covers ports 80 and 443, unless the
 * rule names its own; a deny covers every port. Only builder_set_fallback has a say in the mode.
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
