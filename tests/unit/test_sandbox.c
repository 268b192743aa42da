/* The portable parts of `run`: git's configuration, the plan, and what macOS hands to Safehouse. */
#include "sandbox/safehouse.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void assert_hooks_path(const char *text, const char *expected)
{
    struct string_list values = {0};

    git_config_values(reader_of_text(text), "core", "hooksPath", &values);
    assert_int_equal(values.count, expected != NULL);
    if (values.count)
        assert_string_equal(values.items[0], expected);
    string_list_free(&values);
}

static void git_config_is_read_as_git_does(UNUSED void **state)
{
    assert_hooks_path("[core]\n\thooksPath = .husky/_\n", ".husky/_");
    assert_hooks_path("\xef\xbb\xbf[CORE]\r\n  hookspath=a b  ; why\r\n", "a b");
    assert_hooks_path("[core] hooksPath = \" a#\"\\\nb", " a#b");
    assert_hooks_path("[core]\n# hooksPath = a\nbare\n[user]\nhooksPath = b\n", NULL);
    assert_hooks_path("[core]\neditor = a\\\nhooksPath = b\n", NULL);
    assert_hooks_path("[url \"a][core]\"]hooksPath = b\n", NULL);
}

static void any_quoted_value_comes_back(UNUSED void **state)
{
    static const char alphabet[] = "ab \t#;=[]\"\\\n\xc3";
    unsigned seed = 1;

    for (int round = 0; round < 2000; round++) {
        struct buffer text = {0}, value = {0};

        buffer_add_text(&text, "[core]\nhooksPath = \"");
        for (int left = 1 + rand_r(&seed) % 12; left > 0; left--) {
            char letter = alphabet[(size_t)rand_r(&seed) % strlen(alphabet)];

            buffer_add_byte(&value, (uint8_t)letter);
            buffer_printf(&text, "%s%c", strchr("\"\\\n", letter) ? "\\" : "", letter == '\n' ? 'n' : letter);
        }
        buffer_add_text(&text, "\" # end\nother = x\n");
        assert_hooks_path(buffer_text(&text), buffer_text(&value));
        buffer_free(&text);
        buffer_free(&value);
    }
}

static enum file_status read_rules(void *context, const char *path, struct buffer *out, bool *in_project,
                                   UNUSED struct error *error)
{
    *in_project = true;
    if (strcmp(path, "/no/project/" CLASH_PROJECT_FILE) != 0)
        return FILE_MISSING;
    buffer_add_text(out, context);
    return FILE_OK;
}

static void assert_in_order(const struct buffer *text, const char *const *lines)
{
    const char *rest = buffer_text(text);

    for (; rest && *lines; lines++)
        if (!(rest = strstr(rest, *lines)))
            fail_msg("no %s in its place in:\n%s", *lines, buffer_text(text));
}

static void the_profile_opens_one_port_and_follows_the_plan(UNUSED void **state)
{
    char text[] = "(policy \"main\" (deny (fs write \"./a/se\\\"crets\" *)) (deny (fs read \"/no/keys\" *)))";
    const struct policy_sources sources = {&(struct policy_flags){0}, "/no/project", .read = read_rules, text};
    struct sandbox sandbox = {.published = {{1455, 1455}}, .published_count = 1};
    struct string_list notices = {0};
    struct buffer profile = {0};
    struct error error;
    struct clash *rules = clash_load(&sources, &notices, &error);

    assert_non_null(rules);
    access_add_defaults(&sandbox.plan, &(struct project){.root = "/no/project", .folder = "/no/state/snigate/id"});
    assert_true(access_settle(&sandbox.plan, &rules, 1, &notices, &error));
    assert_int_equal(access_place_of(&sandbox.plan, "/no/project/a/b")->access, ACCESS_ALL);
    assert_int_equal(access_place_of(&sandbox.plan, "/no/project-2")->access, CLASH_READ);

    safehouse_profile(&profile, &sandbox, 50123);
    assert_in_order(&profile,
                    (const char *[]){
                        "(deny network-outbound)\n(allow network-outbound (remote tcp \"localhost:50123\"))\n",
                        "(allow network-inbound (local tcp \"localhost:1455\"))\n",
                        "(deny file-read-data (subpath \"/no/keys\"))\n",
                        "(allow file-write-create (subpath \"/no/project\"))\n",
                        "(deny file-write-create (subpath \"/no/project/.snigate.yaml\"))\n",
                        "(deny file-write-create (subpath \"/no/project/a/se\\\"crets\"))\n",
                        "(deny file-write-unlink (literal \"/no/project/a\"))\n",
                        NULL,
                    });
    assert_null(strstr(strstr(profile.data, "50123"), "allow network-outbound"));
    buffer_free(&profile);
    access_free(&sandbox.plan);
    clash_free(rules);
    string_list_free(&notices);
}

static void the_environment_names_the_gate_in_both_cases(UNUSED void **state)
{
    struct buffer text = {0};

    safehouse_environment(&text, &(struct sandbox){.ssh_agent = "/tmp/a $(b)"}, 50123);
    assert_in_order(&text,
                    (const char *[]){"HTTPS_PROXY=http://127.0.0.1:50123\n", "all_proxy=http://127.0.0.1:50123\n",
                                     "NO_PROXY=localhost,127.0.0.1,::1\n", "SSH_AUTH_SOCK='/tmp/a $(b)'\n", NULL});
    buffer_free(&text);
}

static void assert_command(const char *given, const char *expected, size_t notice_count)
{
    char *copy = must_format("%s", given), *command[8] = {0};
    char reviewed[] = "CMUX_TAB_ID=1", other[] = "CMUX_SOCKET_PASSWORD=x";
    struct string_list words = {0}, notices = {0};
    struct buffer line = {0};
    struct sandbox sandbox = {&(struct project){.root = "/p"}, .command = command,
                              .plan = {&(struct place){.access = ACCESS_ALL}, 1}};

    for (char *rest = copy, **word = command; rest; word++)
        *word = strsep(&rest, "|");
    safehouse_command(&words, &sandbox, "E", "P", (char *[]){reviewed, other, NULL}, &notices);
    for (size_t i = 0; i < words.count; i++)
        buffer_printf(&line, "%s%s", i ? "|" : "", words.items[i]);
    assert_string_equal(buffer_text(&line), expected);
    assert_int_equal(notices.count, notice_count);
    string_list_free(&words);
    string_list_free(&notices);
    buffer_free(&line);
    free(copy);
}

#define WRAPPER "safehouse|--env=E|--append-profile=P|--workdir=/p|--add-dirs-ro=.|"

static void arguments_pass_verbatim(UNUSED void **state)
{
    assert_command("codex|a b||--env=$x", WRAPPER "--|codex|a b||--env=$x", 0);
    assert_command("/bin/claude|-p", WRAPPER "--env-pass=CMUX_TAB_ID|--|/bin/claude|--permission-mode|auto|-p", 1);
    assert_command("claude|--permission-mode=plan", WRAPPER "--env-pass=CMUX_TAB_ID|--|claude|--permission-mode=plan",
                   1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(git_config_is_read_as_git_does),
        cmocka_unit_test(any_quoted_value_comes_back),
        cmocka_unit_test(the_profile_opens_one_port_and_follows_the_plan),
        cmocka_unit_test(the_environment_names_the_gate_in_both_cases),
        cmocka_unit_test(arguments_pass_verbatim),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
