#include "cli/granting.h"

static int run(int argc, char **argv)
{
    struct granting granting = {0};
    const struct cli_option options[] = {{"session", .flag = &granting.session}, {"user", .flag = &granting.user}, {0}};
    struct operands rules = cli_parse(&command_deny, argc, argv, options, 0, argc);

    granting_add(&granting, GRANT_DENY, rules.words, (size_t)rules.count);
    return granting_finish(&granting, &command_deny);
}

const struct command command_deny = {
    .name = "deny",
    .usage = "[--session | --user] RULE...",
    .summary = "refuse hosts, whatever else allows them, and cut their open streams",
    .options = GRANT_OPTIONS_HELP,
    .examples = "  snigate deny gist.example.org\n"
                "  snigate deny '(exec \"git\" \"push\" *)'\n"
                "  snigate deny --user .pastebin.example 203.0.113.0/24\n",
    .run = run,
};
