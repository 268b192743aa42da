#include "cli/command.h"

#include <stdio.h>
#include <string.h>

static const struct command *const commands[] = {
    &command_init,   &command_start,   &command_stop,   &command_restart, &command_reload, &command_status,
    &command_serve,  &command_check,   &command_allow,  &command_deny,    &command_trust,  &command_presets,
    &command_denied, &command_watch,   &command_log,    &command_suggest, &command_run,    &command_hook,
    &command_env,    &command_sidecar, &command_doctor,
};

static void print_overview(FILE *out)
{
    fputs("usage: snigate COMMAND [OPTION...]\n\n"
          "snigate lets a container or a command reach the hosts that you name, and nothing else.\n\ncommands:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nexamples:\n"
          "  snigate init                     set this project's dev container up\n"
          "  snigate run --allow example.com -- curl https://example.com/\n"
          "  snigate denied                   see what was refused, and how to allow it\n"
          "  snigate allow --help             a command's options and examples\n",
          out);
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
}

static int dispatch(int argc, char **argv)
{
    bool wants_help = strcmp(argv[0], "help") == 0 || strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0;
    const char *name = wants_help && argc > 1 ? argv[1] : argv[0];
    const struct command *command = find_command(name);
    struct error error;

    if (strcmp(name, "--version") == 0) {
        puts("snigate " SNIGATE_VERSION);
    } else if (wants_help && argc == 1) {
        print_overview(stdout);
    } else if (!command) {
        error_set(&error, "there is no command \"%s\"", name);
        error_fix(&error, "see: snigate --help");
        return cli_fail(EXIT_USAGE, &error);
    } else if (wants_help) {
        cli_print_help(command);
    } else {
        return command->run(argc, argv);
    }
    return EXIT_OK;
}

int main(int argc, char **argv)
{
    struct error error;

    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    int status = dispatch(argc - 1, &argv[1]);
    if (status == EXIT_OK && (fflush(stdout) != 0 || ferror(stdout))) {
        error_set_errno(&error, "cannot write the output");
        return cli_fail(EXIT_REFUSED, &error);
    }
    return status;
}
