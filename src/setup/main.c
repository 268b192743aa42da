#include "setup/commands.h"
#include "setup/lookup.h"
#include "setup/plan.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char usage[] =
    "Sends this container's traffic through a snigate gate, and rejects the rest.\n"
    "\n"
    "usage: snigate-setup [HOST[:PORT]] [OPTION...]        apply the rules; needs root and NET_ADMIN\n"
    "       snigate-setup hold [HOST[:PORT]] [OPTION...]   the same, and stay: a sidecar's first process\n"
    "       snigate-setup health [--wait]                  exit 0 if the rules are in place\n"
    "       snigate-setup verify [--json]                  look for ways out; exit 1 if there is one\n"
    "       snigate-setup check-config                     print its configuration file as it is understood\n"
    "\n"
    "  --direct LIST     names, addresses and ranges to reach without the gate, each with an optional port\n"
    "  --project ID      accept only this project's gate\n"
    "  --if-configured   skip, loudly, if no gate is named\n"
    "\n"
    "With no HOST, the gate comes from " SETUP_CONFIG ", " SETUP_HOST_NOTE ", SNIGATE_ADDR or\n"
    "HUMAN_PROXY_ADDR, or else is the container's host, on port 19287.\n"
    "\n"
    "examples:\n"
    "  sudo snigate-setup\n"
    "  sudo snigate-setup 172.17.0.1:19287 --direct db:5432,cache\n"
    "  snigate-setup verify\n";

static const struct option options[] = {
    {"direct", required_argument, NULL, 'd'},  {"project", required_argument, NULL, 'p'},
    {"if-configured", no_argument, NULL, 'i'}, {"json", no_argument, NULL, 'j'},
    {"wait", no_argument, NULL, 'w'},          {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'v'},       {0},
};

/* The first is the one that has no name. */
static const struct command {
    const char *name, *options;
    bool takes_gate;
    int (*run)(const struct invocation *invocation);
} commands[] = {
    {"", "dpi", true, command_apply},
    {"hold", "dp", true, command_hold},
    {"health", "w", false, command_health},
    {"verify", "j", false, command_verify},
    {"check-config", "", false, command_check_config},
};

static const struct command *find_command(const char *word)
{
    for (size_t i = 1; word && i < COUNT_OF(commands); i++)
        if (strcmp(word, commands[i].name) == 0)
            return &commands[i];
    return &commands[0];
}

static int bad_usage(const char *word)
{
    struct error error;

    error_set(&error, "\"%s\" is not understood here, or lacks its value", word);
    error_fix(&error, "see: " SETUP_PROGRAM " --help");
    error_print(SETUP_PROGRAM, &error);
    return EXIT_USAGE;
}

/* A bad value is the command's to report, since it must close the network first. */
static void set_value(struct invocation *invocation, const char *key, const char *value, struct error *error)
{
    if (!invocation->bad_value &&
        !settings_set(&invocation->settings, SETTINGS_CONFIG, reader_of_text(key), reader_of_text(value), error))
        invocation->bad_value = error;
}

/* In an image without sudo the helper is set-user-ID. That lends root for applying the rules, and for nothing else;
 * and the real id goes too, or the caller could still send signals. */
static bool settle_user(const struct command *command)
{
    uid_t user = command->run == command_apply ? geteuid() : getuid();

    return getuid() == geteuid() || setresuid(user, user, user) == 0;
}

int main(int count, char **words)
{
    const struct command *command = find_command(count > 1 ? words[1] : NULL);
    struct invocation invocation = {.delegate = caller_is_delegate()};
    struct error error;

    if (!settle_user(command)) {
        perror(SETUP_PROGRAM ": cannot change user");
        return EXIT_REFUSED;
    }
    lookup_read_files();
    if (command->name[0])
        count--, words++;
    opterr = 0;
    for (int option, index = 0; (option = getopt_long(count, words, "h", options, &index)) != -1;) {
        if (option == 'h' || option == 'v')
            return fputs(option == 'h' ? usage : SETUP_PROGRAM " " SNIGATE_VERSION "\n", stdout) == EOF;
        if (!strchr(command->options, option))
            return bad_usage(words[optind - 1]);
        if (optarg)
            set_value(&invocation, options[index].name, optarg, &error);
        invocation.settings.if_configured |= option == 'i';
        invocation.json |= option == 'j';
        invocation.wait |= option == 'w';
    }
    if (command->takes_gate && optind < count)
        set_value(&invocation, "gate", words[optind++], &error);
    return optind < count ? bad_usage(words[optind]) : command->run(&invocation);
}
