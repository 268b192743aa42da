#include "setup/lookup.h"
#include "setup/settings.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static uint32_t next_random(uint32_t *seed)
{
    *seed = *seed * 1664525 + 1013904223;
    return *seed >> 8;
}

static bool parse(struct settings *settings, const char *text, struct error *error)
{
    *settings = (struct settings){0};
    return settings_parse(settings, SETTINGS_CONFIG, "conf", reader_of_text(text), error);
}

static void direct_takes_names_and_ranges_with_ports(UNUSED void **state)
{
    struct settings settings;
    struct error error;

    assert_true(parse(&settings, "direct=DB:5432, 10.1.0.0/24\ndirect=[fd00::/64]:22,fd00::1:80", &error));
    assert_int_equal(settings.direct_count, 4);
    assert_string_equal(settings.direct[0].name.text, "db");
    assert_int_equal(settings.direct[0].port, 5432);
    assert_int_equal(settings.direct[1].range.prefix, 24);
    assert_int_equal(settings.direct[2].range.prefix, 64);
    assert_int_equal(settings.direct[2].port, 22);
    assert_int_equal(settings.direct[3].port, 0);
}

static void mistakes_are_named_with_their_line(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"\ndirekt=db", "conf:2: unknown key"},
        {"found=10.0.0.1", "unknown key"},
        {"# a\rgate=b", "CR alone"},
        {"gate=\"b\"", "no quotes"},
        {"gate", "not KEY=VALUE"},
        {"version=2", "reads version 1"},
        {"gate=http://host:1", "not the address of a gate"},
        {"gate=[fd00::1]:1", "not the address of a gate"},
        {"direct=*.example.com", "not a name"},
        {"direct=db:0", "not a name"},
        {"direct=0.0.0.0/0", "every address"},
        {"if-configured=yes", "true or false"},
    };
    struct settings settings;
    struct error error;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(parse(&settings, cases[i][0], &error));
        assert_non_null(strstr(error.message, cases[i][1]));
    }
}

static void whatever_parses_survives_the_memo(UNUSED void **state)
{
    static const char *const pieces[] = {"db", "a.b", ":", "22", ",", "10.0.0.1", "/", "8", "fd00::1", "[", "]", " "};
    uint32_t seed = 1;
    size_t parsed = 0;

    for (int round = 0; round < 5000; round++) {
        struct settings settings, again = {0};
        struct string_list lines = {0};
        struct buffer text = {0};
        struct error error;

        buffer_add_text(&text, "direct=");
        for (uint32_t count = 1 + next_random(&seed) % 7; count > 0; count--)
            buffer_add_text(&text, pieces[next_random(&seed) % COUNT_OF(pieces)]);
        if (parse(&settings, buffer_text(&text), &error)) {
            parsed++;
            settings_write_memo(&settings, &lines);
            for (size_t i = 0; i < lines.count; i++)
                assert_true(settings_parse(&again, SETTINGS_MEMO, "memo", reader_of_text(lines.items[i]), &error));
            assert_true(settings_same_direct(&settings, &again));
        }
        string_list_free(&lines);
        buffer_free(&text);
    }
    assert_true(parsed > 200);
}

static void a_reply_is_read_whole_or_not_at_all(UNUSED void **state)
{
    struct hostname name;
    uint32_t seed = 2;

    assert_true(hostname_parse(&name, reader_of_text("db.example")));
    for (uint8_t count = 0; count < 24; count++) {
        struct buffer asked = {0}, answered = {0};
        struct address addresses[24];
        struct lookup_reply reply;
        struct dns_query query;

        for (uint8_t i = 0; i < count; i++)
            addresses[i] = (struct address){4, {10, (uint8_t)next_random(&seed), 0, i}};
        lookup_write_query(&asked, count, &name, DNS_TYPE_A);
        assert_true(dns_read_query(buffer_reader(&asked), &query) && hostname_equal(&query.name, &name));
        dns_write_reply(&answered, &query, DNS_OK, addresses, count, 1);
        assert_false(lookup_read_reply(buffer_reader(&asked), &reply));
        for (size_t length = 0; length < answered.length; length++)
            assert_false(lookup_read_reply(reader_of(answered.data, length), &reply));
        assert_true(lookup_read_reply(buffer_reader(&answered), &reply));
        assert_int_equal(reply.id, count);
        assert_int_equal(reply.addresses.count, smaller_of(count, ADDRESSES_MAX));
        assert_memory_equal(reply.addresses.items, addresses, reply.addresses.count * sizeof *addresses);
        buffer_free(&asked);
        buffer_free(&answered);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(direct_takes_names_and_ranges_with_ports),
        cmocka_unit_test(mistakes_are_named_with_their_line),
        cmocka_unit_test(whatever_parses_survives_the_memo),
        cmocka_unit_test(a_reply_is_read_whole_or_not_at_all),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
