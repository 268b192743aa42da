#include "hook/guard.h"

#include "base/path.h"
#include "base/process.h"
#include "hook/agent.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Takes over the path, which may be NULL. */
static void add_guarded(struct judge *judge, char *path)
{
    if (path)
        string_list_add(&judge->guarded, path);
    free(path);
}

/* Guards both a name and what it leads to, since dotfiles are often links. */
static void guard(struct judge *judge, const char *folder, const char *name)
{
    char *target = folder && folder[0] == '/' ? path_resolve(folder, name, NULL) : NULL;
    char *written = target ? path_resolve(folder, name, "/") : NULL;

    if (written && strcmp(written, target) != 0)
        add_guarded(judge, path_resolve_entry("/", written));
    add_guarded(judge, target);
    free(written);
}

static void guard_agent(struct judge *judge, const struct agent *agent)
{
    char *home = agent_home(agent);

    for (size_t i = 0; i < COUNT_OF(agent->files) && agent->files[i]; i++)
        guard(judge, home, agent->files[i]);
    free(home);
}

static const struct string_list *guarded_paths(struct judge *judge)
{
    struct project_path state;
    struct error ignored;
    char program[PATH_MAX];

    if (judge->guarded.count > 0)
        return &judge->guarded;
    guard(judge, "/etc", "snigate");
    guard(judge, getenv("XDG_CONFIG_HOME"), "snigate");
    guard(judge, getenv("HOME"), ".config/snigate");
    guard(judge, getenv("HOME"), ".config/snigate/config.yaml");
    guard(judge, getenv("HOME"), CLASH_PROJECT_FILE);
    guard(judge, project_path(judge->project, PROJECT_CONTROL_SOCKET).text, ".");
    if (project_state_home(&state, &ignored))
        guard(judge, state.text, ".");
    if (process_own_path(program, &ignored))
        string_list_add(&judge->guarded, program);
    for (const struct agent *agent = agents; agent->name; agent++)
        guard_agent(judge, agent);
    return &judge->guarded;
}

/* An agent reads such settings in whichever folder it starts in. `whole` is false for the folder that holds them. */
static bool is_project_settings(const char *path, bool whole)
{
    for (const struct agent *agent = agents; agent->name; agent++) {
        for (size_t i = 0; i < COUNT_OF(agent->files) && agent->files[i]; i++) {
            struct reader rest = reader_of_text(path);

            if ((!whole || (reader_accept_suffix(&rest, agent->files[i]) && reader_accept_suffix(&rest, "/"))) &&
                reader_accept_suffix(&rest, agent->project_folder) && reader_accept_suffix(&rest, "/"))
                return true;
        }
    }
    return false;
}

bool guard_covers(struct judge *judge, const char *path)
{
    const struct string_list *guarded = guarded_paths(judge);

    for (size_t i = 0; i < guarded->count; i++)
        if (path_is_within(path, guarded->items[i]))
            return true;
    return is_project_settings(path, true);
}

bool guard_lies_below(struct judge *judge, const char *folder)
{
    const struct string_list *guarded = guarded_paths(judge);

    for (size_t i = 0; i < guarded->count; i++)
        if (path_is_within(guarded->items[i], folder) && access(guarded->items[i], F_OK) == 0)
            return true;
    return is_project_settings(folder, false);
}

bool guard_suspects(const char *text)
{
    static const char *const hints[] = {"snigate", ".clash", ".claude/settings", ".codex", ".gemini/settings"};

    for (size_t i = 0; i < COUNT_OF(hints); i++)
        if (strstr(text, hints[i]))
            return true;
    return false;
}

static bool is_snigate(const struct clash_word *program)
{
    char *target = program->known && program->text[0] == '/' ? path_resolve("/", program->text, NULL) : NULL;
    bool found = strcmp(path_last_name(target ? target : ""), "snigate") == 0 ||
                 strcmp(path_last_name(program->text), "snigate") == 0;

    free(target);
    return found;
}

/* Whether a command that only looks, or `run`, was given an option that makes it do more. */
static bool has_widening_option(struct words arguments, bool runs, struct words *command)
{
    while (arguments.count > 0 && strcmp(arguments.items->text, "--") != 0) {
        struct option option = option_read(arguments, " sandbox publish");

        if (runs && (option.length == 0 && arguments.items->known))
            break;
        if (runs ? !option_has(&option, "h help sandbox publish") : option_has(&option, " yes install"))
            return true;
        arguments = words_after(arguments, option.length ? option.length : 1);
    }
    if (runs)
        *command = words_after(arguments, arguments.count > 0 && strcmp(arguments.items->text, "--") == 0);
    return false;
}

struct words guard_command(struct judge *judge, struct words words, enum answer strictest)
{
    static const char looking[] = "check log denied suggest status presets doctor env hook help --help -h --version";
    static const char changing[] = "allow deny trust init start stop restart reload serve watch sidecar";
    struct finding finding = {strictest, ACTION_EXEC, "snigate", "only the user may change or approve the policy", {0}};
    struct words command = {words.items, 0};

    if (words.count < 2 || (words.items[0].known && !is_snigate(words.items)))
        return command;
    const struct clash_word *verb = &words.items[1];
    bool sure = is_snigate(words.items), runs = strcmp(verb->text, "run") == 0, objects;

    if (!sure)
        objects = name_is_among(verb->text, "allow trust") || guard_suspects(words.items[0].text);
    else if (runs || name_is_among(verb->text, looking))
        objects = has_widening_option(words_after(words, 2), runs, &command);
    else
        objects = (!verb->known || name_is_among(verb->text, changing)) &&
                  !(words.count == 3 && strcmp(words.items[2].text, "--help") == 0);
    if (!sure || !verb->known)
        finding.answer = ANSWER_ASK;
    if (objects)
        judge_note(judge, finding);
    return command;
}
