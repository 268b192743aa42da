#include "policy/index.h"

#include "policy/builder.h"

/* The image as its readers see it, and the parts that are still being written. */
struct indexer {
    struct policy view;
    struct image_rule *rules;
    uint32_t *slots;
};

size_t index_slot_count(size_t rule_count)
{
    size_t count = 2;

    while (count < rule_count + rule_count / 2 + 1)
        count *= 2;
    return count;
}

/* Whether a second rule about the same host adds nothing to the first. Equal sets of ports are stored once. */
static bool repeats(const struct policy *view, const struct image_rule *a, const struct image_rule *b)
{
    const struct image_group *of_a = &view->groups[a->group], *of_b = &view->groups[b->group];

    return a->port == b->port && a->kind == b->kind && of_a->list == of_b->list && of_a->layer == of_b->layer &&
           (a->port != 0 || (of_a->first_port == of_b->first_port && of_a->port_count == of_b->port_count));
}

static bool too_many_for_one_host(const struct policy *view, const struct image_rule *rule, struct error *error)
{
    struct rule_origin origin = image_rule_origin(view, rule);

    error_set(error, "%s is past the limit of %d different rules for one host", origin.text, POLICY_RULES_PER_HOST_MAX);
    error_fix(error, "list the host once, and its ports under `ports`");
    return error_at(error, &(struct place){.file = origin.file, .line = origin.line});
}

static bool link_rule(struct indexer *indexer, uint32_t number, struct error *error)
{
    const struct image_rule *rule = &indexer->rules[number - 1];
    struct reader key = image_rule_key(&indexer->view, rule);
    uint64_t hash = image_hash(key);
    uint32_t *slot = &indexer->slots[image_find_slot(&indexer->view, key, hash)];

    if (*slot == 0) {
        *slot = image_slot_value(number, hash);
        return true;
    }

    struct image_rule *last = &indexer->rules[(*slot & SLOT_NUMBER_MASK) - 1];
    for (size_t length = 1; !repeats(&indexer->view, last, rule); length++) {
        if (length == POLICY_RULES_PER_HOST_MAX)
            return too_many_for_one_host(&indexer->view, rule, error);
        if (last->next == 0) {
            last->next = number;
            break;
        }
        last = &indexer->rules[last->next - 1];
    }
    return true;
}

bool index_rules(struct buffer *image, struct error *error)
{
    const struct image_header *header = (void *)image->data;
    struct indexer indexer = {
        .view.image = buffer_reader(image),
        .rules = (void *)&image->data[header->sections[SECTION_RULES].offset],
        .slots = (void *)&image->data[header->sections[SECTION_SLOTS].offset],
    };

    image_locate_sections(&indexer.view);
    for (uint32_t number = 1; number <= header->sections[SECTION_RULES].count; number++) {
        const struct image_rule *rule = &indexer.rules[number - 1];

        /* An allowlist in any layer voids the others' fallbacks. */
        if (indexer.view.groups[rule->group].list == LIST_FALLBACK && header->fallback == EFFECT_DENY)
            continue;
        if (rule->kind != RULE_REGEX && !link_rule(&indexer, number, error))
            return false;
    }
    return true;
}
