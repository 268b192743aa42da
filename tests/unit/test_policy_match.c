/* The matcher against a naive one, on seeded random policies in four layers. */
#include "policy/builder.h"
#include "policy_memory.h"

#include <setjmp.h>
#include <stdio.h>

#include <cmocka.h>

#define RULES_MAX 64

struct naive_rule {
    const char *key; /* that of the list */
    enum layer layer;
    const char *prefix; /* "", "*." or "." */
    char name[32];      /* or empty, for a range */
    struct range range;
    uint16_t port;
};

struct model {
    struct naive_rule rules[RULES_MAX];
    size_t count;
    bool blocklist[LAYER_SESSION + 1], allowlist, enforce, has_ceiling;
    uint16_t file_port[LAYER_SESSION + 1]; /* 0 for the default ports */
};

/* No rule names the last. */
static const uint16_t ports[] = {22, 80, 443, 8443, 9};
static uint64_t state;

static unsigned below(unsigned bound)
{
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (unsigned)(state >> 33) % bound;
}

static void random_name(char *name, unsigned most_labels)
{
    static const char *const labels[] = {"a.", "b.", "ab."};

    for (unsigned count = below(most_labels + 1); count > 0; count--)
        name = stpcpy(name, labels[below(COUNT_OF(labels))]);
    stpcpy(name, "test");
}

static struct address random_address(void)
{
    static const struct address bases[] = {{4, {10}}, {4, {93}}, {4, {127}}, {16, {0xfd}}, {16, {0x26}}};
    struct address address = bases[below(COUNT_OF(bases))];

    address.bytes[1] = (uint8_t)(below(2) << 7);
    address.bytes[address.length - 1] = (uint8_t)below(3);
    return address;
}

static void add_random_rule(struct model *model, struct buffer *file, const char *key, enum layer layer)
{
    struct naive_rule *rule = &model->rules[model->count++];

    *rule = (struct naive_rule){key, layer, (const char *[]){"", "*.", "."}[below(3)],
                                .port = below(3) ? 0 : ports[below(4)]};
    if (below(3)) {
        random_name(rule->name, 2);
        buffer_printf(file, "    - \"%s%s", rule->prefix, rule->name);
    } else {
        struct address address = random_address();

        rule->range =
            range_masked((struct range){address, (uint8_t[]){0, 8, 9, 31, (uint8_t)(address.length * 8)}[below(5)]});
        buffer_printf(file, address.length == 16 ? "    - \"[%s/%u]" : "    - \"%s/%u",
                      address_format(&rule->range.base).text, rule->range.prefix);
    }
    if (rule->port)
        buffer_printf(file, ":%u", rule->port);
    buffer_add_text(file, "\"\n");
}

static void write_random_layer(struct model *model, struct buffer *file, enum layer layer)
{
    static const char *const keys[] = {"domains", "deny", "ask", "private", "ceiling"};

    model->blocklist[layer] = below(5) == 0;
    model->file_port[layer] = below(4) ? 0 : ports[below(4)];
    buffer_add_text(file, "proxy:\n");
    for (size_t k = 0; k < COUNT_OF(keys); k++) {
        bool is_ceiling = k == 4;
        unsigned count = below(k == 0 ? 5 : 3);

        if (is_ceiling ? layer != LAYER_SYSTEM || below(4) : below(2))
            continue;
        model->has_ceiling |= is_ceiling;
        model->allowlist |= k == 0 && count > 0 && !model->blocklist[layer];
        buffer_printf(file, "  %s:\n", keys[k]);
        for (count *= is_ceiling ? 4 : 1; count > 0; count--)
            add_random_rule(model, file, k == 0 && model->blocklist[layer] ? "deny" : keys[k], layer);
    }
    buffer_add_text(file, model->blocklist[layer] ? "  mode: blocklist\n" : "");
    if (model->file_port[layer])
        buffer_printf(file, "  ports: [%u]\n", model->file_port[layer]);
    if (layer == LAYER_PROJECT && !model->enforce)
        buffer_add_text(file, "  enforce: false\n");
}

static struct policy *random_policy(struct model *model)
{
    struct memory_file files[] = {{.path = POLICY_SYSTEM_FILE},
                                  {.path = MEMORY_USER_FILE},
                                  {.path = MEMORY_PROJECT_FILE},
                                  {.path = MEMORY_SESSION_FILE},
                                  {0}};
    struct buffer texts[LAYER_SESSION + 1] = {0};
    struct error error;

    *model = (struct model){.enforce = below(6) != 0};
    for (enum layer layer = 0; layer <= LAYER_SESSION; layer++) {
        write_random_layer(model, &texts[layer], layer);
        files[layer].text = buffer_reader(&texts[layer]);
    }

    struct policy *policy = load_from_memory(files, &error);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        buffer_free(&texts[i]);
    if (!policy)
        fail_msg("%s", error.message);
    return policy;
}

static bool in_file_ports(const struct model *model, enum layer layer, uint16_t port)
{
    return model->file_port[layer] ? port == model->file_port[layer] : port == 80 || port == 443;
}

static bool covers(const struct model *model, const struct naive_rule *rule, const struct target *target)
{
    bool every_port = strcmp(rule->key, "deny") == 0 || strcmp(rule->key, "private") == 0;
    struct reader name = reader_of_text(target->name.text);

    if (rule->port ? rule->port != target->port : !every_port && !in_file_ports(model, rule->layer, target->port))
        return false;
    if (!rule->name[0])
        return range_contains(&rule->range, &target->address);
    if (!reader_accept_suffix(&name, rule->name))
        return false;
    return reader_done(&name) ? rule->prefix[0] != '*' : rule->prefix[0] && reader_accept_suffix(&name, ".");
}

/* Of the most specific rule in the list that covers the target; 0 if there is none. */
static size_t rank(const struct model *model, const char *key, const struct target *target)
{
    size_t best = 0;

    for (const struct naive_rule *rule = model->rules; rule < &model->rules[model->count]; rule++) {
        size_t narrowness = !rule->name[0] || !rule->prefix[0] ? 3 : strlen(rule->prefix);
        size_t score = (strlen(rule->name) + rule->range.prefix) * 1000 + narrowness * 100 + (rule->port ? 10 : 0) +
                       (rule->layer == LAYER_SESSION);

        if (strcmp(rule->key, key) == 0 && covers(model, rule, target) && score > best)
            best = score;
    }
    return best;
}

static enum effect naive_effect(const struct model *model, const struct target *target)
{
    if (rank(model, "deny", target))
        return EFFECT_DENY;
    if (rank(model, "domains", target) > rank(model, "ask", target))
        return EFFECT_ALLOW;
    if (rank(model, "ask", target))
        return EFFECT_ASK;
    for (enum layer layer = 0; layer <= LAYER_SESSION; layer++)
        if (target_is_name(target) && !model->allowlist && model->blocklist[layer] &&
            in_file_ports(model, layer, target->port))
            return EFFECT_ALLOW;
    return EFFECT_DENY;
}

static enum effect check_verdict(const struct model *model, const struct policy *policy, const struct target *target)
{
    bool above_ceiling = model->has_ceiling && !rank(model, "ceiling", target);
    enum effect expected = above_ceiling ? EFFECT_DENY : naive_effect(model, target);
    bool lenient = expected != EFFECT_ALLOW && !above_ceiling && !model->enforce && target_is_name(target);
    struct verdict verdict = policy_judge(policy, target);

    assert_int_equal(verdict.effect, lenient ? EFFECT_ALLOW : expected);
    assert_int_equal(verdict.would_deny, lenient);
    return verdict.effect;
}

static enum name_reach check_name(const struct model *model, const struct policy *policy, struct target *target)
{
    enum effect best = EFFECT_DENY;
    bool other_ports = false;
    struct verdict verdict;

    for (size_t i = 0; i < COUNT_OF(ports); i++) {
        target->port = ports[i];

        enum effect effect = check_verdict(model, policy, target);
        best = effect > best ? effect : best;
        other_ports |= effect != EFFECT_DENY && ports[i] != 80 && ports[i] != 443;
    }

    enum name_reach reach = policy_reach(policy, &target->name, &verdict);
    assert_int_equal(reach, best != EFFECT_ALLOW ? NAME_REFUSED : other_ports ? NAME_OTHER_PORTS : NAME_WEB_ONLY);
    assert_int_equal(verdict.effect, best);
    return reach;
}

static void check_address(const struct model *model, const struct policy *policy, struct target *named)
{
    struct target literal = {random_address(), .port = ports[below(COUNT_OF(ports))]};
    enum address_kind kind = address_kind(&literal.address);
    bool own = below(4) == 0;

    named->port = literal.port;
    check_verdict(model, policy, &literal);

    bool opened = (kind == ADDRESS_PUBLIC && !own) || rank(model, "private", &literal) ||
                  (kind == ADDRESS_PRIVATE && rank(model, "private", named));
    assert_int_equal(policy_vet(policy, named, &literal.address, own).effect,
                     opened && !rank(model, "deny", &literal) ? EFFECT_ALLOW : EFFECT_DENY);
}

static void agrees_with_a_naive_matcher(UNUSED void **unused)
{
    size_t reaches[NAME_OTHER_PORTS + 1] = {0};

    for (unsigned seed = 0; seed < 1500; seed++) {
        struct model model;

        state = seed;

        struct policy *policy = random_policy(&model);
        for (unsigned round = 0; round < 20; round++) {
            struct target target;
            char name[32];

            random_name(name, 3);
            assert_true(target_parse(&target, reader_of_text(name), 443));
            reaches[check_name(&model, policy, &target)]++;
            check_address(&model, policy, &target);
        }
        assert_int_equal(policy_judge(policy, &(struct target){.port = 443}).effect, EFFECT_DENY);
        policy_free(policy);
    }
    for (size_t i = 0; i < COUNT_OF(reaches); i++)
        assert_true(reaches[i] > 1000);
}

static struct verdict judge(const struct policy *policy, const char *host)
{
    struct target target;

    assert_true(target_parse(&target, reader_of_text(host), 443));
    return policy_judge(policy, &target);
}

static struct policy *with_regex(enum effect effect, const char *pattern, enum effect fallback)
{
    struct builder *builder = builder_create();
    struct place place = {LAYER_USER, "file", 1};
    struct error error;

    assert_true(builder_add_regex(builder, &place, effect, reader_of_text(pattern), pattern, &error));
    builder_set_fallback(builder, &place, fallback);

    struct policy *policy = builder_finish(builder, &error);
    builder_free(builder);
    assert_non_null(policy);
    return policy;
}

static void a_regex_matches_the_whole_name(UNUSED void **unused)
{
    struct policy *policy = with_regex(EFFECT_ALLOW, "A|a\\.test|b\\.test", EFFECT_DENY);

    assert_int_equal(judge(policy, "a").effect, EFFECT_ALLOW);
    assert_int_equal(judge(policy, "A.test.").effect, EFFECT_ALLOW);
    assert_int_equal(judge(policy, "a.test.other").effect, EFFECT_DENY);
    assert_int_equal(judge(policy, "ab.test").effect, EFFECT_DENY);
    assert_int_equal(judge(policy, "a.test:22").effect, EFFECT_DENY);
    policy_free(policy);
}

static void a_regex_that_gives_up_fails_closed(UNUSED void **unused)
{
    static const char costly[] = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa.test";

    for (enum effect effect = EFFECT_DENY; effect <= EFFECT_ALLOW; effect++) {
        bool allows = effect == EFFECT_ALLOW;
        /* With time enough, the first would match and the second would not. */
        struct policy *policy =
            with_regex(effect, allows ? "(a|aa)+[xy]|.*" : "(a|aa)+[xy]", allows ? EFFECT_DENY : EFFECT_ALLOW);

        assert_int_equal(judge(policy, "aa.test").effect, EFFECT_ALLOW);
        assert_int_equal(judge(policy, costly).effect, EFFECT_DENY);
        policy_free(policy);
    }
}

static void a_denied_range_covers_its_wrapped_forms(UNUSED void **unused)
{
    struct error error;
    struct policy *policy = load_project_text(
        reader_of_text("proxy: {domains: [0.0.0.0/0, '::/0'], deny: [93.184.216.0/24, '::ffff:93.1.1.1']}"), &error);

    assert_int_equal(judge(policy, "::ffff:93.184.216.7").effect, EFFECT_DENY);
    assert_int_equal(judge(policy, "64:ff9b::93.184.216.7").effect, EFFECT_DENY);
    assert_int_equal(judge(policy, "93.1.1.1").effect, EFFECT_DENY);
    assert_int_equal(judge(policy, "64:ff9b::93.184.217.7").effect, EFFECT_ALLOW);
    policy_free(policy);
}

static void an_image_works_at_another_address_and_only_whole(UNUSED void **unused)
{
    struct error error;
    struct policy *original = load_project_text(reader_of_text("proxy:\n  domains: [.a.test, 'b.test:22']"), &error);
    struct reader image = policy_image(original);
    char *copy = must_copy(image);

    policy_free(original);
    for (size_t length = 0; length < image.length; length++)
        assert_null(policy_open(reader_of(copy, length), &error));

    struct policy *policy = policy_open(reader_of(copy, image.length), &error);
    struct verdict verdict = judge(policy, "x.a.test");
    assert_string_equal(verdict.rule.text, ".a.test");
    assert_string_equal(verdict.rule.file, MEMORY_PROJECT_FILE);
    assert_int_equal(verdict.rule.line, 2);
    assert_int_equal(policy_rule_count(policy), 2);
    assert_string_equal(policy_rule_at(policy, 1).origin.text, "b.test:22");
    policy_free(policy);
    free(copy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_a_naive_matcher),
        cmocka_unit_test(a_regex_matches_the_whole_name),
        cmocka_unit_test(a_regex_that_gives_up_fails_closed),
        cmocka_unit_test(a_denied_range_covers_its_wrapped_forms),
        cmocka_unit_test(an_image_works_at_another_address_and_only_whole),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
