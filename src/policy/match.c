#include "policy/match.h"

#include "policy/regex.h"

static void add_chain(struct matches *matches, struct reader key, uint64_t hash, struct chain chain)
{
    const struct policy *policy = matches->policy;

    chain.first = image_rule(policy, policy->slots[image_find_slot(policy, key, hash)] & SLOT_NUMBER_MASK);
    if (chain.first)
        matches->chains[matches->count++] = chain;
}

static void add_regexes(struct matches *matches, const struct hostname *name)
{
    const struct policy *policy = matches->policy;

    for (size_t i = 0; i < policy->header->sections[SECTION_REGEXES].count; i++) {
        enum regex_result result = regexes_match(policy->regexes, i, name);

        if (result != REGEX_NO_MATCH)
            matches->chains[matches->count++] =
                (struct chain){image_rule(policy, policy->regex_rules[i].rule), .gave_up = result == REGEX_GAVE_UP};
    }
}

void match_name(struct matches *matches, const struct policy *policy, const struct hostname *name)
{
    uint64_t hash = HASH_START;

    matches->policy = policy;
    matches->count = 0;
    add_chain(matches, reader_of_text(""), hash, (struct chain){.is_parent = true});
    for (uint8_t length = 1; length <= name->length; length++) {
        size_t start = (size_t)name->length - length;

        hash = hash_step(hash, (uint8_t)name->text[start]);
        if (start == 0 || name->text[start - 1] == '.')
            add_chain(matches, reader_of(&name->text[start], length), hash,
                      (struct chain){.closeness = length, .is_parent = start > 0});
    }
    add_regexes(matches, name);
}

static void add_ranges(struct matches *matches, const struct address *address, unsigned bits_above)
{
    const uint8_t *used = matches->policy->header->prefix_used[address->length == 16];

    for (unsigned prefix = 0; prefix <= address->length * 8u; prefix++) {
        if (!used[prefix])
            continue;

        struct range_key key = image_range_key((struct range){*address, (uint8_t)prefix});
        struct reader bytes = reader_of(key.bytes, key.length);
        add_chain(matches, bytes, image_hash(bytes), (struct chain){.closeness = (uint8_t)(bits_above + prefix)});
    }
}

void match_address(struct matches *matches, const struct policy *policy, const struct address *address)
{
    struct address inner = address_unwrapped(address);

    matches->policy = policy;
    matches->count = 0;
    add_ranges(matches, address, 0);
    if (inner.length != address->length)
        add_ranges(matches, &inner, 96);
}

static bool covers_host(const struct chain *chain, const struct image_rule *rule)
{
    return rule->kind != (chain->is_parent ? RULE_NAME : RULE_BELOW);
}

static bool covers_port(const struct policy *policy, const struct image_rule *rule, uint16_t port)
{
    const struct image_group *group = &policy->groups[rule->group];
    const uint16_t *ports = &policy->ports[group->first_port];
    size_t low = 0, high = group->port_count;

    if (rule->port)
        return rule->port == port;
    while (low < high) {
        size_t middle = (low + high) / 2;

        if (ports[middle] == port)
            return true;
        if (ports[middle] < port)
            low = middle + 1;
        else
            high = middle;
    }
    return group->port_count == 0;
}

/* The closer host counts first, then the narrower kind, then a port of its own. Between equals, what the user said
 * for this session is the later word. */
static unsigned specificity(const struct chain *chain, const struct image_rule *rule, const struct image_group *group)
{
    return (unsigned)chain->closeness << 5 | (unsigned)rule->kind << 2 | (rule->port ? 2 : 0) |
           (group->layer == LAYER_SESSION ? 1 : 0);
}

static void consider(struct findings *findings, const struct policy *policy, const struct chain *chain,
                     const struct image_rule *rule, uint16_t port)
{
    const struct image_group *group = &policy->groups[rule->group];
    unsigned list = group->list, score = specificity(chain, rule, group);

    /* A pattern that could not tell allows nothing, and refuses whatever it might have held back. */
    if (chain->gave_up && list == LIST_ALLOW)
        return;
    if (chain->gave_up)
        list = LIST_DENY;

    if (!covers_port(policy, rule, port)) {
        findings->listed_elsewhere |= list == LIST_ALLOW || list == LIST_ASK || list == LIST_FALLBACK;
    } else if (!findings->best[list] || score > findings->specificity[list]) {
        findings->best[list] = rule;
        findings->specificity[list] = score;
    }
}

struct findings match_port(const struct matches *matches, uint16_t port)
{
    struct findings findings = {0};

    for (const struct chain *chain = matches->chains; chain < &matches->chains[matches->count]; chain++)
        for (const struct image_rule *rule = chain->first; rule; rule = image_next_rule(matches->policy, rule))
            if (covers_host(chain, rule))
                consider(&findings, matches->policy, chain, rule, port);
    return findings;
}

static bool visit_ports(const struct policy *policy, const struct image_rule *rule,
                        bool (*visit)(void *context, uint16_t port), void *context)
{
    const struct image_group *group = &policy->groups[rule->group];

    if (group->list == LIST_DENY || group->list == LIST_PRIVATE || group->list == LIST_NO_PROXY)
        return true;
    if (rule->port)
        return visit(context, rule->port);
    for (size_t i = 0; i < group->port_count; i++)
        if (!visit(context, policy->ports[group->first_port + i]))
            return false;
    return true;
}

void match_each_port(const struct matches *matches, bool (*visit)(void *context, uint16_t port), void *context)
{
    for (const struct chain *chain = matches->chains; chain < &matches->chains[matches->count]; chain++)
        for (const struct image_rule *rule = chain->first; rule; rule = image_next_rule(matches->policy, rule))
            if (covers_host(chain, rule) && !visit_ports(matches->policy, rule, visit, context))
                return;
}
