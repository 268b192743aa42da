#include "clash_memory.h"
#include "policy/clash_sexpr.h"

#include <setjmp.h>
#include <stdio.h>

#include <cmocka.h>

static struct clash *load(const char *text, const char *sandbox)
{
    struct error error;
    struct clash *clash = load_clash_text(reader_of_text(text), sandbox, &error);

    if (!clash)
        fail_msg("%s", error.message);
    return clash;
}

static void assert_rejected(const char *text, const char *place, const char *problem)
{
    struct error error;

    if (load_clash_text(reader_of_text(text), NULL, &error))
        fail_msg("%s was taken", text);
    if (!strstr(error.message, place) || !strstr(error.message, problem) || !error.fix[0])
        fail_msg("%.80s gave: %s", text, error.message);
}

static void errors_give_line_column_and_fix(UNUSED void **state)
{
    static const char *const cases[][3] = {
        {"(policy \"a\"\n  (allow (exec \"git\" *))", "policy.sexpr:1:1:", "never closed"},
        {"(policy \"a\"))", ":1:13:", "closes nothing"},
        {"; é\r\n(policy \"é\" (allow (exec git)))", ":2:26:", "git is not a pattern"},
        {"(policy “a”)", ":1:9:", "curly quote"},
        {"(policy\u00a0\"a\")", ":1:8:", "invisible"},
        {"(policy \"a)", ":1:9:", "never ends"},
        {"(policy \"a\\n\")", ":1:12:", "escapes"},
        {"(policy \"a\" (permit (exec)))", ":1:13:", "not a rule"},
        {"(policy \"a\" (allow (run)))", ":1:20:", "nothing that a rule can match"},
        {"(policy \"a\" (allow (exec) (net)))", ":1:27:", "follows the end"},
        {"(policy \"a\" (deny (exec \"git push\")))", ":1:25:", "several words"},
        {"(policy \"a\" (deny (exec \"a\" :has)))", ":1:29:", "patterns after it"},
        {"(policy \"a\" (deny (exec /(/)))", ":1:25:", "not a valid regex"},
        {"(policy \"a\" (deny (fs read /etc/passwd)))", ":1:33:", "end of a regex"},
        {"(policy \"a\" (deny (fs execute)))", ":1:23:", "neither an operation nor a path"},
        {"(policy \"a\" (deny (fs \"*.env\")))", ":1:23:", "literally"},
        {"(policy \"a\" (deny (fs \"a\" \"b\")))", ":1:27:", "more than"},
        {"(policy \"a\" (deny (fs (subpath (env NO_SUCH_VARIABLE)))))", ":1:32:", "not set"},
        {"(policy \"a\" (deny (net \"a\" \"b\")))", ":1:19:", "one pattern"},
        {"(policy \"a\" (include \"b\"))", ":1:22:", "names no policy"},
        {"(policy \"a\" (include \"b\"))\n(policy \"b\" (include \"a\"))", ":2:13:", "cycle"},
        {"(policy \"a\" (allow (net) :sandbox \"a\"))", ":1:26:", "exec rule"},
        {"(policy \"a\" (allow (exec) :sandbox (allow (exec) :sandbox \"a\")))", ":1:50:", "outside any sandbox"},
        {"(policy \"a\") (policy \"a\")", ":1:22:", "earlier policy"},
        {"(policy \"a\") (policy \"b\")", ":1:22:", "which to use"},
        {"(default deny \"main\") (policy \"a\")", ":1:15:", "names no policy"},
        {"(default deny)", ":1:1:", "effect and a policy"},
        {"load(\"@clash//std.star\", \"policy\")", ":1:1:", "Starlark"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_rejected(cases[i][0], cases[i][1], cases[i][2]);
}

static void limits_hold(UNUSED void **state)
{
    struct buffer text = {0};

    for (int i = 0; i < 100000; i++)
        buffer_add_byte(&text, '(');
    assert_rejected(text.data, ":1:33:", "limit of 32");
    buffer_clear(&text);
    buffer_printf(&text, "%*s", (int)CLASH_FILE_MAX + 1, "");
    assert_rejected(text.data, "policy.sexpr", "limit of 4 MiB");

    /* Inlined, these includes would make 2^1000 rules. */
    buffer_clear(&text);
    for (int i = 0; i < 1000; i++)
        buffer_printf(&text, "(policy \"%d\" (include \"%d\") (include \"%d\"))", i, i + 1, i + 1);
    buffer_add_text(&text, "(policy \"1000\" (deny (tool)))");
    struct clash *clash = load(text.data, NULL);
    assert_int_equal(clash_rule_count(clash), 1);
    clash_free(clash);
    buffer_free(&text);
}

static bool covers_command(const char *matcher, const char *line)
{
    char *policy = must_format("(policy \"a\" (allow %s))", matcher), *copy = must_format("%s", line), *rest = copy;
    struct clash *clash = load(policy, NULL);
    struct clash_word words[8];
    size_t count = 0;

    while (rest)
        words[count++] = (struct clash_word){.text = strsep(&rest, " "), .known = true};
    bool covered = clash_judge_command(clash, words, count).decided;
    clash_free(clash);
    free(copy);
    free(policy);
    return covered;
}

static void exec_matchers(UNUSED void **state)
{
    static const char *const cases[][3] = {
        {"(exec \"git\")", "git a b", "gitk"},
        {"(exec \"git\" *)", "git", "./git"},
        {"(exec \"git\" \"push\" *)", "git push", "git pull"},
        {"(exec \"git\" \"push\" \"origin\")", "git push origin", "git push origin main"},
        {"(exec \"git\" * \"b\")", "git a b", "git b"},
        {"(exec \"git\" :has \"push\" /--force/)", "git --force-if-includes a push", "git push"},
        {"(exec \"git\" \"push\" :has \"--force\")", "git push origin --force main", "git --force push"},
        {"(exec /^cargo-/)", "cargo-fmt a", "cargo"},
        {"(exec (or \"a\" \"b\") (not \"c\"))", "b d", "a c"},
        {"(exec (not \"rm\"))", "ls", "./rm"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (!covers_command(cases[i][0], cases[i][1]) || covers_command(cases[i][0], cases[i][2]))
            fail_msg("%s", cases[i][0]);
    assert_true(covers_command("(exec)", "anything at all"));
}

static void fs_matchers(UNUSED void **state)
{
    static const char *const cases[][3] = {
        {"(fs \"a\")", "/project/a", "/project/a/b"},
        {"(fs * \"./a/\" *)", "/project/a/b/c", "/project/ab"},
        {"(fs write (subpath (env PWD)))", "/project", "/projects"},
        {"(fs (or read delete) (subpath (join (env HOME) \"/.a\")))", "/home-of-test/.a/b", "/home-of-test"},
        {"(fs delete (or \"../a\" /\\/b$/))", "/x/b", "/project/a"},
        {"(fs (not (subpath \"a\")))", "/b", "/project/a/b"},
    };

    setenv("HOME", "/home-of-test", 1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *policy = must_format("(policy \"a\" (deny %s) (deny (fs read)))", cases[i][0]);
        struct clash *clash = load(policy, NULL);

        if (!clash_judge_path(clash, cases[i][1], CLASH_DELETE).decided ||
            clash_judge_path(clash, cases[i][2], CLASH_DELETE).decided)
            fail_msg("%s", cases[i][0]);
        clash_free(clash);
        free(policy);
    }
}

static void a_regex_that_gives_up_still_denies(UNUSED void **state)
{
    struct clash *clash = load("(policy \"a\" (deny (tool /^(a+)+$/)))", NULL);

    assert_true(clash_judge_tool(clash, "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab").decided);
    assert_false(clash_judge_tool(clash, "ab").decided);
    clash_free(clash);
}

static void a_sandbox_has_its_own_rules_and_all_denies(UNUSED void **state)
{
    struct clash *clash = load("(policy \"box\" (allow (fs \"a\" *)))"
                               "(policy \"b\" (allow (exec) :sandbox \"box\") (allow (fs)) (deny (fs \"a/key\")))",
                               "project:box");

    assert_int_equal(clash_judge_path(clash, "/project/a/b", CLASH_READ).effect, EFFECT_ALLOW);
    assert_int_equal(clash_judge_path(clash, "/project/a/key", CLASH_READ).effect, EFFECT_DENY);
    assert_int_equal(clash_judge_path(clash, "/project/b", CLASH_READ).effect, EFFECT_DENY);
    clash_free(clash);
}

static unsigned pick(unsigned *seed, size_t count)
{
    return (unsigned)rand_r(seed) % (unsigned)count;
}

/* Writes one random form twice: as sexpr_print would, and with any blanks and comments. */
static void generate(unsigned *seed, struct buffer *tidy, struct buffer *loose, unsigned depth)
{
    static const char *const tokens[] = {"*", ":has", "a-b", "\"\"", "\"a ;(\\\"\\\\é\"", "/a\\/\"[(;]\\\\/"};
    static const char *const blanks[] = {" ", "\t", "\r\n", " ; \"(\n"};

    if (depth == 0 || pick(seed, 2)) {
        const char *token = tokens[pick(seed, COUNT_OF(tokens))];

        buffer_add_text(tidy, token);
        buffer_add_text(loose, token);
        return;
    }
    buffer_add_byte(tidy, '(');
    buffer_add_byte(loose, '(');
    for (unsigned i = 0, count = pick(seed, 5); i < count; i++) {
        buffer_add_text(tidy, i ? " " : "");
        buffer_add_text(loose, blanks[pick(seed, COUNT_OF(blanks))]);
        generate(seed, tidy, loose, depth - 1);
    }
    buffer_add_byte(tidy, ')');
    buffer_add_byte(loose, ')');
}

static void layout_does_not_change_a_form(UNUSED void **state)
{
    for (unsigned round = 0, seed = 1; round < 2000; round++) {
        struct buffer tidy = {0}, loose = {0}, printed = {0};
        struct sexpr document;
        struct error error;

        buffer_add_text(&loose, round % 2 ? "\xef\xbb\xbf" : "");
        generate(&seed, &tidy, &loose, 5);
        assert_true(sexpr_read(buffer_reader(&loose), &document, &error));
        assert_int_equal(document.count, 1);
        sexpr_print(&printed, document.items);
        assert_string_equal(printed.data, tidy.data);
        sexpr_free(&document);
        buffer_free(&printed);
        buffer_free(&loose);
        buffer_free(&tidy);
    }
}

/* Whatever an unknown word turns out to be, a command that is then denied was at least asked about. */
static void hiding_a_word_never_lets_a_denied_command_through(UNUSED void **state)
{
    static const char *const patterns[] = {"\"a\"", "\"b\"", "*", "/a|-/", "(not \"a\")", "(or \"b\" \"-c\")"};
    static const char *const texts[] = {"a", "b", "-c"};
    unsigned denied = 0;

    for (unsigned round = 0, seed = 1; round < 5000; round++) {
        const char *first = patterns[pick(&seed, 6)], *second = patterns[pick(&seed, 6)],
                   *third = patterns[pick(&seed, 6)];
        char *policy = must_format("(policy \"a\" (allow (exec)) (deny (exec %s %s %s %s)))", first, second,
                                   pick(&seed, 3) ? "" : ":has", third);
        struct clash *clash = load(policy, NULL);
        struct clash_word words[5];
        size_t count = 1 + pick(&seed, 5), start = pick(&seed, count), length = 1 + pick(&seed, count - start);

        for (size_t i = 0; i < count; i++)
            words[i] = (struct clash_word){.text = (char *)texts[pick(&seed, 3)], .known = true};
        if (clash_judge_command(clash, words, count).effect == EFFECT_DENY) {
            words[start] = (struct clash_word){.text = (char *)"*", .several = length > 1, .splits = length > 1};
            memmove(&words[start + 1], &words[start + length], (count - start - length) * sizeof *words);
            if (clash_judge_command(clash, words, count - length + 1).effect == EFFECT_ALLOW)
                fail_msg("round %u: %s", round, policy);
            denied++;
        }
        clash_free(clash);
        free(policy);
    }
    assert_true(denied > 200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_give_line_column_and_fix),
        cmocka_unit_test(limits_hold),
        cmocka_unit_test(exec_matchers),
        cmocka_unit_test(fs_matchers),
        cmocka_unit_test(a_regex_that_gives_up_still_denies),
        cmocka_unit_test(a_sandbox_has_its_own_rules_and_all_denies),
        cmocka_unit_test(layout_does_not_change_a_form),
        cmocka_unit_test(hiding_a_word_never_lets_a_denied_command_through),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
