/* Tells an agent of the hook, in the user's settings, which lie outside any project. */
#include "base/escape.h"
#include "base/path.h"
#include "base/process.h"
#include "hook/agent.h"
#include "hook/json_text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define SETTINGS_MAX (16 * MIB)
#define PLUGIN_HEADER "// Written by `snigate hook opencode --install`, which will replace it.\n"

static const char plugin_body[] =
    "export const Snigate = async ({ directory }) => ({\n"
    "  'tool.execute.before': async ({ tool }, { args }) => {\n"
    "    const input = JSON.stringify({ tool_name: tool, tool_input: args, cwd: directory });\n"
    "    const options = { input, cwd: directory, encoding: 'utf8', maxBuffer: 1 << 27 };\n"
    "    const result = spawnSync(program, ['hook', 'opencode'], options);\n"
    "    if (result.status !== 0) throw new Error(result.stderr || `cannot run ${program}: ${result.error}`);\n"
    "    if (result.stdout) Object.assign(args, JSON.parse(result.stdout));\n"
    "  },\n"
    "});\n";

static bool write_plugin(const char *program, struct reader before, struct buffer *after, struct error *error)
{
    if (before.length > 0 && !reader_accept(&before, PLUGIN_HEADER))
        return error_set(error, " another plugin has this name");
    buffer_add_text(after, PLUGIN_HEADER "import { spawnSync } from 'node:child_process';\n\nconst program = ");
    escape_json(after, reader_of_text(program));
    buffer_printf(after, ";\n\n%s", plugin_body);
    return true;
}

/* The command of a hook that an earlier install left for every tool, or NULL. */
static const char *installed_command(const struct agent *agent, const json_t *settings, const char *ending)
{
    const json_t *groups = json_object_get(json_object_get(settings, "hooks"), agent->event);
    json_t *group, *hook;
    size_t i, j;

    json_array_foreach (groups, i, group) {
        const char *matcher = json_string_value(json_object_get(group, "matcher"));

        json_array_foreach (json_object_get(group, "hooks"), j, hook) {
            const char *command = json_string_value(json_object_get(hook, "command"));
            struct reader rest = reader_of_text(command ? command : "");

            if (command && (!matcher || strcmp(matcher, "*") == 0) && reader_accept_suffix(&rest, ending) &&
                strstr(command, "snigate"))
                return command;
        }
    }
    return NULL;
}

/* Fails if the old command is spelled otherwise than an install would have spelled it. */
static bool replace_command(struct buffer *after, struct reader before, const char *old, const char *new)
{
    struct buffer quoted = {0};
    struct reader head;

    escape_json(&quoted, reader_of_text(old));
    must_be_whole(&quoted);
    const uint8_t *found = memmem(before.data, before.length, quoted.data, quoted.length);
    bool replaced =
        found && reader_take(&before, (size_t)(found - before.data), &head) && reader_skip(&before, quoted.length);

    if (replaced) {
        buffer_add_reader(after, head);
        escape_json(after, reader_of_text(new));
        buffer_add_reader(after, before);
    }
    buffer_free(&quoted);
    return replaced;
}

/* An agent passes over settings that it cannot read, and then works with no hook. */
static bool check_hook_would_run(const struct agent *agent, const json_t *settings, struct reader text,
                                 struct error *error)
{
    unsigned comment = agent->reads_comments ? 0 : json_text_comment_line(text);

    if (comment)
        return error_set(error, "%u: %s ignores settings that hold a comment, so the hook would not run", comment,
                         agent->name);
    if (json_is_true(json_object_get(settings, "disableAllHooks")))
        return error_set(error, " \"disableAllHooks\" would keep the hook from running");
    if (json_is_false(json_object_get(json_object_get(settings, "hooksConfig"), "enabled")))
        return error_set(error, " \"enabled\": false, under \"hooksConfig\", would keep the hook from running");
    return true;
}

static bool merge_settings(const struct agent *agent, const char *program, struct reader before, struct buffer *after,
                           struct error *error)
{
    /* An agent takes any failure but status 2 for consent, a missing program and a crash included. */
    char *ending = must_format(" hook %s || exit 2", agent->name);
    json_t *settings = json_text_load(before, error);
    const char *old = installed_command(agent, settings, ending);
    struct buffer command = {0};
    bool merged = settings && check_hook_would_run(agent, settings, before, error);

    escape_shell(&command, program);
    buffer_add_text(&command, ending);
    must_be_whole(&command);
    json_t *group =
        json_pack("{s:s, s:[{s:s, s:s}]}", "matcher", "*", "hooks", "type", "command", "command", command.data);

    if (merged && !group)
        merged = error_set(error, " the path of snigate is not UTF-8");
    if (merged && !(old && replace_command(after, before, old, command.data)))
        merged = json_text_append(after, before, "hooks", agent->event, group, error);
    json_decref(group);
    json_decref(settings);
    buffer_free(&command);
    free(ending);
    return merged;
}

static bool save(const char *path, struct reader text, struct error *error)
{
    char *folder = must_copy(reader_of(path, (size_t)(path_last_name(path) - path)));
    struct stat status;
    bool saved = file_make_folders(folder, 0700, error) &&
                 file_replace(path, text, stat(path, &status) == 0 ? status.st_mode & 0777 : 0600, error);

    free(folder);
    return saved;
}

static bool install_at(const struct agent *agent, const char *program, const char *path, struct error *error)
{
    struct buffer before = {0}, after = {0}, shown = {0};
    bool installed = file_read(path, SETTINGS_MAX, &before, error) != FILE_FAILED;
    struct reader text = buffer_reader(&before);

    /* Codex and Gemini CLI cannot read past a byte order mark, and no agent needs one. */
    reader_accept(&text, "\xef\xbb\xbf");
    if (installed && !(agent->uses_plugin ? write_plugin(program, text, &after, error)
                                          : merge_settings(agent, program, text, &after, error))) {
        error_prefix(error, "%s:", path);
        installed = error_fix(error, "nothing was changed; mend the file, and run this again");
    }
    must_be_whole(&after);
    bool unchanged = strcmp(buffer_text(&before), buffer_text(&after)) == 0;

    installed = installed && (unchanged || save(path, buffer_reader(&after), error));
    escape_display(&shown, reader_of_text(path));
    if (installed)
        printf("%s %s\nnext: %s\n", unchanged ? "the hook is already in" : "added the hook to", buffer_text(&shown),
               agent->next_step);
    buffer_free(&shown);
    buffer_free(&after);
    buffer_free(&before);
    return installed;
}

bool hook_install(const struct agent *agent, struct error *error)
{
    char program[PATH_MAX];
    char *home = agent_home(agent);
    /* Resolved, so that a link into a repository of dotfiles stays a link. */
    char *path = home ? path_resolve(home, agent->files[0], NULL) : NULL;
    bool installed = path && process_own_path(program, error) && install_at(agent, program, path, error);

    if (!path) {
        error_set(error, "cannot find the settings of %s", agent->name);
        error_fix(error, "set HOME or %s", agent->home_variable);
    }
    free(path);
    free(home);
    return installed;
}
