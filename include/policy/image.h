/* The layout of a compiled policy, for the builder that writes it and the code that reads it.
 * An image holds offsets and indexes, never pointers. It passes between processes of one build and is never stored.
 *
 * Rules about the same host form a chain, and a hash table finds the chain by its key: the name without "*." or ".",
 * a range's bytes, or nothing at all for the rules about every name. */
#pragma once

#include "base/hash.h"
#include "policy/policy.h"
#include "policy/rule.h"

#define IMAGE_MAGIC 0x31706e73u

/* A slot of the table holds a rule's number, and above it some bits of the key's hash, which spare most misses a
 * look at the rule. Rules are numbered from 1, and 0 means none. */
#define SLOT_NUMBER_BITS 22
#define SLOT_NUMBER_MASK ((1u << SLOT_NUMBER_BITS) - 1)

#define POLICY_RULES_MAX 4000000
#define POLICY_RULES_PER_HOST_MAX 256
#define POLICY_REGEXES_MAX 256
#define POLICY_REGEX_LENGTH_MAX (32 * KIB)
#define POLICY_PORTS_MAX 1024
#define POLICY_GROUPS_MAX 65535

/* The first three have the values of enum effect. */
enum rule_list {
    LIST_DENY,
    LIST_ASK,
    LIST_ALLOW,
    LIST_FALLBACK, /* the ports on which names that no rule matches get the header's `fallback` */
    LIST_PRIVATE,
    LIST_CEILING,
    LIST_NO_PROXY,
    LIST_COUNT,
};

/* What the rules of one list in one file have in common. */
struct image_group {
    uint32_t file;                   /* in the strings */
    uint32_t first_port, port_count; /* in the ports, ascending, for rules that name none; no ports means all */
    uint16_t list, layer;
};

struct image_rule {
    uint32_t text; /* in the strings */
    uint32_t line;
    uint32_t next; /* in its chain; always a higher number, or 0 */
    uint16_t group;
    uint16_t port;
    uint8_t key_start, key_length; /* from the start of the text */
    uint16_t kind;
};

struct image_regex {
    uint32_t rule;
    uint32_t pattern; /* in the strings */
};

enum section {
    SECTION_STRINGS,
    SECTION_PORTS,
    SECTION_GROUPS,
    SECTION_REGEXES,
    SECTION_RULES,
    SECTION_SLOTS,
    SECTION_COUNT,
};

struct image_header {
    uint32_t magic;
    uint32_t listed_count; /* the allow, ask and deny rules, which come first */
    struct {
        uint32_t offset, count;
    } sections[SECTION_COUNT];
    uint8_t fallback; /* an enum effect */
    uint8_t has_ceiling;
    uint8_t prefix_used[2][129]; /* by the ranges of IPv4, and of IPv6 */
    struct settings settings;
};

struct regexes;

struct policy {
    struct reader image;
    void *owned; /* the image, if it is freed with the policy */
    const struct image_header *header;
    const char *strings;
    const uint16_t *ports;
    const struct image_group *groups;
    const struct image_regex *regex_rules;
    const struct image_rule *rules;
    const uint32_t *slots;
    struct regexes *regexes;
};

struct range_key {
    uint8_t length;
    uint8_t bytes[2 + 16];
};

/* Starts with a zero, as no name does. */
struct range_key image_range_key(struct range range);

/* Keys are hashed from their end, so one pass over a name yields the hashes of all its parents. */
uint64_t image_hash(struct reader key);
/* The index of the slot that holds this key, or else of the free one where it belongs. */
size_t image_find_slot(const struct policy *policy, struct reader key, uint64_t hash);
uint32_t image_slot_value(uint32_t number, uint64_t hash);

/* Opening checks no rule, so that it costs the same for any number. These check what they touch instead:
 * the first gives NULL for 0 and for a rule that points outside the image. */
const struct image_rule *image_rule(const struct policy *policy, uint32_t number);
const struct image_rule *image_next_rule(const struct policy *policy, const struct image_rule *rule);
struct reader image_rule_key(const struct policy *policy, const struct image_rule *rule);
struct rule_origin image_rule_origin(const struct policy *policy, const struct image_rule *rule);
/* Points the policy at the sections of its image, which must be sound. */
void image_locate_sections(struct policy *policy);
