/* The commands, and what they share. Each is defined in a file of its name, and listed in main.c. */
#pragma once

#include "base/error.h"
#include "policy/load.h"

/* Exactly one of `flag`, `value` and `values` is set. */
struct cli_option {
    const char *name; /* without its dashes */
    bool *flag;
    const char **value;
    struct string_list *values;
};

/* The options that fill a struct policy_flags, and their lines of help. */
/* clang-format off */
#define POLICY_OPTIONS(flags) \
    {"config", .value = &(flags).config}, \
    {"allow", .values = &(flags).allow}, \
    {"allow-file", .values = &(flags).allow_files}
/* clang-format on */
#define POLICY_OPTIONS_HELP                                                                                            \
    "  --config FILE        use FILE in place of the user's and the project's files\n"                                 \
    "  --allow RULE         allow RULE too; may be repeated\n"                                                         \
    "  --allow-file FILE    allow the rules in FILE too; may be repeated\n"

struct command {
    const char *name;
    const char *usage;    /* what follows the name */
    const char *summary;  /* one line, lower case, no full stop */
    const char *options;  /* lines of "  --name VALUE         meaning"; or NULL */
    const char *examples; /* lines of "  snigate ..." */
    /* argv[0] is the command's name. Returns the exit status. */
    int (*run)(int argc, char **argv);
};

struct operands {
    char **words; /* in argv; ends with NULL */
    int count;
};

/* Reads options, which end with an empty entry, from anywhere before "--". Answers --help, and exits with status 2
 * on bad usage or a number of operands outside the bounds. */
struct operands cli_parse(const struct command *command, int argc, char **argv, const struct cli_option *options,
                          int fewest, int most);
/* The same, but the first operand ends the options, since the rest is another program's command line. */
struct operands cli_parse_leading(const struct command *command, int argc, char **argv,
                                  const struct cli_option *options, int fewest);
void cli_print_help(const struct command *command);

/* Prints the error and returns `status`. */
int cli_fail(enum exit_status status, const struct error *error);
/* Prints each notice on standard error, and frees the list. */
void cli_print_notices(struct string_list *notices);
void cli_free_policy_flags(struct policy_flags *flags);

extern const struct command command_serve, command_start, command_stop, command_restart, command_reload, command_status,
    command_check, command_log, command_denied, command_watch, command_suggest, command_allow, command_deny,
    command_trust, command_presets, command_init, command_doctor, command_sidecar, command_env, command_run,
    command_hook;
