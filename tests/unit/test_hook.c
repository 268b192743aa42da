/* Property tests of what the hook parses. Bash runs only lines whose one program prints its arguments. */
#include "base/process.h"
#include "hook/json_text.h"
#include "hook/shell.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define PICK(seed, array) (array)[(size_t)rand_r(seed) % COUNT_OF(array)]
#define HOME "/home/a b"

static void add_call(unsigned *seed, struct buffer *line)
{
    static const char *const programs[] = {"show", "s'ho'w", "A=1 B='2 3' show", "2>&1 \\show", "sh\\\now"};
    static const char *const starts[] = {"a", "-", "''", "\"\"", "~/", "'~'", "{x,y}", "{,}", "\\#", "done", "é"};
    static const char *const parts[] = {
        "b",
        "#",
        "=",
        "\\ ",
        "\\\\",
        "\\'",
        "\\\n",
        "'c \"$d\\'",
        "'\\\n'",
        "\"e 'f'\"",
        "\"\\$\\g\\\"\"",
        "\"\\\n\"",
        "\";|&()<>\"",
        "'*?['",
        "$'\\t\\''",
        "$'\\x41\\101'",
        "$\"h\"",
        "{i,{j,k}l}",
        "{m}",
        "'{n,o}'",
        "{p\\,q}",
        "{'r,',\"}\"}",
        "\"$HOME\"",
        "\"${HOME}\"",
        "$%",
        "\1",
        "\\*",
        "]",
    };

    buffer_add_text(line, PICK(seed, programs));
    for (int words = rand_r(seed) % 4; words > 0; words--) {
        buffer_printf(line, "%s%s", rand_r(seed) % 4 ? " " : " \\\n\t", PICK(seed, starts));
        for (int count = rand_r(seed) % 4; count > 0; count--)
            buffer_add_text(line, PICK(seed, parts));
    }
}

/* Each command in these runs once, in the order of the text. */
static void add_commands(unsigned *seed, struct buffer *line, unsigned depth)
{
    static const char *const shapes[] = {
        "@; @",
        "@ && @",
        "@ &&\n @",
        "@ # show no\n@",
        "( @ )",
        "{ @; } 2>/dev/null",
        "if @; then @; fi",
        "for i in 1; do @\ndone",
        "case a in b) ;; (a|c) @;; esac",
        "false || { @; }",
        ": \"$( @ )\"",
        ": ${x:-$( @ )}",
        "x=$( @\n)",
        ": <<'E'\nshow no $(show no)\nE\n@",
        ": <<E\n'$( show yes )' \\$(show no)\nE\n@",
        ": `show \\\\a \\$`; @",
        "[[ a < b && -z $( @ ) ]]",
        ": $((1 + (2))) $( @ )",
    };

    if (depth == 0) {
        add_call(seed, line);
        return;
    }
    for (const char *at = PICK(seed, shapes); *at; at++) {
        if (*at == '@')
            add_commands(seed, line, (unsigned)rand_r(seed) % depth);
        else
            buffer_add_byte(line, (uint8_t)*at);
    }
}

static void add_parsed(struct buffer *out, const struct buffer *text)
{
    struct string_list variables = {(char *[]){(char *)"HOME=" HOME}, 1};
    struct shell_line line = shell_parse(buffer_reader(text), &variables);

    if (line.problem)
        fail_msg("%s: %s", line.problem, text->data);
    for (size_t i = 0; i < line.count; i++) {
        const struct shell_words *words = &line.commands[i]->words;

        if (words->count == 0 || strcmp(words->items[0].text, "show") != 0)
            continue;
        for (size_t j = 0; j < words->count; j++)
            buffer_printf(out, "<%s%s>", words->items[j].known ? "" : "unknown ", words->items[j].text);
    }
    shell_line_free(&line);
}

static void run_in_bash(const struct buffer *script, struct buffer *output)
{
    struct string_list words = {(char *[]){(char *)"bash", (char *)"-s"}, 2};
    struct error error;

    assert_int_equal(process_run(&words, (struct process_streams){.input = script, .output = output}, &error), 0);
}

static void words_are_those_of_bash(UNUSED void **state)
{
    struct buffer lines[600] = {0}, script = {0}, output = {0};
    unsigned seed = 1;

    buffer_add_text(&script, "exec 3>&1; HOME='" HOME "'; show() { printf '<%s>' show \"$@\" >&3; }\n");
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        add_commands(&seed, &lines[i], i % 4);
        buffer_printf(&script, "%s\nunset x; printf '\\0'\n", lines[i].data);
    }
    run_in_bash(&script, &output);
    struct reader rest = buffer_reader(&output), printed;

    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct buffer parsed = {0};

        add_parsed(&parsed, &lines[i]);
        assert_true(reader_until(&rest, '\0', &printed));
        if (!reader_equals(printed, buffer_text(&parsed)))
            fail_msg("%s\nBash: %.*s\nours: %s", lines[i].data, READER_PRINTF(printed), buffer_text(&parsed));
        buffer_free(&parsed);
        buffer_free(&lines[i]);
    }
    buffer_free(&output);
    buffer_free(&script);
}

/* Whatever the layout of an agent's settings, an edit changes their value by the new item alone. */
static void settings_gain_the_item_alone(UNUSED void **state)
{
    static const char *const blanks[] = {"", " ", "\r\n", "/* } \" */", "// ] é\n"};
    static const char *const shapes[] = {
        "@",
        "@{@}@",
        "{@\"a\"@:@1@,@\"b\":\"\\\"//\"@}",
        "{\"x\":{\"outer\":2.50},@\"outer\"@:@{@}@,\"z\":null@}",
        "{\"outer\":{\"x\":true@,@\"inner\"@:@[@]@}}",
        "{\"outer\":{\"inner\":[@1@,\"é\"@]@}@}",
    };

    for (unsigned round = 0, seed = 1; round < 1000; round++) {
        struct buffer before = {0}, after = {0};
        struct error error;

        for (const char *at = PICK(&seed, shapes); *at; at++)
            buffer_add_reader(&before, *at == '@' ? reader_of_text(PICK(&seed, blanks)) : reader_of(at, 1));
        json_t *expected = json_text_load(buffer_reader(&before), &error),
               *empty = json_pack("{s:{s:[]}}", "outer", "inner");
        assert_true(json_text_append(&after, buffer_reader(&before), "outer", "inner", json_false(), &error));
        json_t *got = json_text_load(buffer_reader(&after), &error);

        json_object_update_missing(expected, empty);
        json_object_update_missing(json_object_get(expected, "outer"), json_object_get(empty, "outer"));
        json_array_append(json_object_get(json_object_get(expected, "outer"), "inner"), json_false());
        if (!json_equal(expected, got))
            fail_msg("%s\nbecame\n%s", buffer_text(&before), after.data);
        json_decref(got);
        json_decref(empty);
        json_decref(expected);
        buffer_free(&after);
        buffer_free(&before);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_are_those_of_bash),
        cmocka_unit_test(settings_gain_the_item_alone),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
