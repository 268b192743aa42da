#include "base/tree.h"
#include "container/compose.h"
#include "container/run_flags.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void files_merge_as_compose_merges_them(UNUSED void **state)
{
    static const char *const cases[][3] = {
        {"a: {b: [1], c: x}", "a: {b: ['2'], c: ~, d: true}", "{\"a\":{\"b\":[1,\"2\"],\"c\":\"x\",\"d\":true}}"},
        {"a: {b: [1], c: [1]}", "a: {b: !reset [], c: !override [2]}", "{\"a\":{\"b\":null,\"c\":[2]}}"},
        {"x: &x {p: [1], q: 1}\ny: {q: 2, <<: *x}", "y: {p: [2]}",
         "{\"x\":{\"p\":[1],\"q\":1},\"y\":{\"p\":[1,2],\"q\":2}}"},
        {"\xEF\xBB\xBF"
         "a: 1\r\n",
         "", "{\"a\":1}"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *model = json_object();
        struct error error;

        assert_true(compose_merge_text(model, "first", reader_of_text(cases[i][0]), &error));
        assert_true(compose_merge_text(model, "second", reader_of_text(cases[i][1]), &error));
        char *text = json_dumps(model, JSON_COMPACT | JSON_SORT_KEYS);
        assert_string_equal(text, cases[i][2]);
        free(text);
        json_decref(model);
    }
}

static void assert_refused(struct buffer *text, const char *cause)
{
    json_t *model = json_object();
    struct error error;

    assert_false(compose_merge_text(model, "file", buffer_reader(text), &error));
    assert_non_null(strstr(error.message, cause));
    json_decref(model);
    buffer_free(text);
}

static void aliases_cannot_pass_the_limits(UNUSED void **state)
{
    struct buffer wide = {0}, deep = {0};

    buffer_add_text(&wide, "a0: &a0 x\n");
    buffer_add_text(&deep, "a0: &a0 x\n");
    for (int i = 1; i < 40; i++) {
        buffer_printf(&wide, "a%d: &a%d [*a%d, *a%d, *a%d]\n", i, i, i - 1, i - 1, i - 1);
        buffer_printf(&deep, "a%d: &a%d [*a%d]\n", i, i, i - 1);
    }
    assert_refused(&wide, "too large or too deep");
    assert_refused(&deep, "too large or too deep");
}

static void add_flags(struct string_list *out, const struct string_list *words)
{
    struct run_flags flags;

    run_flags_parse(&flags, words);
    for (size_t i = 0; i < flags.count; i++)
        run_flag_add_to(out, &flags.items[i]);
    string_list_add(out, flags.operands < words->count ? words->items[flags.operands] : "(none)");
    run_flags_free(&flags);
}

static void run_flags_are_read_in_any_spelling_and_mix(UNUSED void **state)
{
    static const struct {
        const char *given[3], *read[4];
    } spellings[] = {
        {{"-itp", "80:80"}, {"--interactive", "--tty", "--publish=80:80"}},
        {{"-p81:80"}, {"--publish=81:80"}},
        {{"--net", "host"}, {"--network=host"}},
        {{"-e", "A=-p"}, {"-e", "A=-p"}},
        {{"--replace", "-t"}, {"--replace", "--tty"}},
        {{"--rm=false"}, {"--rm=false"}},
        {{"--memory-swap", "-1"}, {"--memory-swap=-1"}},
        {{"--a-new-switch", "--privileged"}, {"--a-new-switch", "--privileged"}},
    };

    for (unsigned round = 0; round < 2000; round++) {
        struct string_list words = {0}, expected = {0}, found = {0};

        for (unsigned rest = round; rest > 0; rest /= COUNT_OF(spellings)) {
            for (const char *const *word = spellings[rest % COUNT_OF(spellings)].given; *word; word++)
                string_list_add(&words, *word);
            for (const char *const *word = spellings[rest % COUNT_OF(spellings)].read; *word; word++)
                string_list_add(&expected, *word);
        }
        string_list_add(&words, "image");
        string_list_add(&words, "--its-own");
        string_list_add(&expected, "image");
        add_flags(&found, &words);
        assert_int_equal(found.count, expected.count);
        for (size_t i = 0; i < found.count; i++)
            assert_string_equal(found.items[i], expected.items[i]);
        string_list_free(&words);
        string_list_free(&expected);
        string_list_free(&found);
    }
}

static void paths_join_and_lead_back(UNUSED void **state)
{
    static const char *const cases[][3] = {
        {"a/b", "../c", "a/c"}, {"", "./a", "a"}, {"a", "..", ""}, {"a", ".", "a"}, {"ab", "../a/b", "a/b"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *joined = path_join(cases[i][0], cases[i][1]), *way = path_from(cases[i][0], cases[i][2]);

        assert_string_equal(joined, cases[i][2]);
        assert_string_equal(way, cases[i][1]);
        free(joined);
        free(way);
    }
    assert_null(path_join("a", "../../b"));
    assert_null(path_join("a", "/b"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_merge_as_compose_merges_them),
        cmocka_unit_test(aliases_cannot_pass_the_limits),
        cmocka_unit_test(run_flags_are_read_in_any_spelling_and_mix),
        cmocka_unit_test(paths_join_and_lead_back),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
