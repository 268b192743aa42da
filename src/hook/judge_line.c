/* Walks the commands of a shell line, and keeps track of the folder that each runs in. */
#include "base/escape.h"
#include "base/path.h"
#include "base/process.h"
#include "hook/guard.h"
#include "hook/shell_parser.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FOLDERS_MAX 16
#define EMBEDDED_MAX 16 /* how far into an unknown program's arguments a command is looked for */

static void note_exec(struct setting setting, enum answer answer, const char *subject, const char *reason)
{
    judge_note(setting.judge, (struct finding){answer, ACTION_EXEC, subject, reason, {0}});
}

static struct folders copy_folders(const struct folders *folders)
{
    struct folders copy = {0};

    for (size_t i = 0; i < folders->paths.count; i++)
        string_list_add(&copy.paths, folders->paths.items[i]);
    return copy;
}

static bool changes_folder(struct words words)
{
    return words.count > 0 && words.items->known && name_is_among(words.items->text, "cd pushd popd");
}

/* NULL if the line does not show it. */
static const char *destination_of(struct words words)
{
    const struct clash_word *last = &words.items[words.count - 1];

    if (words.count == 1)
        return strcmp(last->text, "cd") == 0 ? getenv("HOME") : NULL;
    return last->known && last->text[0] != '-' && last->text[0] != '+' ? last->text : NULL;
}

/* A `cd` that may fail or be skipped leaves the old folders possible. */
static void change_folder(struct setting setting, struct words words)
{
    const char *destination = destination_of(words);
    struct string_list *old = &setting.folders->paths, new = {0};
    bool sure = !setting.uncertain && !setting.line->begun;

    for (size_t i = 0; destination && i < (destination[0] == '/' ? 1 : old->count); i++) {
        char *path = path_resolve(destination[0] == '/' ? "/" : old->items[i], destination, "/");

        sure = sure && path && access(path, X_OK) == 0;
        if (path && !string_list_has(&new, path))
            string_list_add(&new, path);
        free(path);
    }
    for (size_t i = 0; !sure && new.count > 0 && i < old->count; i++)
        if (!string_list_has(&new, old->items[i]))
            string_list_add(&new, old->items[i]);
    if (new.count > FOLDERS_MAX)
        string_list_free(&new);
    string_list_free(old);
    *old = new;
}

/* As in `for file in`. zsh ties `path` and its like to the variables that find programs. */
static bool is_private_name(const char *name)
{
    return name[strspn(name, "abcdefghijklmnopqrstuvwxyz")] == '\0' && !strstr(name, "path");
}

/* Nearly every program has a variable that makes it run another, such as CC or RUSTC_WRAPPER. So only those known to
 * be harmless leave an allow able to skip the agent's prompt. */
void judge_assignment(struct setting setting, const struct clash_word *assignment)
{
    static const char harmless[] =
        "CI DEBUG VERBOSE TZ LANG LC_ALL TERM COLUMNS NO_COLOR FORCE_COLOR CLICOLOR NODE_ENV "
        "RUST_LOG RUST_BACKTRACE RUST_TEST_THREADS CARGO_TERM_COLOR CGO_ENABLED GOOS GOARCH "
        "PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE";
    char *name = must_copy(reader_of(assignment->text, strcspn(assignment->text, "=")));

    if (!is_private_name(name) && !name_is_among(name, harmless))
        note_exec(setting, ANSWER_NONE, "line", "it sets a variable that can change what runs");
    free(name);
}

void judge_program(struct setting setting, struct words words, bool transparent)
{
    struct clash_verdict verdict = clash_judge_command(setting.judge->clash, words.items, words.count);
    const char *program = words.items->text, *sandbox = verdict.rule ? verdict.rule->sandbox : NULL;

    if (transparent && !verdict.rule && !verdict.doubtful &&
        (!strchr(program, '/') || clash_is_system_program(program)))
        return;
    judge_note(setting.judge, finding_of(verdict, ACTION_EXEC, words.items->known ? program : "(unknown program)"));
    if (sandbox && setting.line->sandbox && strcmp(sandbox, setting.line->sandbox) != 0)
        note_exec(setting, ANSWER_DENY, program, "one command needs two sandboxes; run its parts one by one");
    if (sandbox)
        setting.line->sandbox = sandbox;
}

void judge_hidden(struct setting setting, const char *program)
{
    const struct clash_rule *rule = judge_restriction(setting.judge, 0);
    struct finding finding = {ANSWER_ASK, ACTION_EXEC, program, "it runs commands that the line does not show", {0}};

    rule = rule ? rule : judge_restriction(setting.judge, CLASH_READ | CLASH_CHANGE);
    if (rule)
        finding.rule = rule->origin;
    if (rule || guard_suspects(setting.line->text))
        judge_note(setting.judge, finding);
    judge_note(setting.judge, finding_of(clash_default(setting.judge->clash), ACTION_EXEC, program));
}

/* The word need not be a shell line at all, so only a deny in it counts, and only as a question. */
static void judge_possible_script(struct setting setting, const struct clash_word *script)
{
    struct judge *judge = setting.judge,
                 trial = {.project = judge->project, .clash = judge->clash, .hosts = judge->hosts};
    struct line_context line = *setting.line;

    trial.steps = judge->steps;
    setting.judge = &trial;
    setting.line = &line;
    judge_script(setting, script, false);
    if (judge_spend(judge, trial.steps - judge->steps) && trial.decision.answer == ANSWER_DENY) {
        trial.decision.answer = ANSWER_ASK;
        trial.decision.reason = "an argument may be run as a shell line, which would be denied";
        judge_note(judge, trial.decision);
    }
    judge_free(&trial);
}

void judge_quoted(struct setting setting, struct words words)
{
    bool takes_lines = name_is_among(program_name(words), "ssh tmux screen parallel concurrently hyperfine");

    for (size_t i = 1; i < words.count; i++)
        if (words.items[i].known && strchr(words.items[i].text, ' ') &&
            (takes_lines ||
             name_is_among(words.items[i - 1].text, "-c -lc -ec -x --command --run --exec foreach --recursive")))
            judge_possible_script(setting, &words.items[i]);
}

void judge_embedded(struct setting setting, struct words words)
{
    for (size_t i = 1; i + 1 < words.count && i <= EMBEDDED_MAX && judge_spend(setting.judge, 1); i++) {
        struct words rest = words_after(words, i);

        if (!rest.items->known)
            continue;
        struct clash_verdict verdict = clash_judge_command(setting.judge->clash, rest.items, rest.count);
        guard_command(setting.judge, rest, ANSWER_ASK);
        if (verdict.rule && verdict.effect == EFFECT_DENY && verdict.rule->argument_count > 0) {
            verdict.effect = EFFECT_ASK;
            verdict.doubtful = true;
            judge_note(setting.judge, finding_of(verdict, ACTION_EXEC, program_name(words)));
        }
    }
}

void judge_command(struct setting setting, struct words words)
{
    if (words.count == 0 || !judge_spend(setting.judge, words.count))
        return;
    if (++setting.depth > SHELL_DEPTH_MAX) {
        note_exec(setting, ANSWER_ASK, "line", "it nests too deeply");
        return;
    }
    if (changes_folder(words)) {
        judge_program(setting, words, true);
        change_folder(setting, words);
        return;
    }
    judge_command(setting, guard_command(setting.judge, words, ANSWER_DENY));
    if (!judge_wrapper(setting, words)) {
        judge_program(setting, words, false);
        if (!judge_file_command(setting, words) && strcmp(program_name(words), "snigate") != 0) {
            judge_mentions(setting, words_after(words, 1), MENTION_WRITES);
            judge_embedded(setting, words);
            judge_quoted(setting, words);
        }
    }
    setting.line->begun = true;
}

/* Puts `snigate run` before the command, so that the rest of the line keeps its own rules and its shell. */
static void wrap_in_sandbox(struct setting setting, const struct shell_command *command)
{
    struct line_context *line = setting.line;
    struct buffer *out = &setting.judge->rewritten;
    char program[PATH_MAX];
    struct error ignored;

    if (command->offset == SHELL_NO_OFFSET || command->offset < line->copied ||
        name_is_among(command->words.items->text, "eval exec command builtin trap alias source .") ||
        !process_own_path(program, &ignored)) {
        note_exec(setting, ANSWER_DENY, "line", "a command in it needs a sandbox; run that command on its own");
        return;
    }
    buffer_add(out, line->text + line->copied, command->offset - line->copied);
    line->copied = command->offset;
    escape_shell(out, program);
    buffer_add_text(out, " run --sandbox ");
    escape_shell(out, line->sandbox);
    buffer_add_text(out, " -- ");
}

static void judge_simple(struct setting setting, const struct shell_command *command)
{
    setting.uncertain |= command->uncertain;
    setting.input = &command->input;
    for (size_t i = 0; i < command->assignments.count; i++)
        judge_assignment(setting, &command->assignments.items[i]);
    for (size_t i = 0; i < command->reads.count; i++)
        judge_word(setting.judge, setting.folders, &command->reads.items[i], (struct access){.operation = CLASH_READ});
    for (size_t i = 0; i < command->writes.count; i++)
        judge_word(setting.judge, setting.folders, &command->writes.items[i],
                   (struct access){.operation = CLASH_WRITE});
    judge_command(setting, (struct words){command->words.items, command->words.count});
    if (setting.depth == 0 && setting.line->sandbox) {
        wrap_in_sandbox(setting, command);
        setting.line->sandbox = NULL;
    }
}

/* Judges up to the end of the subshell that `next` is in, and returns the place after it. */
static size_t judge_steps(struct setting setting, const struct shell_line *line, size_t next)
{
    while (next < line->count && line->commands[next]->step != SHELL_LEAVE) {
        const struct shell_command *command = line->commands[next++];

        if (command->step == SHELL_COMMAND) {
            judge_simple(setting, command);
            continue;
        }
        struct folders own = copy_folders(setting.folders);
        struct setting inner = setting;

        inner.folders = &own;
        next = judge_steps(inner, line, next);
        string_list_free(&own.paths);
    }
    return next + 1;
}

/* A `cd` in a loop or a function, outside any subshell of its own, can come before any command. */
static bool wanders(const struct shell_line *line)
{
    size_t repeated_subshells = 0;

    for (size_t i = 0; i < line->count; i++) {
        const struct shell_command *command = line->commands[i];

        if (command->repeats && command->step != SHELL_COMMAND)
            repeated_subshells += command->step == SHELL_ENTER ? 1 : (size_t)-1;
        if (command->repeats && repeated_subshells == 0 &&
            changes_folder((struct words){command->words.items, command->words.count}))
            return true;
    }
    return false;
}

static void judge_text(struct setting setting, const char *text)
{
    if (!judge_spend(setting.judge, 1 + strlen(text) / 64))
        return;
    struct shell_line line = shell_parse(reader_of_text(text), &setting.line->variables);

    if (wanders(&line))
        string_list_free(&setting.folders->paths);
    judge_steps(setting, &line, 0);
    if (line.evaluates && line.quotes_commands)
        judge_hidden(setting, "line");
    else if (line.evaluates)
        note_exec(setting, ANSWER_NONE, "line", "it evaluates values that it does not show");
    if (line.problem)
        note_exec(setting, ANSWER_ASK, "(unreadable line)", line.problem);
    shell_line_free(&line);
}

void judge_script(struct setting setting, const struct clash_word *script, bool same_shell)
{
    struct folders own = copy_folders(setting.folders);

    setting.folders = same_shell ? setting.folders : &own;
    if (script->known)
        judge_text(setting, script->text);
    else
        judge_hidden(setting, "(unknown line)");
    string_list_free(&own.paths);
}

/* Whether the line uses the name in no way but $NAME and ${NAME}, so that it cannot have set it. */
static bool only_reads(const char *line, const char *name)
{
    for (const char *at = strstr(line, name); at; at = strstr(at + 1, name)) {
        struct reader before = reader_of(line, (size_t)(at - line));
        uint8_t after = (uint8_t)at[strlen(name)];

        if (shell_is_name_byte(after) || (before.length > 0 && shell_is_name_byte((uint8_t)at[-1])))
            continue;
        if (!reader_accept_suffix(&before, "$") && !(after == '}' && reader_accept_suffix(&before, "${")))
            return false;
    }
    return true;
}

static void add_variables(struct line_context *line)
{
    static const char *const names[] = {"HOME", "TMPDIR", "XDG_CONFIG_HOME", "XDG_STATE_HOME"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *value = getenv(names[i]);
        char *variable = value && only_reads(line->text, names[i]) ? must_format("%s=%s", names[i], value) : NULL;

        if (variable)
            string_list_add(&line->variables, variable);
        free(variable);
    }
}

void judge_line(struct judge *judge, const char *folder, const char *text)
{
    struct line_context line = {.text = text, .folder = folder};
    struct folders folders = {0};
    struct setting setting = {.judge = judge, .line = &line, .folders = &folders};

    buffer_clear(&judge->rewritten);
    string_list_add(&folders.paths, folder);
    add_variables(&line);
    judge_text(setting, text);
    if (!judge->decision.reason)
        note_exec(setting, ANSWER_NONE, "line", "it runs no program");
    if (judge->decision.answer == ANSWER_DENY)
        buffer_clear(&judge->rewritten);
    if (judge->rewritten.length > 0)
        buffer_add_text(&judge->rewritten, text + line.copied);
    must_be_whole(&judge->rewritten);
    string_list_free(&line.variables);
    string_list_free(&folders.paths);
}
