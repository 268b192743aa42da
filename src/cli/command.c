#include "cli/command.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void cli_print_help(const struct command *command)
{
    printf("usage: snigate %s %s\n\n%s\n", command->name, command->usage, command->summary);
    if (command->options)
        printf("\noptions:\n%s", command->options);
    printf("\nexamples:\n%s", command->examples);
}

static _Noreturn void bad_usage(const struct command *command, const char *problem, const char *word)
{
    struct error error;

    error_set(&error, "%s: %s%s", command->name, problem, word);
    error_fix(&error, "usage: snigate %s %s\nsee: snigate %s --help", command->name, command->usage, command->name);
    exit(cli_fail(EXIT_USAGE, &error));
}

/* Reads the option at argv[0], and returns how many words it took. */
static int read_option(const struct command *command, char **argv, const struct cli_option *option)
{
    struct reader word = reader_of_text(argv[0]), name;
    bool is_long = reader_accept(&word, "--");
    bool has_value = reader_until(&word, '=', &name);

    if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0) {
        cli_print_help(command);
        exit(EXIT_OK);
    }
    while (option->name && !reader_equals(has_value ? name : word, option->name))
        option++;
    if (!is_long || !option->name)
        bad_usage(command, "unknown option ", argv[0]);
    if (option->flag) {
        if (has_value)
            bad_usage(command, "this option takes no value: ", argv[0]);
        *option->flag = true;
        return 1;
    }

    const char *value = has_value ? (const char *)word.data : argv[1];
    if (!value)
        bad_usage(command, "a value must follow ", argv[0]);
    if (option->values)
        string_list_add(option->values, value);
    else
        *option->value = value;
    return has_value ? 1 : 2;
}

static struct operands parse(const struct command *command, int argc, char **argv, const struct cli_option *options,
                             bool operand_ends_options)
{
    struct operands operands = {&argv[1], 0};
    bool in_options = true;

    for (int i = 1; i < argc;) {
        if (in_options && strcmp(argv[i], "--") == 0) {
            in_options = false;
            i++;
        } else if (in_options && argv[i][0] == '-' && argv[i][1] != '\0') {
            i += read_option(command, &argv[i], options);
        } else {
            operands.words[operands.count++] = argv[i++];
            in_options = in_options && !operand_ends_options;
        }
    }
    operands.words[operands.count] = NULL;
    return operands;
}

static struct operands bounded(const struct command *command, struct operands operands, int fewest, int most)
{
    if (operands.count < fewest)
        bad_usage(command, "an argument is missing", "");
    if (operands.count > most)
        bad_usage(command, "unexpected argument ", operands.words[most]);
    return operands;
}

struct operands cli_parse(const struct command *command, int argc, char **argv, const struct cli_option *options,
                          int fewest, int most)
{
    return bounded(command, parse(command, argc, argv, options, false), fewest, most);
}

struct operands cli_parse_leading(const struct command *command, int argc, char **argv,
                                  const struct cli_option *options, int fewest)
{
    return bounded(command, parse(command, argc, argv, options, true), fewest, argc);
}

int cli_fail(enum exit_status status, const struct error *error)
{
    error_print("snigate", error);
    return (int)status;
}

void cli_print_notices(struct string_list *notices)
{
    struct error notice;

    for (size_t i = 0; i < notices->count; i++) {
        error_set(&notice, "%s", notices->items[i]);
        error_print("snigate", &notice);
    }
    string_list_free(notices);
}

void cli_free_policy_flags(struct policy_flags *flags)
{
    string_list_free(&flags->allow);
    string_list_free(&flags->allow_files);
}
