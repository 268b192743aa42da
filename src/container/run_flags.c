#include "container/run_flags.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char *const long_forms[][2] = {
    {"-d", "--detach"}, {"-h", "--hostname"}, {"-i", "--interactive"}, {"-p", "--publish"}, {"-P", "--publish-all"},
    {"-q", "--quiet"},  {"-t", "--tty"},      {"-u", "--user"},        {"-v", "--volume"},  {"--net", "--network"},
};

static const char *const switches[] = {
    "--detach",
    "--disable-content-trust",
    "--help",
    "--init",
    "--interactive",
    "--no-healthcheck",
    "--oom-kill-disable",
    "--privileged",
    "--publish-all",
    "--quiet",
    "--read-only",
    "--rm",
    "--sig-proxy",
    "--tty",
    "--use-api-socket",
    /* Podman's. */
    "--env-host",
    "--http-proxy",
    "--no-hosts",
    "--passwd",
    "--read-only-tmpfs",
    "--replace",
    "--rmi",
    "--tls-verify",
    "--unsetenv-all",
};

static const char *const for_sidecar[] = {
    "--add-host",  "--dns",     "--dns-opt",     "--dns-option",    "--dns-search",  "--expose",  "--hostname",
    "--ip",        "--ip6",     "--link",        "--link-local-ip", "--mac-address", "--network", "--network-alias",
    "--net-alias", "--publish", "--publish-all",
};

static bool is_among(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static struct run_flag *add_flag(struct run_flags *flags, char *name, size_t word)
{
    struct run_flag flag = {.name = string_list_keep(&flags->strings, name), .first = word, .last = word};

    for (size_t i = 0; i < COUNT_OF(long_forms); i++)
        if (run_flag_is(&flag, long_forms[i][0]))
            flag.name = long_forms[i][1];
    flags->items = must_grow(flags->items, flags->count, sizeof flag);
    flags->items[flags->count] = flag;
    return &flags->items[flags->count++];
}

static bool is_switch(const struct run_flag *flag)
{
    return is_among(flag->name, switches, COUNT_OF(switches));
}

/* Reads one word, which may hold several short options, and returns the last of them. */
static struct run_flag *read_word(struct run_flags *flags, const char *word, size_t index)
{
    const char *rest = word + (word[1] == '-' ? strcspn(word, "=") : 2);
    struct run_flag *flag = add_flag(flags, must_copy(reader_of(word, (size_t)(rest - word))), index);

    while (*rest && *rest != '=' && is_switch(flag))
        flag = add_flag(flags, must_format("-%c", *rest++), index);
    if (*rest)
        flag->value = string_list_keep(&flags->strings, must_format("%s", rest + (*rest == '=')));
    return flag;
}

static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] != '\0' && strcmp(word, "--") != 0;
}

void run_flags_parse(struct run_flags *flags, const struct string_list *words)
{
    size_t i = 0;

    *flags = (struct run_flags){0};
    for (; i < words->count && is_option(words->items[i]); i++) {
        struct run_flag *flag = read_word(flags, words->items[i], i);

        /* A switch newer than our table must not hide the option after it. */
        if (flag->value || is_switch(flag) || i + 1 == words->count || strncmp(words->items[i + 1], "--", 2) == 0)
            continue;
        flag->last = ++i;
        flag->value = string_list_keep(&flags->strings, must_format("%s", words->items[i]));
    }
    flags->operands = i;
}

void run_flags_free(struct run_flags *flags)
{
    free(flags->items);
    string_list_free(&flags->strings);
    *flags = (struct run_flags){0};
}

bool run_flag_is(const struct run_flag *flag, const char *name)
{
    return strcmp(flag->name, name) == 0;
}

bool run_flag_is_for_sidecar(const struct run_flag *flag)
{
    if (run_flag_is(flag, "--sysctl"))
        return flag->value && strncmp(flag->value, "net.", strlen("net.")) == 0;
    return is_among(flag->name, for_sidecar, COUNT_OF(for_sidecar));
}

void run_flag_add_to(struct string_list *words, const struct run_flag *flag)
{
    if (flag->value && flag->name[1] == '-') {
        string_list_keep(words, must_format("%s=%s", flag->name, flag->value));
        return;
    }
    string_list_add(words, flag->name);
    if (flag->value)
        string_list_add(words, flag->value);
}

bool capability_is(const char *given, const char *name)
{
    return strcasecmp(given + (strncasecmp(given, "CAP_", strlen("CAP_")) == 0 ? strlen("CAP_") : 0), name) == 0;
}
