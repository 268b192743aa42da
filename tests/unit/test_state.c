#include "base/diff.h"
#include "base/memory.h"
#include "state/locate.h"
#include "state/login.h"
#include "state/record.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

static const struct palette plain = {"", "", "", "", "", "", ""};

static uint32_t next_random(uint32_t *seed)
{
    *seed = *seed * 1664525 + 1013904223;
    return *seed >> 8;
}

static void records_hold_any_bytes_and_no_cut_one_passes(UNUSED void **state)
{
    static const char alphabet[] = "end\n 1:a\0\xff";
    struct record_field field;
    struct reader fields;
    struct error error;
    uint32_t seed = 1;

    for (int round = 0; round < 200; round++) {
        char values[4][24];
        size_t lengths[4];
        struct buffer text = {0};

        record_begin(&text, "test");
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            lengths[i] = next_random(&seed) % sizeof values[i];
            for (size_t j = 0; j < lengths[i]; j++)
                values[i][j] = alphabet[next_random(&seed) % sizeof alphabet];
            record_add(&text, "end", reader_of(values[i], lengths[i]));
        }
        buffer_add_text(&text, "end\n");
        assert_true(record_parse(buffer_reader(&text), "test", &fields, &error));
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            assert_true(record_next(&fields, &field));
            assert_int_equal(field.value.length, lengths[i]);
            assert_memory_equal(field.value.data, values[i], lengths[i]);
        }
        assert_true(reader_done(&fields));
        assert_false(record_parse(buffer_reader(&text), "other", &fields, &error));
        for (size_t cut = 0; cut < text.length; cut++)
            assert_false(record_parse(reader_of(text.data, cut), "test", &fields, &error));
        buffer_free(&text);
    }
}

static void assert_diff(const char *before, const char *after, const char *expected)
{
    struct reader old = reader_of_text(before ? before : ""), new = reader_of_text(after ? after : "");
    struct buffer out = {0};

    diff_format(&out, &plain, "f", before ? &old : NULL, after ? &new : NULL);
    assert_string_equal(buffer_text(&out), expected);
    buffer_free(&out);
}

static void diffs_read_well(UNUSED void **state)
{
    assert_diff("a\n", "a\n", "");
    assert_diff(NULL, "", "f (new)\n");
    assert_diff("a", NULL, "f (deleted)\n   1 - a\n");
    assert_diff("a\r\nb\r\n", "a\r\n\tc\rd\r\n", "f\n   1   a\n   2 - b\n   2 +     c\\x0dd\n");
    assert_diff("a\n", "a\r\n", "f\n   1 - a\n   1 + a\\x0d\n");
    assert_diff("x\n1\n2\n3\n4\n5\n6\n7\n8\n", "1\n2\n3\n4\n5\n6\n7\n8\ny\n",
                "f\n   1 - x\n   1   1\n   2   2\n   3   3\n ...\n   6   6\n   7   7\n   8   8\n   9 + y\n");
}

#define LINES_MAX 30

static size_t common_length(const char *a, const char *b)
{
    size_t table[LINES_MAX + 1][LINES_MAX + 1] = {0};

    for (size_t i = 0; a[i]; i++)
        for (size_t j = 0; b[j]; j++)
            table[i + 1][j + 1] = a[i] == b[j]                        ? table[i][j] + 1
                                  : table[i][j + 1] > table[i + 1][j] ? table[i][j + 1]
                                                                      : table[i + 1][j];
    return table[strlen(a)][strlen(b)];
}

/* The letters that the diff does not show with this sign. */
static void unshown(char *kept, const char *letters, const char *diff, char sign)
{
    for (size_t i = 0; letters[i]; i++) {
        char line[32];

        snprintf(line, sizeof line, "\n%4zu %c %c\n", i + 1, sign, letters[i]);
        if (!strstr(diff, line))
            *kept++ = letters[i];
    }
    *kept = '\0';
}

static void a_diff_hides_no_change_and_is_shortest(UNUSED void **state)
{
    uint32_t seed = 2;

    for (int round = 0; round < 3000; round++) {
        char letters[2][LINES_MAX + 1] = {0}, kept[2][LINES_MAX + 1];
        struct buffer texts[2] = {0}, out = {0};

        for (size_t side = 0; side < 2; side++) {
            for (size_t i = 0, count = next_random(&seed) % LINES_MAX; i < count; i++) {
                letters[side][i] = (char)('a' + next_random(&seed) % 3);
                buffer_printf(&texts[side], "%c\n", letters[side][i]);
            }
        }
        struct reader old = buffer_reader(&texts[0]), new = buffer_reader(&texts[1]);
        diff_format(&out, &plain, "f", &old, &new);
        unshown(kept[0], letters[0], buffer_text(&out), '-');
        unshown(kept[1], letters[1], buffer_text(&out), '+');
        assert_string_equal(kept[0], kept[1]);
        assert_int_equal(strlen(kept[0]), common_length(letters[0], letters[1]));
        buffer_free(&texts[0]);
        buffer_free(&texts[1]);
        buffer_free(&out);
    }
}

static void a_diff_past_its_bound_still_shows_everything(UNUSED void **state)
{
    struct buffer before = {0}, after = {0}, out = {0};

    for (int i = 0; i < 20000; i++) {
        buffer_printf(&before, "old%d\n", i);
        buffer_printf(&after, "new%d\n", i);
    }
    struct reader old = buffer_reader(&before), new = buffer_reader(&after);
    struct diff_counts counts = diff_format(&out, &plain, "f", &old, &new);
    assert_int_equal(counts.added, 20000);
    assert_int_equal(counts.removed, 20000);
    buffer_free(&before);
    buffer_free(&after);
    buffer_free(&out);
}

static void paths_are_followed_only_until_they_enter_the_project(UNUSED void **state)
{
    static const char *const links[][2] = {
        {"alias", "root"}, {"in", "alias/out"}, {"root/out", ".."}, {"loop", "loop"}};
    static const char *const cases[][2] = {
        {"root/a", "a"},          {"alias//./b/../a", "a"}, {"in/a", "out/a"},  {"root/out/../a", "a"},
        {"root/../alias/a", "a"}, {"root/../a", NULL},      {"root-2/a", NULL}, {"root", NULL},
    };
    char folder[] = "/tmp/snigate-test-XXXXXX";
    struct location location;
    struct error error;

    assert_int_equal(chdir(mkdtemp(folder)), 0);
    assert_int_equal(mkdir("root", 0700), 0);
    for (size_t i = 0; i < COUNT_OF(links); i++)
        assert_int_equal(symlink(links[i][1], links[i][0]), 0);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *path = must_format("%s/%s", folder, cases[i][0]);

        assert_true(locate(&location, "root", path, &error));
        assert_int_equal(location.place == LOCATION_INSIDE, cases[i][1] != NULL);
        if (cases[i][1])
            assert_string_equal(location.path, cases[i][1]);
        free(path);
    }
    char *loop = must_format("%s/loop", folder);
    assert_false(locate(&location, "root", loop, &error));
    free(loop);
    for (size_t i = 0; i < COUNT_OF(links); i++)
        unlink(links[i][0]);
    rmdir("root");
    rmdir(folder);
}

static void paths_stay_text_in_login_services(UNUSED void **state)
{
    struct login_job job = {"/a b/<&>/snigate", "user", "/s\"%h\nExecStartPre=x", "/e"};
    struct buffer unit = {0}, plist = {0};

    login_format_systemd(&unit, &job);
    assert_non_null(strstr(unit.data, "\nEnvironment=\"XDG_STATE_HOME=/s\\x22%%h\\x0aExecStartPre=x\"\n"));
    login_format_launchd(&plist, &job);
    assert_non_null(strstr(plist.data, "<array><string>/a b/&#60;&#38;&#62;/snigate</string><string>start</string>"));
    buffer_free(&unit);
    buffer_free(&plist);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_hold_any_bytes_and_no_cut_one_passes),
        cmocka_unit_test(diffs_read_well),
        cmocka_unit_test(a_diff_hides_no_change_and_is_shortest),
        cmocka_unit_test(a_diff_past_its_bound_still_shows_everything),
        cmocka_unit_test(paths_are_followed_only_until_they_enter_the_project),
        cmocka_unit_test(paths_stay_text_in_login_services),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
