#include "base/timestamp.h"
#include "state/logline.h"

#include <jansson.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <cmocka.h>

static const struct palette plain = {"", "", "", "", "", "", ""};
static const char refusal[] = "{\"time\":\"2027-01-05T17:36:22.123Z\",\"verdict\":\"deny\",\"host\":\"a.example.com\","
                              "\"port\":443,\"via\":\"tls\",\"reason\":\"not-listed\",\"detail\":\"a\\u001b[2Jb\"}";

static uint32_t next_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 33);
}

static void a_refusal_is_shown_aligned_and_escaped(UNUSED void **state)
{
    struct buffer out = {0};

    logline_render(&out, reader_of_text(refusal), &plain);
    assert_string_equal(buffer_text(&out), "Jan 05 17:36:22 deny       a.example.com:443              tls     "
                                           "no rule allows it: a\\x1b[2Jb\n");
    buffer_free(&out);
}

static void unknown_fields_of_any_shape_are_skipped(UNUSED void **state)
{
    struct logline line;

    assert_true(
        logline_parse(&line, reader_of_text("{ \"new\": {\"host\": [\"}\", 1]}, \"port\": 22, \"rule\": null }")));
    assert_int_equal(line.fields[LOG_HOST].length + line.fields[LOG_RULE].length, 0);
    assert_int_equal(logline_number(&line, LOG_PORT, 0), 22);
    assert_int_equal(line.verdict, LOG_VERDICT_NONE);
}

static void no_part_of_a_line_is_a_line(UNUSED void **state)
{
    struct logline line;

    for (size_t length = 0; length < strlen(refusal); length++)
        assert_false(logline_parse(&line, reader_of(refusal, length)));
}

static void what_jansson_writes_reads_back(UNUSED void **state)
{
    static const char alphabet[] = "ab\"\\/{}[],: \n\t\033u0";
    uint64_t seed = 1;

    for (int round = 0; round < 5000; round++) {
        char text[24] = "";
        struct buffer decoded = {0};
        struct logline line;

        for (size_t i = next_random(&seed) % sizeof text; i-- > 0;)
            text[i] = alphabet[next_random(&seed) % strlen(alphabet)];
        json_t *object = json_pack("{s[s]ss}", "other", text, "host", text);
        char *written = json_dumps(object, round % 2 ? JSON_COMPACT : 0);
        assert_true(logline_parse(&line, reader_of_text(written)));
        logline_decode(&decoded, line.fields[LOG_HOST]);
        assert_string_equal(buffer_text(&decoded), text);
        buffer_free(&decoded);
        free(written);
        json_decref(object);
    }
}

static void damaged_lines_render_as_one_line_of_text(UNUSED void **state)
{
    struct buffer out = {0};
    uint64_t seed = 2;

    for (int round = 0; round < 20000; round++) {
        char text[sizeof refusal];

        memcpy(text, refusal, sizeof text);
        for (int i = 0; i <= round % 3; i++)
            text[next_random(&seed) % (sizeof text - 1)] = (char)next_random(&seed);
        buffer_clear(&out);
        logline_render(&out, reader_of(text, sizeof text - 1), &plain);
        for (size_t i = 0; i < out.length; i++)
            assert_int_equal((uint8_t)out.data[i] < ' ' || out.data[i] == 0x7f, i == out.length - 1);
    }
    buffer_free(&out);
}

static void moments_read_back(UNUSED void **state)
{
    uint64_t seed = 3;
    int64_t read;

    for (int round = 0; round < 5000; round++) {
        int64_t moment = (int64_t)next_random(&seed) * 3001;

        assert_true(timestamp_parse(&read, reader_of_text(timestamp_format(moment).text)));
        assert_int_equal(read, moment);
    }
    assert_true(timestamp_parse(&read, reader_of_text("1970-01-02T01:30+01:30")));
    assert_int_equal(read, DAY_MS);
    assert_false(timestamp_parse(&read, reader_of_text("2027-02-30")));
}

static void spans_add_up(UNUSED void **state)
{
    static const char *const wrong[] = {"", "10", "m", "-1h", "1h ", "1y", "4000000000w"};
    int64_t span;

    assert_true(timestamp_parse_span(&span, reader_of_text("1h30m5ms")));
    assert_int_equal(span, 90 * MINUTE_MS + 5);
    assert_string_equal(timestamp_format_span(span).text, "90m");
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(timestamp_parse_span(&span, reader_of_text(wrong[i])));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_refusal_is_shown_aligned_and_escaped),
        cmocka_unit_test(unknown_fields_of_any_shape_are_skipped),
        cmocka_unit_test(no_part_of_a_line_is_a_line),
        cmocka_unit_test(what_jansson_writes_reads_back),
        cmocka_unit_test(damaged_lines_render_as_one_line_of_text),
        cmocka_unit_test(moments_read_back),
        cmocka_unit_test(spans_add_up),
    };

    setenv("TZ", "UTC0", 1);
    tzset();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
