#include "container/jsonc.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void parse(struct jsonc *document, const char *text)
{
    struct error error;

    if (!jsonc_parse(document, "file", reader_of_text(text), &error))
        fail_msg("%s in %s", error.message, text);
}

static void assert_undoes_to(struct jsonc *document, const char *text)
{
    jsonc_undo(document);
    assert_false(document->failed);
    assert_string_equal(buffer_text(&document->text), text);
    jsonc_free(document);
}

static void errors_name_the_line_and_the_cause(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"", "file:1: expected {"},
        {"[]", "file:1: expected {"},
        {"{\n\"a\": 1\n\"b\": 2}", "file:3: expected a comma"},
        {"{\"a\": 1,\n\"\\u0061\": 2}", "file:2: this key is given twice"},
        {"{a: 1}", "file:1: expected a key"},
        {"{\"a\" 1}", "file:1: expected a colon"},
        {"{\"a\": [,]}", "file:1: expected a value"},
        {"{\"a\": 01}", "file:1: expected a value"},
        {"{\"a\": \"\\x\"}", "file:1: this string"},
        {"{\"a\": \"\\u0000\"}", "file:1: this string"},
        {"{\n\"a\": [1\n\n", "file:2: this bracket is never closed"},
        {"{}\n/*/", "file:2: this comment is never closed"},
        {"{} {}", "file:1: there is more"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct jsonc document;
        struct error error;

        assert_false(jsonc_parse(&document, "file", reader_of_text(cases[i][0]), &error));
        assert_memory_equal(error.message, cases[i][1], strlen(cases[i][1]));
        jsonc_free(&document);
    }
}

static void limits_are_refused(UNUSED void **state)
{
    static const char *const cases[][2] = {{"[", "nested"}, {"1 /* added by snigate */,", "more than 256"}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buffer text = {0};
        struct jsonc document;
        struct error error;

        buffer_add_text(&text, "{\"a\": [");
        for (int count = 0; count < 5000; count++)
            buffer_add_text(&text, cases[i][0]);
        assert_false(jsonc_parse(&document, "file", buffer_reader(&text), &error));
        assert_non_null(strstr(error.message, cases[i][1]));
        jsonc_free(&document);
        buffer_free(&text);
    }
}

static void an_addition_is_laid_out_like_its_neighbours(UNUSED void **state)
{
    const char *text = "{\r\n    \"a\": 1 // one\r\n}";
    struct jsonc document;

    parse(&document, text);
    jsonc_add(&document, jsonc_ensure(&document, "b", JSONC_ARRAY), NULL, "2");
    assert_string_equal(document.text.data, "{\r\n    \"a\": 1, // one\r\n    \"b\": [\r\n"
                                            "        2 /* added by snigate */\r\n    ] /* made for snigate */\r\n}");
    assert_undoes_to(&document, text);
}

static void an_undo_keeps_what_the_user_has_added(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"{\"a\": [1 /* added by snigate */, 2] /* made for snigate */}", "{\"a\": [ 2]}"},
        {"{\"a\": [/* snigate removed: 1 */ 2]}", "{\"a\": [1, 2]}"},
        {"{ // one\n\"a\": 1 /* added by snigate */, \"b\": 2}", "{ // one\n \"b\": 2}"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct jsonc document;

        parse(&document, cases[i][0]);
        assert_undoes_to(&document, cases[i][1]);
    }
}

static unsigned draw(unsigned *seed, size_t below)
{
    *seed = *seed * 1103515245U + 12345U;
    return (unsigned)((*seed >> 16) % below);
}

static void add_blank(struct buffer *out, unsigned *seed)
{
    static const char *const blanks[] = {"", "", " ", "\n  ", "\r\n\t", " // \"c\" }  \n", "/* , ] */", "\n\n"};

    buffer_add_text(out, blanks[draw(seed, COUNT_OF(blanks))]);
}

static void add_container(struct buffer *out, unsigned *seed, bool is_object, int depth)
{
    static const char *const scalars[] = {"-1.5e3", "null", "\"// \\\" */\"", "\"*\\/ *\\\\/\""};
    unsigned count = draw(seed, 4);

    buffer_add_text(out, is_object ? "{" : "[");
    for (unsigned i = 0; i < count; i++) {
        add_blank(out, seed);
        if (is_object)
            buffer_printf(out, "\"k%u\":", i);
        if (depth < 2 && draw(seed, 2))
            add_container(out, seed, draw(seed, 2), depth + 1);
        else
            buffer_add_text(out, scalars[draw(seed, COUNT_OF(scalars))]);
        add_blank(out, seed);
        buffer_add_text(out, i + 1 < count || draw(seed, 3) == 0 ? "," : "");
    }
    add_blank(out, seed);
    buffer_add_text(out, is_object ? "}" : "]");
}

static void random_edits_take_effect_and_undo_exactly(UNUSED void **state)
{
    for (unsigned round = 0; round < 5000; round++) {
        struct buffer text = {0};
        struct jsonc document;
        unsigned seed = round;

        add_container(&text, &seed, true, 0);
        parse(&document, text.data);
        if (jsonc_first(jsonc_top(&document, "k0")))
            jsonc_remove(&document, jsonc_top(&document, "k0")->first);
        if (jsonc_top(&document, "k2"))
            jsonc_remove(&document, jsonc_top(&document, "k2"));
        if (jsonc_top(&document, "k1"))
            jsonc_replace(&document, jsonc_top(&document, "k1"), "true");

        const struct jsonc_value *first = jsonc_top(&document, "k0");
        if (first && !first->text)
            jsonc_add(&document, first, first->type == JSONC_OBJECT ? "new" : NULL, "0");
        jsonc_add(&document, jsonc_ensure(&document, "list", JSONC_ARRAY), NULL, "\"x\"");

        assert_null(jsonc_top(&document, "k2"));
        assert_string_equal(jsonc_text(jsonc_first(jsonc_top(&document, "list"))), "x");
        assert_undoes_to(&document, text.data);
        buffer_free(&text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_name_the_line_and_the_cause),
        cmocka_unit_test(limits_are_refused),
        cmocka_unit_test(an_addition_is_laid_out_like_its_neighbours),
        cmocka_unit_test(an_undo_keeps_what_the_user_has_added),
        cmocka_unit_test(random_edits_take_effect_and_undo_exactly),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
