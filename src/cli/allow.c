#include "cli/granting.h"

static int run(int argc, char **argv)
{
    struct granting granting = {0};
    struct string_list preset_names = {0};
    bool opens_private = false;
    const struct cli_option options[] = {
        {"session", .flag = &granting.session},
        {"user", .flag = &granting.user},
        {"private", .flag = &opens_private},
        {"preset", .values = &preset_names},
        {0},
    };
    struct operands rules = cli_parse(&command_allow, argc, argv, options, 0, argc);

    granting_add(&granting, GRANT_PRESET, preset_names.items, preset_names.count);
    granting_add(&granting, opens_private ? GRANT_PRIVATE : GRANT_ALLOW, rules.words, (size_t)rules.count);

    int status = granting_finish(&granting, &command_allow);
    string_list_free(&preset_names);
    return status;
}

const struct command command_allow = {
    .name = "allow",
    .usage = "[--session | --user] [--private] [--preset NAME] [RULE...]",
    .summary = "allow hosts: edit the policy, comments kept, and apply it at once",
    .options = GRANT_OPTIONS_HELP
    "  --private            list the rules under `private`: an allowed name may then resolve to a private\n"
    "                       address, and a range may be reached; this allows no host by itself\n"
    "  --preset NAME        allow a preset's hosts; may be repeated\n",
    .examples = "  snigate allow api.example.com '*.example.org' git.example.com:22\n"
                "  snigate allow --session docs.example.com\n"
                "  snigate allow --session '(exec \"make\" *)'\n"
                "  snigate allow --preset github\n"
                "  snigate allow --private mirror.corp.example\n",
    .run = run,
};
