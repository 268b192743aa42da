#include "policy/builder.h"

#include "base/memory.h"
#include "base/process.h"
#include "policy/index.h"
#include "policy/regex.h"

#include <stdlib.h>
#include <string.h>

#define STRINGS_MAX (512 * MIB)

struct builder {
    struct image_header header;
    struct buffer image; /* room for the header, then the strings, which are its bulk and so are never copied */
    struct buffer ports, groups, regex_rules;
    struct buffer listed_rules, other_rules;
    struct regexes *regexes; /* compiled early, for errors that name their line */
    size_t rule_count;
    bool has_fallback;
    bool overflowed;
};

const struct port_set web_ports = {2, {80, 443}};

bool error_at(struct error *error, const struct place *place)
{
    if (place->line == 0)
        return error_prefix(error, "%s: ", place->file);
    return error_prefix(error, "%s:%u: ", place->file, place->line);
}

static void add_zeros(struct buffer *buffer, size_t length)
{
    char *room = buffer_reserve(buffer, length);

    must_be_whole(buffer);
    memset(room, 0, length);
    buffer_commit(buffer, length);
}

static void append(struct buffer *buffer, const void *data, size_t length)
{
    buffer_add(buffer, data, length);
    must_be_whole(buffer);
}

struct builder *builder_create(void)
{
    struct builder *builder = must_allocate(1, sizeof *builder);
    struct settings *settings = &builder->header.settings;

    process_map_large_blocks();
    settings->enforce = true;
    settings->listen.port = 19287;
    settings->proxy_listen.address = (struct address){4, {127, 0, 0, 1}};
    settings->proxy_listen.port = 19999;
    add_zeros(&builder->image, sizeof builder->header + 1);
    return builder;
}

struct settings *builder_settings(struct builder *builder)
{
    return &builder->header.settings;
}

void builder_free(struct builder *builder)
{
    buffer_free(&builder->image);
    buffer_free(&builder->ports);
    buffer_free(&builder->groups);
    buffer_free(&builder->regex_rules);
    buffer_free(&builder->listed_rules);
    buffer_free(&builder->other_rules);
    regexes_free(builder->regexes);
    free(builder);
}

static uint32_t add_string(struct builder *builder, struct reader text)
{
    size_t offset = builder->image.length - sizeof builder->header;

    append(&builder->image, text.data, text.length);
    append(&builder->image, "", 1);
    builder->overflowed |= offset > STRINGS_MAX;
    return (uint32_t)offset;
}

static size_t group_count(const struct builder *builder)
{
    return builder->groups.length / sizeof(struct image_group);
}

static struct image_group *group_at(struct builder *builder, size_t index)
{
    return (struct image_group *)(void *)builder->groups.data + index;
}

size_t builder_add_group(struct builder *builder, const struct place *place, enum rule_list list)
{
    builder->overflowed |= group_count(builder) == POLICY_GROUPS_MAX;
    if (!builder->overflowed) {
        struct image_group group = {add_string(builder, reader_of_text(place->file)), .list = (uint16_t)list,
                                    .layer = (uint16_t)place->layer};

        append(&builder->groups, &group, sizeof group);
    }
    builder->header.has_ceiling |= list == LIST_CEILING;
    return group_count(builder) - 1;
}

/* A file's groups follow each other and share their ports, and most files have the default ones. */
static uint32_t store_ports(struct builder *builder, const struct port_set *set)
{
    size_t size = set->count * sizeof *set->ports;

    if (builder->ports.length == 0)
        append(&builder->ports, web_ports.ports, web_ports.count * sizeof *web_ports.ports);
    if (size <= builder->ports.length && memcmp(builder->ports.data, set->ports, size) == 0)
        return 0;
    if (size > builder->ports.length ||
        memcmp(&builder->ports.data[builder->ports.length - size], set->ports, size) != 0)
        append(&builder->ports, set->ports, size);
    return (uint32_t)((builder->ports.length - size) / sizeof *set->ports);
}

void builder_settle_group(struct builder *builder, size_t group, enum rule_list list, const struct port_set *ports)
{
    group_at(builder, group)->list = (uint16_t)list;
    if (list != LIST_DENY) {
        group_at(builder, group)->first_port = store_ports(builder, ports);
        group_at(builder, group)->port_count = (uint32_t)ports->count;
    }
}

static void add_record(struct builder *builder, size_t group, struct image_rule record, const char *text)
{
    builder->overflowed |= ++builder->rule_count > POLICY_RULES_MAX;
    if (builder->overflowed)
        return;
    record.group = (uint16_t)group;
    record.text = add_string(builder, reader_of_text(text));
    append(group_at(builder, group)->list <= LIST_ALLOW ? &builder->listed_rules : &builder->other_rules, &record,
           sizeof record);
}

void builder_add_to_group(struct builder *builder, size_t group, const struct rule *rule, uint32_t line)
{
    struct image_rule record = {.line = line, .port = rule->port, .kind = (uint16_t)rule->kind};
    struct rule_text text = rule_format(rule);

    if (rule->kind != RULE_RANGE) {
        record.key_start = (uint8_t)strlen(rule_prefix(rule->kind));
        record.key_length = rule->name.length;
        add_record(builder, group, record, text.text);
        return;
    }

    /* A name's key is part of its text, and a range's follows it. */
    struct range_key key = image_range_key(rule->range);
    record.key_start = (uint8_t)(strlen(text.text) + 1);
    record.key_length = key.length;
    add_record(builder, group, record, text.text);
    if (!builder->overflowed)
        add_string(builder, reader_of(key.bytes, key.length));
    builder->header.prefix_used[rule->range.base.length == 16][rule->range.prefix] = true;
}

/* Single rules come file by file, so the group that suits one is among the last few. */
static size_t group_for(struct builder *builder, const struct place *place, enum effect effect)
{
    const char *strings = &builder->image.data[sizeof builder->header];

    for (size_t back = 1; back <= smaller_of(group_count(builder), LIST_COUNT); back++) {
        const struct image_group *group = group_at(builder, group_count(builder) - back);

        if (group->list == effect && group->layer == place->layer && strcmp(&strings[group->file], place->file) == 0)
            return group_count(builder) - back;
    }

    size_t group = builder_add_group(builder, place, (enum rule_list)effect);
    builder_settle_group(builder, group, (enum rule_list)effect, &web_ports);
    return group;
}

bool builder_add_rule(struct builder *builder, const struct place *place, enum effect effect, struct reader text,
                      struct error *error)
{
    struct rule rule;

    if (!rule_parse(&rule, text, error))
        return error_at(error, place);
    builder_add_to_group(builder, group_for(builder, place, effect), &rule, place->line);
    return true;
}

void builder_add_any_name(struct builder *builder, const struct place *place, enum effect effect)
{
    builder_add_to_group(builder, group_for(builder, place, effect), &(struct rule){.kind = RULE_ANY_NAME},
                         place->line);
}

bool builder_add_regex(struct builder *builder, const struct place *place, enum effect effect, struct reader pattern,
                       const char *shown, struct error *error)
{
    if (!regexes_add(&builder->regexes, pattern, error))
        return error_at(error, place);
    add_record(builder, group_for(builder, place, effect), (struct image_rule){.line = place->line, .kind = RULE_REGEX},
               shown);

    struct image_regex regex = {(uint32_t)(builder->listed_rules.length / sizeof(struct image_rule)),
                                add_string(builder, pattern)};
    append(&builder->regex_rules, &regex, sizeof regex);
    return true;
}

static void add_fallback(struct builder *builder, const struct place *place, enum effect effect,
                         const struct port_set *ports)
{
    if (!builder->has_fallback || effect < builder->header.fallback)
        builder->header.fallback = (uint8_t)effect;
    builder->has_fallback = true;
    if (effect == EFFECT_DENY)
        return;

    /* The rule of an ask is quoted in verdicts, so it must outrank a blocklist's. */
    struct image_rule record = {.line = place->line, .kind = effect == EFFECT_ASK ? RULE_DOMAIN : RULE_ANY_NAME};
    size_t group = builder_add_group(builder, place, LIST_FALLBACK);
    builder_settle_group(builder, group, LIST_FALLBACK, ports);
    add_record(builder, group, record, "(default ask)");
}

void builder_set_fallback(struct builder *builder, const struct place *place, enum effect effect)
{
    add_fallback(builder, place, effect, &web_ports);
}

void builder_set_blocklist(struct builder *builder, const struct place *place, const struct port_set *ports)
{
    add_fallback(builder, place, EFFECT_ALLOW, ports);
}

void builder_keep_only_denies(struct builder *builder)
{
    struct image_rule *rules = (void *)builder->listed_rules.data;
    size_t kept = 0;

    for (size_t i = 0; i < builder->listed_rules.length / sizeof *rules; i++)
        if (group_at(builder, rules[i].group)->list == LIST_DENY)
            rules[kept++] = rules[i];
    buffer_truncate(&builder->listed_rules, kept * sizeof *rules);
    add_fallback(builder, NULL, EFFECT_DENY, NULL);
}

static void start_section(struct builder *builder, enum section section, size_t count)
{
    add_zeros(&builder->image, -builder->image.length % sizeof(uint32_t));
    builder->header.sections[section].offset = (uint32_t)builder->image.length;
    builder->header.sections[section].count = (uint32_t)count;
}

static void move_section(struct builder *builder, enum section section, struct buffer *content, size_t element_size)
{
    start_section(builder, section, content->length / element_size);
    append(&builder->image, content->data, content->length);
    buffer_free(content);
}

static void lay_out(struct builder *builder)
{
    struct image_header *header = &builder->header;
    size_t slot_count = index_slot_count(builder->rule_count);

    header->magic = IMAGE_MAGIC;
    header->settings.blocklist = header->fallback == EFFECT_ALLOW;
    header->listed_count = (uint32_t)(builder->listed_rules.length / sizeof(struct image_rule));
    header->sections[SECTION_STRINGS].offset = sizeof *header;
    header->sections[SECTION_STRINGS].count = (uint32_t)(builder->image.length - sizeof *header);

    append(&builder->listed_rules, builder->other_rules.data, builder->other_rules.length);
    move_section(builder, SECTION_PORTS, &builder->ports, sizeof(uint16_t));
    move_section(builder, SECTION_GROUPS, &builder->groups, sizeof(struct image_group));
    move_section(builder, SECTION_REGEXES, &builder->regex_rules, sizeof(struct image_regex));
    move_section(builder, SECTION_RULES, &builder->listed_rules, sizeof(struct image_rule));
    start_section(builder, SECTION_SLOTS, slot_count);
    add_zeros(&builder->image, slot_count * sizeof(uint32_t));
    memcpy(builder->image.data, header, sizeof *header);
}

struct policy *builder_finish(struct builder *builder, struct error *error)
{
    if (builder->overflowed) {
        error_set(error, "the policy is past the limit of %d rules, %d lists or %zu MiB", POLICY_RULES_MAX,
                  POLICY_GROUPS_MAX, STRINGS_MAX / MIB);
        error_fix(error, "cover many names with one wildcard, such as \"*.example.com\"");
        return NULL;
    }
    lay_out(builder);

    struct policy *policy =
        index_rules(&builder->image, error) ? policy_open(buffer_reader(&builder->image), error) : NULL;
    if (policy) {
        policy->owned = builder->image.data;
        builder->image = (struct buffer){0};
    }
    return policy;
}
