/* From an agent's message to the actions in it. */
#include "base/path.h"
#include "hook/agent.h"
#include "hook/spelling.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* NULL unless the value is a string without a NUL. */
static const char *text_of(const json_t *value)
{
    const char *text = json_string_value(value);

    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

static bool is_given(const json_t *value)
{
    return value && !json_is_null(value);
}

static bool reject(const char *field, struct error *error)
{
    error_set(error, "the agent's message has no usable \"%s\"", field);
    return error_fix(error, "check that the hook names the right agent, or run: snigate hook AGENT --install");
}

/* Agents trim a path before they use it. */
static void judge_trimmed(struct judge *judge, const char *folder, struct reader text, struct access access)
{
    char *path = must_copy(spelling_trimmed(text));

    judge_path(judge, folder, path, access);
    free(path);
}

/* A pattern such as ../secrets/ plus a wildcard reaches into the folder before its first wildcard. */
static void judge_pattern(struct judge *judge, const char *folder, const char *pattern, bool reads_contents)
{
    size_t fixed = strcspn(pattern, "*?[{");

    while (pattern[fixed] && fixed > 0 && pattern[fixed] != '/')
        fixed--;
    fixed += pattern[fixed] == '/';
    judge_trimmed(judge, folder, reader_of(pattern, fixed), (struct access){CLASH_READ, WEIGHT_FULL, reads_contents});
}

/* A prompt is split at white space, as Gemini CLI splits it. A field for one URL is judged whole. */
static void judge_urls(struct judge *judge, const struct tool *tool, const char *text)
{
    struct reader rest = reader_of_text(text);
    bool any = false;

    while (tool->kind == TOOL_PROMPT && !reader_done(&rest)) {
        struct reader start = rest, token = {0};

        while (!spelling_accept_space(&rest) && reader_skip(&rest, 1))
            token = reader_consumed(start, rest);
        if (token.length > 0 && memmem(token.data, token.length, "://", strlen("://"))) {
            judge_url(judge, token);
            any = true;
        }
    }
    if (!any)
        judge_url(judge, spelling_trimmed(reader_of_text(text)));
}

/* Given a relative path that does not exist, such a tool edits whichever file's path ends that way. */
static void judge_guess(struct judge *judge, const struct folders *folders, const char *text)
{
    char *path = must_format("%s/%s", folders->paths.items[0], text);

    if (text[0] != '/' && access(path, F_OK) != 0)
        judge_word(judge, folders, &(struct clash_word){.text = (char *)text},
                   (struct access){.operation = CLASH_WRITE});
    free(path);
}

static void judge_value(struct judge *judge, const struct tool *tool, const char *folder, const char *text)
{
    struct folders folders = {{(char *[]){(char *)folder}, 1}};

    if (tool->guesses_path)
        judge_guess(judge, &folders, text);
    if (tool->kind == TOOL_SHELL)
        judge_line(judge, folder, text);
    else if (tool->kind == TOOL_PATCH)
        judge_patch(judge, &folders, text);
    else if (tool->kind == TOOL_FETCH || tool->kind == TOOL_PROMPT)
        judge_urls(judge, tool, text);
    else if (tool->kind == TOOL_READ || tool->kind == TOOL_WRITE)
        judge_trimmed(judge, folder, reader_of_text(text),
                      (struct access){.operation = tool->kind == TOOL_READ ? CLASH_READ : CLASH_WRITE});
    else
        judge_pattern(judge, folder, text, tool->kind != TOOL_LIST);
}

/* Copies a path, as the agent may read it. */
typedef char *path_reading(const char *path);

static bool judge_field(struct judge *judge, const struct tool *tool, const char *folder, const json_t *input,
                        path_reading *reading, struct error *error)
{
    const json_t *value = tool->field ? json_object_get(input, tool->field) : NULL;
    bool is_list = tool->kind == TOOL_GLOBS && json_is_array(value);

    if (tool->optional && !is_given(value))
        return true;
    for (size_t i = 0; i < (is_list ? json_array_size(value) : 1); i++) {
        const char *text = tool->field ? text_of(is_list ? json_array_get(value, i) : value) : "";

        if (!text)
            return reject(tool->field, error);
        char *path = tool->kind >= TOOL_READ ? reading(text) : NULL;
        judge_value(judge, tool, folder, path ? path : text);
        free(path);
    }
    return true;
}

static bool judge_use(struct judge *judge, const struct tool *tool, const char *cwd, const json_t *input,
                      path_reading *reading, struct error *error)
{
    const json_t *value = tool->folder_field ? json_object_get(input, tool->folder_field) : NULL;
    const char *given = is_given(value) ? text_of(value) : ".";
    char *path = given ? reading(given) : NULL,
         *trimmed = path ? must_copy(spelling_trimmed(reader_of_text(path))) : NULL;
    char *folder = trimmed ? path_resolve(cwd, trimmed, "/") : NULL;
    bool judged = folder ? judge_field(judge, tool, folder, input, reading, error) : reject("folder", error);

    free(folder);
    free(trimmed);
    free(path);
    return judged;
}

bool hook_judge_call(struct judge *judge, const struct agent *agent, const json_t *message, struct error *error)
{
    const char *name = text_of(json_object_get(message, "tool_name"));
    const json_t *input = json_object_get(message, "tool_input"), *place = json_object_get(message, "cwd");
    char own_folder[PATH_MAX];
    const char *cwd = place ? text_of(place) : getcwd(own_folder, sizeof own_folder);

    if (!name)
        return reject("tool_name", error);
    if (!cwd || cwd[0] != '/')
        return reject("cwd", error);
    for (const struct tool *tool = agent->tools; tool->name; tool++) {
        if (strcmp(tool->name, name) != 0)
            continue;
        if (!judge_use(judge, tool, cwd, input, path_expand_home, error) ||
            (agent->decodes_paths && !judge_use(judge, tool, cwd, input, spelling_decoded, error)))
            return false;
    }
    if (!judge->decision.reason)
        judge_tool(judge, name);
    return true;
}
