/* Rules, settings and edits, as text. */
#include "policy/edit.h"
#include "policy/preset.h"
#include "policy/rule.h"
#include "policy_memory.h"

#include <setjmp.h>

#include <cmocka.h>

static uint64_t state;

static unsigned below(unsigned bound)
{
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (unsigned)(state >> 33) % bound;
}

static void rules_have_one_canonical_form(UNUSED void **unused)
{
    static const char *const cases[][2] = {
        {"API.Example.COM.", "api.example.com"},
        {"*.Example.org.:0443", "*.example.org:443"},
        {".BÜCHER.example", ".xn--bcher-kva.example"},
        {"bu\u0308cher.example", "xn--bcher-kva.example"},
        {"straße.example", "xn--strae-oqa.example"},
        {"例え。テスト:22", "xn--r8jz45g.xn--zckzah:22"},
        {"_sip._tcp.bücher.example", "_sip._tcp.xn--bcher-kva.example"},
        {"10.1.0.0/24:5432", "10.1.0.0/24:5432"},
        {"10.1.0.1/32", "10.1.0.1"},
        {"[FD00:0::1]", "fd00::1"},
        {"[fd00::1]:22", "[fd00::1]:22"},
        {"fd00::/64", "fd00::/64"},
        {"[fd00::/64]:22", "[fd00::/64]:22"},
        {"::ffff:10.0.0.0/104", "10.0.0.0/8"},
    };
    struct error error;
    struct rule rule;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        if (!rule_parse(&rule, reader_of_text(cases[i][0]), &error))
            fail_msg("%s", error.message);
        assert_string_equal(rule_format(&rule).text, cases[i][1]);
    }
}

static void any_rule_survives_its_canonical_form(UNUSED void **unused)
{
    static const char *const pieces[] = {"a",        "B",  "é", ".", ".", "*.", "*",    ":",   "::", "22",
                                         "10.0.0.0", "/8", "[", "]", "-", " ",  "fd00", "0x1", "/",  "@"};
    size_t accepted = 0;

    for (unsigned round = 0; round < 50000; round++) {
        struct buffer text = {0};
        struct rule rule, again;
        struct error error;

        for (unsigned count = 1 + below(5); count > 0; count--)
            buffer_add_text(&text, pieces[below(COUNT_OF(pieces))]);
        if (rule_parse(&rule, buffer_reader(&text), &error)) {
            assert_true(rule_parse(&again, reader_of_text(rule_format(&rule).text), &error));
            assert_string_equal(rule_format(&again).text, rule_format(&rule).text);
            accepted++;
        } else {
            assert_true(error.fix[0] != '\0');
        }
        buffer_free(&text);
    }
    assert_true(accepted > 2000);
}

static void presets_are_canonical_and_hold_no_general_storage(UNUSED void **unused)
{
    static const char *const storage[] = {
        "storage.googleapis.com", "x.storage.googleapis.com", "www.googleapis.com", "s3.amazonaws.com",
        "x.s3.amazonaws.com",     "x.blob.core.windows.net",  "x.cloudfront.net"};
    struct buffer text = {0};
    size_t count = 0;
    struct error error;

    buffer_add_text(&text, "proxy:\n  presets:\n");
    for (const struct preset *preset = presets; preset->name; preset++)
        buffer_printf(&text, "  - %s\n", preset->name);

    struct policy *policy = load_project_text(buffer_reader(&text), &error);
    assert_non_null(policy);
    for (const struct preset *preset = presets; preset->name; preset++) {
        struct reader rest = reader_of_text(preset->text);

        assert_true(preset_summary(preset).length > 0);
        for (struct preset_host host = {0}; preset_next_host(&rest, &host); count++)
            assert_true(reader_equals(host.rule, policy_rule_at(policy, count).origin.text));
    }
    assert_int_equal(count, policy_rule_count(policy));
    for (size_t i = 0; i < COUNT_OF(storage); i++) {
        struct target target;

        assert_true(target_parse(&target, reader_of_text(storage[i]), 443));
        assert_int_equal(policy_judge(policy, &target).effect, EFFECT_DENY);
    }
    policy_free(policy);
    buffer_free(&text);
}

static void the_last_layer_decides_a_setting(UNUSED void **unused)
{
    struct memory_file files[] = {
        {POLICY_SYSTEM_FILE, reader_of_text("proxy: {dns_servers: [10.0.0.1, 10.0.0.2], clients: 10.0.0.0/8,"
                                            "upstream_proxy: 'http://Proxy.test:3128/', no_proxy: .corp.test}")},
        {MEMORY_USER_FILE, reader_of_text("proxy: {dns_servers: ['[fd00::53]:5353'], listen: '[::1]:7', log: out.jsonl,"
                                          "proxy_listen: off, no_proxy: 10.0.0.0/8, upstream_credentials_env: LOGIN}")},
        {0},
    };
    struct error error;
    struct target target;

    setenv("LOGIN", "ann:pass word", 1);

    struct policy *policy = load_from_memory(files, &error);
    assert_non_null(policy);

    const struct settings *settings = policy_settings(policy);
    assert_int_equal(settings->dns_server_count, 1);
    assert_string_equal(endpoint_format(&settings->dns_servers[0]).text, "[fd00::53]:5353");
    assert_int_equal(settings->client_count, 1);
    assert_string_equal(endpoint_format(&settings->listen).text, "[::1]:7");
    assert_true(settings->proxy_listen_off);
    assert_string_equal(target_format(&settings->upstream_proxy).text, "proxy.test:3128");
    assert_string_equal(settings->upstream_credentials, "ann:pass word");
    assert_string_equal(settings->log, "/config/snigate/out.jsonl");
    assert_true(target_parse(&target, reader_of_text("a.corp.test:22"), 0) &&
                policy_bypasses_upstream(policy, &target));
    assert_true(target_parse(&target, reader_of_text("10.1.1.1:80"), 0) && policy_bypasses_upstream(policy, &target));
    assert_true(target_parse(&target, reader_of_text("a.test:443"), 0) && !policy_bypasses_upstream(policy, &target));
    policy_free(policy);
}

static void clearance_variables_become_settings(UNUSED void **unused)
{
    static const char *const variables[][2] = {
        {"CLEARANCE_LISTEN_HOST", "::1"}, {"CLEARANCE_PORT", "2000"},
        {"CLEARANCE_DNS_TTL_MS", "0"},    {"CLEARANCE_IDLE_TIMEOUT_MS", "99999999999"},
        {"CLEARANCE_MAX_SOCKETS", " 7 "},
    };
    struct error error;

    for (size_t i = 0; i < COUNT_OF(variables); i++)
        setenv(variables[i][0], variables[i][1], 1);

    struct policy *policy = load_project_text(reader_of_text(""), &error);
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        unsetenv(variables[i][0]);
    assert_non_null(policy);
    assert_string_equal(endpoint_format(&policy_settings(policy)->proxy_listen).text, "[::1]:2000");
    assert_int_equal(policy_settings(policy)->dns_ttl_most_ms, 1);
    assert_int_equal(policy_settings(policy)->idle_timeout_ms, UINT32_MAX);
    assert_int_equal(policy_settings(policy)->connections_most, 7);
    policy_free(policy);
}

/* Each is a file before "n.test" is added to its domains, and after. */
static const char *const edits[][2] = {
    {"", "proxy:\n  domains:\n    - n.test\n"},
    {"\xef\xbb\xbf", "\xef\xbb\xbfproxy:\n  domains:\n    - n.test\n"},
    {"# only this", "# only this\nproxy:\n  domains:\n    - n.test\n"},
    {"---\n", "---\nproxy:\n  domains:\n    - n.test\n"},
    {"proxy: # why\n", "proxy: # why\n  domains:\n    - n.test\n"},
    {"proxy:\n  domains: # none yet\n  deny: []\n", "proxy:\n  domains: # none yet\n    - n.test\n  deny: []\n"},
    {"proxy:\n  domains: ~\n", "proxy:\n  domains: [n.test]\n"},
    {"proxy:\n    deny:\n    - a.test\n\n# end\n",
     "proxy:\n    deny:\n    - a.test\n    domains:\n      - n.test\n\n# end\n"},
    {"proxy:\n  domains:\n  - a.test # é\n\n  # next\n  deny: []",
     "proxy:\n  domains:\n  - a.test # é\n  - n.test\n\n  # next\n  deny: []"},
    {"proxy:\n  domains:\n    - a.test", "proxy:\n  domains:\n    - a.test\n    - n.test\n"},
    {"\xef\xbb\xbfproxy:\r\n  domains:\r\n    - a.test\r\n",
     "\xef\xbb\xbfproxy:\r\n  domains:\r\n    - a.test\r\n    - n.test\r\n"},
    {"PROXY:\n  Domains: [] # x\n", "PROXY:\n  Domains: [n.test] # x\n"},
    {"proxy:\n  domains: [bücher.test, 'é.test'] # x\n", "proxy:\n  domains: [bücher.test, 'é.test', n.test] # x\n"},
    {"proxy:\n  domains: [\n    a.test, # x\n  ]\n", "proxy:\n  domains: [\n    a.test, # x\n    n.test,\n  ]\n"},
    {"proxy:\n  domains: a.test,b.test # x\n", "proxy:\n  domains: a.test,b.test, n.test # x\n"},
    {"proxy:\n  domains: \"*.a.test\"\n", "proxy:\n  domains: \"*.a.test, n.test\"\n"},
    {"proxy:\n  domains: ''\n", "proxy:\n  domains: 'n.test'\n"},
    {"proxy:\n  domains: >\n    a.test\n\n  deny: []\n", "proxy:\n  domains: >\n    a.test, n.test\n\n  deny: []\n"},
    {"proxy:\n  deny: |\n    a.test\n", "proxy:\n  deny: |\n    a.test\n  domains:\n    - n.test\n"},
    {"proxy: {}\n", "proxy: {domains: [n.test]}\n"},
    {"proxy: {domains: a.test}\n", "proxy: {domains: \"a.test, n.test\"}\n"},
    {"{\"proxy\": {\"deny\": []}}", "{\"proxy\": {\"deny\": [], domains: [n.test]}}"},
    {"{}", "{proxy: {domains: [n.test]}}"},
    {"proxy:\n  domains: [N.test.]\n", "proxy:\n  domains: [N.test.]\n"},
};

static void an_edit_keeps_every_other_byte(UNUSED void **unused)
{
    for (size_t i = 0; i < COUNT_OF(edits); i++) {
        struct buffer after = {0};
        struct error error;

        if (!edit_add_item("file", reader_of_text(edits[i][0]), "domains", "n.test", &after, &error))
            fail_msg("case %zu: %s", i, error.message);
        assert_string_equal(buffer_text(&after), edits[i][1]);
        buffer_free(&after);
    }
}

static bool lists(const struct policy *policy, const char *item, enum effect effect)
{
    for (size_t i = 0; i < policy_rule_count(policy); i++)
        if (strcmp(policy_rule_at(policy, i).origin.text, item) == 0 && policy_rule_at(policy, i).effect == effect)
            return true;
    return false;
}

/* Replaces the text with its edited form. */
static void check_one_edit(struct buffer *text)
{
    static const char *const items[] = {
        "x.test", "*.x.test", ".x.test:22", "fd00::", "::1", "[fd00::/64]:22", "10.0.0.0/8:1", "null"};
    static const char *const keys[] = {[EFFECT_DENY] = "deny", [EFFECT_ASK] = "ask", [EFFECT_ALLOW] = "domains"};
    const char *item = items[below(COUNT_OF(items))];
    enum effect effect = below(COUNT_OF(keys));
    struct buffer after = {0};
    struct error error;

    if (!edit_add_item("file", buffer_reader(text), keys[effect], item, &after, &error))
        fail_msg("adding %s to %s: %s", item, buffer_text(text), error.message);

    struct policy *old = load_project_text(buffer_reader(text), &error);
    struct policy *new = load_project_text(buffer_reader(&after), &error);
    assert_non_null(new);
    assert_true(lists(new, item, effect));
    assert_int_equal(policy_rule_count(new), policy_rule_count(old) + !lists(old, item, effect));
    for (size_t i = 0; i < policy_rule_count(old); i++)
        assert_true(lists(new, policy_rule_at(old, i).origin.text, policy_rule_at(old, i).effect));
    policy_free(old);
    policy_free(new);
    buffer_free(text);
    *text = after;
}

static void any_series_of_edits_adds_just_its_rules(UNUSED void **unused)
{
    for (unsigned round = 0; round < 500; round++) {
        struct buffer text = {0};

        buffer_add_text(&text, edits[round % COUNT_OF(edits)][0]);
        for (unsigned step = 0; step < 6; step++)
            check_one_edit(&text);
        buffer_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rules_have_one_canonical_form),
        cmocka_unit_test(any_rule_survives_its_canonical_form),
        cmocka_unit_test(presets_are_canonical_and_hold_no_general_storage),
        cmocka_unit_test(the_last_layer_decides_a_setting),
        cmocka_unit_test(clearance_variables_become_settings),
        cmocka_unit_test(an_edit_keeps_every_other_byte),
        cmocka_unit_test(any_series_of_edits_adds_just_its_rules),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
