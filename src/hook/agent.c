#include "hook/agent.h"

#include <stdlib.h>
#include <string.h>

static const struct tool claude_tools[] = {
    {"Bash", TOOL_SHELL, .field = "command"},
    {"Monitor", TOOL_SHELL, .field = "command", .optional = true},
    {"Read", TOOL_READ, .field = "file_path"},
    {"Write", TOOL_WRITE, .field = "file_path"},
    {"Edit", TOOL_WRITE, .field = "file_path"},
    {"MultiEdit", TOOL_WRITE, .field = "file_path"},
    {"NotebookEdit", TOOL_WRITE, .field = "notebook_path"},
    {"Glob", TOOL_LIST, .field = "pattern", .folder_field = "path"},
    {"Grep", TOOL_SEARCH, .folder_field = "path"},
    {"WebFetch", TOOL_FETCH, .field = "url"},
    {0},
};

static const struct tool codex_tools[] = {
    {"Bash", TOOL_SHELL, .field = "command", .folder_field = "workdir"},
    {"apply_patch", TOOL_PATCH, .field = "command"},
    {"view_image", TOOL_READ, .field = "path"},
    {0},
};

static const struct tool gemini_tools[] = {
    {"run_shell_command", TOOL_SHELL, .field = "command", .folder_field = "dir_path"},
    {"read_file", TOOL_READ, .field = "file_path"},
    {"read_many_files", TOOL_GLOBS, .field = "include"},
    {"write_file", TOOL_WRITE, .field = "file_path"},
    {"replace", TOOL_WRITE, .field = "file_path", .guesses_path = true},
    {"list_directory", TOOL_LIST, .folder_field = "dir_path"},
    {"glob", TOOL_LIST, .field = "pattern", .folder_field = "dir_path"},
    {"grep_search", TOOL_SEARCH, .folder_field = "dir_path"},
    {"search_file_content", TOOL_SEARCH, .folder_field = "dir_path"},
    {"web_fetch", TOOL_FETCH, .field = "url", .optional = true},
    {"web_fetch", TOOL_PROMPT, .field = "prompt", .optional = true},
    {0},
};

static const struct tool opencode_tools[] = {
    {"bash", TOOL_SHELL, .field = "command", .folder_field = "workdir"},
    {"read", TOOL_READ, .field = "filePath"},
    {"write", TOOL_WRITE, .field = "filePath"},
    {"edit", TOOL_WRITE, .field = "filePath"},
    {"multiedit", TOOL_WRITE, .field = "filePath"},
    {"apply_patch", TOOL_PATCH, .field = "patchText"},
    {"list", TOOL_LIST, .folder_field = "path"},
    {"glob", TOOL_LIST, .field = "pattern", .folder_field = "path"},
    {"grep", TOOL_SEARCH, .folder_field = "path"},
    {"webfetch", TOOL_FETCH, .field = "url"},
    {0},
};

static json_t *reply_to_claude(enum answer answer, const char *reason, json_t *input)
{
    bool decides = answer != ANSWER_NONE;

    if (!decides && !input)
        return NULL;
    return json_pack("{s:{s:s, s:s*, s:s*, s:O*}}", "hookSpecificOutput", "hookEventName", "PreToolUse",
                     "permissionDecision", decides ? answer_word(answer) : NULL, "permissionDecisionReason",
                     decides ? reason : NULL, "updatedInput", input);
}

/* Codex takes an allow only along with a new input, and a new input only along with an allow. */
static json_t *reply_to_codex(UNUSED enum answer answer, const char *reason, json_t *input)
{
    return input ? reply_to_claude(ANSWER_ALLOW, reason, input) : NULL;
}

/* Gemini CLI prompts whether or not a hook allows. */
static json_t *reply_to_gemini(UNUSED enum answer answer, UNUSED const char *reason, json_t *input)
{
    return input ? json_pack("{s:{s:s, s:O}}", "hookSpecificOutput", "hookEventName", "BeforeTool", "tool_input", input)
                 : NULL;
}

static json_t *reply_to_opencode(UNUSED enum answer answer, UNUSED const char *reason, json_t *input)
{
    return json_incref(input);
}

const struct agent agents[] = {
    {
        .name = "claude",
        .event = "PreToolUse",
        .tools = claude_tools,
        .can_ask = true,
        .reply = reply_to_claude,
        .project_variable = "CLAUDE_PROJECT_DIR",
        .home_variable = "CLAUDE_CONFIG_DIR",
        .below_variable = "",
        .home_folder = ".claude",
        .project_folder = ".claude",
        .files = {"settings.json", "settings.local.json"},
        .next_step = "start Claude Code again",
    },
    {
        .name = "codex",
        .event = "PreToolUse",
        .tools = codex_tools,
        .reply = reply_to_codex,
        .home_variable = "CODEX_HOME",
        .below_variable = "",
        .home_folder = ".codex",
        .project_folder = ".codex",
        .files = {"hooks.json", "config.toml"},
        .next_step = "start Codex and trust the hook under /hooks; until then Codex does not run it",
    },
    {
        .name = "gemini",
        .event = "BeforeTool",
        .tools = gemini_tools, /* it knows an ask, but without its interface it waits for the answer for ever */
        .decodes_paths = true,
        .reply = reply_to_gemini,
        .home_variable = "GEMINI_CLI_HOME",
        .below_variable = "/.gemini",
        .home_folder = ".gemini",
        .project_folder = ".gemini",
        .files = {"settings.json"},
        .reads_comments = true,
        .next_step = "start Gemini CLI again",
    },
    {
        .name = "opencode",
        .tools = opencode_tools,
        .reply = reply_to_opencode,
        .home_variable = "XDG_CONFIG_HOME",
        .below_variable = "/opencode",
        .home_folder = ".config/opencode",
        .project_folder = ".opencode",
        .files = {"plugins/snigate.js"},
        .uses_plugin = true,
        .next_step = "start opencode again",
    },
    {0},
};

const struct agent *agent_find(const char *name)
{
    for (const struct agent *agent = agents; agent->name; agent++)
        if (strcmp(agent->name, name) == 0)
            return agent;
    return NULL;
}

char *agent_home(const struct agent *agent)
{
    const char *chosen = getenv(agent->home_variable), *home = getenv("HOME");

    if (chosen && chosen[0] == '/')
        return must_format("%s%s", chosen, agent->below_variable);
    return home && home[0] == '/' ? must_format("%s/%s", home, agent->home_folder) : NULL;
}
