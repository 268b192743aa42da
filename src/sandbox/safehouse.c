#include "sandbox/safehouse.h"

#include "base/escape.h"
#include "base/path.h"
#include "base/proxy_variables.h"

#include <stdlib.h>
#include <string.h>

/* These only say where in the cmux terminal a command runs. Its socket and password would let the command out. */
static const char *const reviewed_variables[] = {
    "CMUX_BUNDLE_ID", "CMUX_PANEL_ID", "CMUX_SURFACE_ID", "CMUX_TAB_ID", "CMUX_WORKSPACE_ID",
};

static const struct {
    unsigned operations;
    const char *name;
} seatbelt_operations[] = {
    {CLASH_READ, "file-read-data"},
    {CLASH_WRITE, "file-write-data file-write-mode file-write-flags file-write-times file-write-xattr"},
    {CLASH_CREATE, "file-write-create"},
    {CLASH_DELETE, "file-write-unlink"},
};

void safehouse_environment(struct buffer *out, const struct sandbox *sandbox, uint16_t gate_port)
{
    struct string_list assignments = {0};

    proxy_variables(&assignments, &(struct endpoint){.port = gate_port});
    for (size_t i = 0; i < assignments.count; i++)
        buffer_printf(out, "%s\n", assignments.items[i]);
    string_list_free(&assignments);
    buffer_add_text(out, SANDBOX_VARIABLE "=1\n");
    if (sandbox->ssh_agent) {
        buffer_add_text(out, "SSH_AUTH_SOCK=");
        escape_shell(out, sandbox->ssh_agent);
        buffer_add_byte(out, '\n');
    }
}

static void add_rule(struct buffer *out, bool allows, const char *operations, const char *filter, const char *path)
{
    buffer_printf(out, "(%s %s (%s \"", allows ? "allow" : "deny", operations, filter);
    for (; *path; path++) {
        if (*path == '"' || *path == '\\')
            buffer_add_byte(out, '\\');
        buffer_add_byte(out, (uint8_t)*path);
    }
    buffer_add_text(out, "\"))\n");
}

/* The last rule that matches decides, and places come from the top down. */
static void add_place(struct buffer *out, const struct place *place, unsigned above)
{
    /* Safehouse may allow what the plan does not, so what is withheld or ruled out is denied in so many words. */
    unsigned denied = ~place->access & (above | place->withheld | (place->rule ? ACCESS_ALL : 0));
    unsigned allowed = place->access & (place->rule || place->access & ~above ? ACCESS_ALL : place->basic);

    if (allowed & CLASH_READ)
        add_rule(out, true, "file-read-metadata", "subpath", place->path);
    for (size_t i = 0; i < COUNT_OF(seatbelt_operations); i++)
        if ((allowed | denied) & seatbelt_operations[i].operations)
            add_rule(out, allowed & seatbelt_operations[i].operations, seatbelt_operations[i].name, "subpath",
                     place->path);
    if (denied)
        add_rule(out, false, "file-link", "subpath", place->path);
}

void safehouse_profile(struct buffer *out, const struct sandbox *sandbox, uint16_t gate_port)
{
    const struct access_plan *plan = &sandbox->plan;
    struct string_list pins = {0};

    /* Unix sockets count as outbound too, the resolver's among them. */
    buffer_printf(out, "(deny network-outbound)\n(allow network-outbound (remote tcp \"localhost:%u\"))\n", gate_port);
    if (sandbox->ssh_agent)
        add_rule(out, true, "network-outbound", "literal", sandbox->ssh_agent);
    buffer_add_text(out, "(deny network-inbound (local ip))\n");
    for (size_t i = 0; i < sandbox->published_count; i++)
        buffer_printf(out, "(allow network-inbound (local tcp \"localhost:%u\"))\n", sandbox->published[i].inside);

    /* What lies outside every place is left to Safehouse's own rules. */
    for (size_t i = 1; i < plan->count; i++)
        add_place(out, &plan->places[i], plan->places[plan->places[i].parent].access);
    access_pins(plan, &pins);
    for (size_t i = 0; i < pins.count; i++)
        add_rule(out, false, "file-write-unlink", "literal", pins.items[i]);
    string_list_free(&pins);
}

static void add_option(struct string_list *words, const char *name, const char *value)
{
    char *word = must_format("--%s=%s", name, value);

    string_list_add(words, word);
    free(word);
}

static void pass_cmux_variables(struct string_list *words, char *const *environment, struct string_list *notices)
{
    for (; *environment; environment++) {
        struct reader variable = reader_of_text(*environment), name;
        size_t i = 0;

        if (strncmp(*environment, "CMUX_", strlen("CMUX_")) != 0 || !reader_until(&variable, '=', &name))
            continue;
        while (i < COUNT_OF(reviewed_variables) && !reader_equals(name, reviewed_variables[i]))
            i++;
        if (i < COUNT_OF(reviewed_variables)) {
            add_option(words, "env-pass", reviewed_variables[i]);
            continue;
        }
        char *notice = must_format("%.*s is not passed to the command", READER_PRINTF(name));
        string_list_add(notices, notice);
        free(notice);
    }
}

static bool chooses_permissions(char *const *command)
{
    while (*command && strncmp(*command, "--permission-mode", strlen("--permission-mode")) != 0 &&
           strcmp(*command, "--dangerously-skip-permissions") != 0)
        command++;
    return *command != NULL;
}

void safehouse_command(struct string_list *words, const struct sandbox *sandbox, const char *environment_file,
                       const char *profile_file, char *const *environment, struct string_list *notices)
{
    const char *root = sandbox->project->root;
    bool is_claude = strcmp(path_last_name(sandbox->command[0]), "claude") == 0;

    string_list_add(words, "safehouse");
    add_option(words, "env", environment_file);
    add_option(words, "append-profile", profile_file);
    /* Safehouse makes its working folder writable. */
    add_option(words, "workdir", root[0] && access_place_of(&sandbox->plan, root)->access == ACCESS_ALL ? root : "");
    add_option(words, "add-dirs-ro", ".");
    if (is_claude)
        pass_cmux_variables(words, environment, notices);
    string_list_add(words, "--");
    string_list_add(words, sandbox->command[0]);
    if (is_claude && !chooses_permissions(sandbox->command)) {
        string_list_add(words, "--permission-mode");
        string_list_add(words, "auto");
    }
    for (char *const *word = sandbox->command + 1; *word; word++)
        string_list_add(words, *word);
}
