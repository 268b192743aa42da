#include "policy/image.h"

#include "base/escape.h"
#include "policy/regex.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

static uint32_t count_of(const struct policy *policy, enum section section)
{
    return policy->header->sections[section].count;
}

struct range_key image_range_key(struct range range)
{
    struct range_key key = {(uint8_t)(2 + range.base.length), {0, range.prefix}};

    memcpy(&key.bytes[2], range_masked(range).base.bytes, sizeof range.base.bytes);
    return key;
}

uint64_t image_hash(struct reader key)
{
    uint64_t hash = HASH_START;

    for (size_t i = key.length; i > 0; i--)
        hash = hash_step(hash, key.data[i - 1]);
    return hash;
}

/* FNV leaves similar keys close together, which would make long runs in the table. */
static uint64_t scattered(uint64_t hash)
{
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 32;
}

uint32_t image_slot_value(uint32_t number, uint64_t hash)
{
    return ((uint32_t)(scattered(hash) >> 32) & ~SLOT_NUMBER_MASK) | number;
}

static bool has_key(const struct policy *policy, uint32_t number, struct reader key)
{
    const struct image_rule *rule = image_rule(policy, number);

    return rule && rule->key_length == key.length &&
           memcmp(image_rule_key(policy, rule).data, key.data, key.length) == 0;
}

size_t image_find_slot(const struct policy *policy, struct reader key, uint64_t hash)
{
    size_t mask = count_of(policy, SECTION_SLOTS) - 1, index = scattered(hash) & mask;
    uint32_t tag = image_slot_value(0, hash);

    for (size_t probes = 0; probes < mask; probes++, index = (index + 1) & mask) {
        uint32_t slot = policy->slots[index];

        if (slot == 0 || ((slot & ~SLOT_NUMBER_MASK) == tag && has_key(policy, slot & SLOT_NUMBER_MASK, key)))
            break;
    }
    return index;
}

const struct image_rule *image_rule(const struct policy *policy, uint32_t number)
{
    if (number == 0 || number > count_of(policy, SECTION_RULES))
        return NULL;

    const struct image_rule *rule = &policy->rules[number - 1];
    bool sound = rule->group < count_of(policy, SECTION_GROUPS) && (rule->next == 0 || rule->next > number) &&
                 (uint64_t)rule->text + rule->key_start + rule->key_length < count_of(policy, SECTION_STRINGS);
    return sound ? rule : NULL;
}

const struct image_rule *image_next_rule(const struct policy *policy, const struct image_rule *rule)
{
    return image_rule(policy, rule->next);
}

struct reader image_rule_key(const struct policy *policy, const struct image_rule *rule)
{
    return reader_of(&policy->strings[rule->text + rule->key_start], rule->key_length);
}

struct rule_origin image_rule_origin(const struct policy *policy, const struct image_rule *rule)
{
    if (!rule)
        return (struct rule_origin){0};
    return (struct rule_origin){&policy->strings[rule->text], &policy->strings[policy->groups[rule->group].file],
                                rule->line};
}

void rule_origin_describe(struct buffer *out, const struct rule_origin *origin)
{
    escape_display(out, reader_of_text(origin->text));
    buffer_add_text(out, " (");
    escape_display(out, reader_of_text(origin->file));
    if (origin->line)
        buffer_printf(out, ":%u", origin->line);
    buffer_add_byte(out, ')');
}

static const void *section_start(const struct policy *policy, enum section section)
{
    return &policy->image.data[policy->header->sections[section].offset];
}

void image_locate_sections(struct policy *policy)
{
    policy->header = (const void *)policy->image.data;
    policy->strings = section_start(policy, SECTION_STRINGS);
    policy->ports = section_start(policy, SECTION_PORTS);
    policy->groups = section_start(policy, SECTION_GROUPS);
    policy->regex_rules = section_start(policy, SECTION_REGEXES);
    policy->rules = section_start(policy, SECTION_RULES);
    policy->slots = section_start(policy, SECTION_SLOTS);
}

static bool header_is_sound(struct reader image)
{
    static const size_t sizes[SECTION_COUNT] = {
        [SECTION_STRINGS] = sizeof(char),
        [SECTION_PORTS] = sizeof(uint16_t),
        [SECTION_GROUPS] = sizeof(struct image_group),
        [SECTION_REGEXES] = sizeof(struct image_regex),
        [SECTION_RULES] = sizeof(struct image_rule),
        [SECTION_SLOTS] = sizeof(uint32_t),
    };

    if (image.length < sizeof(struct image_header) || (uintptr_t)image.data % alignof(struct image_header) != 0)
        return false;

    const struct image_header *header = (const void *)image.data;
    for (size_t i = 0; i < SECTION_COUNT; i++)
        if (header->sections[i].offset % sizeof(uint32_t) != 0 ||
            header->sections[i].offset + (uint64_t)header->sections[i].count * sizes[i] > image.length)
            return false;
    return header->magic == IMAGE_MAGIC && header->fallback <= EFFECT_ALLOW &&
           header->listed_count <= header->sections[SECTION_RULES].count &&
           header->sections[SECTION_REGEXES].count <= POLICY_REGEXES_MAX &&
           __builtin_popcount(header->sections[SECTION_SLOTS].count) == 1;
}

static bool settings_are_sound(const struct settings *settings)
{
    return settings->client_count <= SETTINGS_LIST_MAX && settings->dns_server_count <= SETTINGS_LIST_MAX &&
           memchr(settings->upstream_credentials, '\0', sizeof settings->upstream_credentials) &&
           memchr(settings->log, '\0', sizeof settings->log);
}

static bool sections_are_sound(const struct policy *policy)
{
    uint32_t string_bytes = count_of(policy, SECTION_STRINGS);

    for (size_t i = 0; i < count_of(policy, SECTION_GROUPS); i++) {
        const struct image_group *group = &policy->groups[i];

        if (group->file >= string_bytes || group->list >= LIST_COUNT ||
            (uint64_t)group->first_port + group->port_count > count_of(policy, SECTION_PORTS))
            return false;
    }
    for (size_t i = 0; i < count_of(policy, SECTION_REGEXES); i++)
        if (policy->regex_rules[i].pattern >= string_bytes || !image_rule(policy, policy->regex_rules[i].rule))
            return false;
    return string_bytes > 0 && policy->strings[string_bytes - 1] == '\0';
}

static bool open_into(struct policy *policy, struct error *error)
{
    bool sound = header_is_sound(policy->image);

    if (sound)
        image_locate_sections(policy);
    if (!sound || !sections_are_sound(policy) || !settings_are_sound(&policy->header->settings)) {
        error_set(error, "the compiled policy is damaged, or comes from another version of snigate");
        return error_fix(error, "run: snigate restart");
    }
    for (size_t i = 0; i < count_of(policy, SECTION_REGEXES); i++)
        if (!regexes_add(&policy->regexes, reader_of_text(&policy->strings[policy->regex_rules[i].pattern]), error))
            return false;
    return true;
}

struct policy *policy_open(struct reader image, struct error *error)
{
    struct policy *policy = calloc(1, sizeof *policy);

    if (!policy) {
        error_set(error, "out of memory");
        return NULL;
    }
    policy->image = image;
    if (open_into(policy, error))
        return policy;
    policy_free(policy);
    return NULL;
}

struct reader policy_image(const struct policy *policy)
{
    return policy->image;
}

void policy_free(struct policy *policy)
{
    if (!policy)
        return;
    regexes_free(policy->regexes);
    free(policy->owned);
    free(policy);
}

bool policy_is_allowlist(const struct policy *policy)
{
    return policy->header->fallback == EFFECT_DENY;
}

const struct settings *policy_settings(const struct policy *policy)
{
    return &policy->header->settings;
}

size_t policy_rule_count(const struct policy *policy)
{
    return policy->header->listed_count;
}

struct policy_rule policy_rule_at(const struct policy *policy, size_t index)
{
    const struct image_rule *rule = image_rule(policy, (uint32_t)index + 1);

    if (!rule)
        return (struct policy_rule){EFFECT_DENY, LAYER_SYSTEM, {"", "", 0}};

    const struct image_group *group = &policy->groups[rule->group];
    return (struct policy_rule){(enum effect)group->list, (enum layer)group->layer, image_rule_origin(policy, rule)};
}
