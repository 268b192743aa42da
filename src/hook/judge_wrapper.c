/* Programs that run other commands. */
#include "base/path.h"
#include "hook/judge_command.h"

#include <stdlib.h>
#include <string.h>

enum trait {
    TRANSPARENT = 1, /* it needs no rule of its own */
    SAME_SHELL = 2,
    ASSIGNS = 4,  /* NAME=VALUE may come before the command */
    JOINS = 8,    /* its operands make one shell line */
    APPENDS = 16, /* it adds arguments of its own */
};

struct wrapper {
    const char *names;
    void (*judge)(struct setting setting, const struct wrapper *wrapper, struct words words);
    unsigned traits;
    const char *valued; /* as option_read takes it */
    size_t operands;    /* how many come before the command */
    /* The options that give a shell line, a working folder and a file to write. */
    const char *script, *moves, *output;
};

static const struct clash_word any_words = {.text = (char *)"*", .several = true, .splits = true};

static bool is_word(const struct clash_word *word, const char *names)
{
    return word->known && name_is_among(word->text, names);
}

static void judge_joined(struct setting setting, struct words words, bool same_shell)
{
    struct clash_word script = {.known = true};
    struct buffer text = {0};

    for (size_t i = 0; i < words.count; i++) {
        buffer_printf(&text, "%s ", words.items[i].text);
        script.known &= words.items[i].known;
    }
    must_be_whole(&text);
    script.text = (char *)buffer_text(&text);
    judge_script(setting, &script, same_shell);
    buffer_free(&text);
}

/* Judges a command in which each word that holds `placeholder` is unknown; without one, unknown words follow. */
static void judge_template(struct setting setting, struct words words, const char *placeholder)
{
    struct shell_words filled = {0};

    for (size_t i = 0; i < words.count; i++)
        shell_words_add(&filled, placeholder && strstr(words.items[i].text, placeholder) ? any_words : words.items[i]);
    if (!placeholder && words.count > 0)
        shell_words_add(&filled, any_words);
    judge_command(setting, (struct words){filled.items, filled.count});
    free(filled.items);
}

/* What a wrapper's options say. */
struct prefix {
    struct clash_word script;
    const char *placeholder;
    bool moves, only_looks;
};

/* Returns the words of the command. */
static struct words read_prefix(struct setting setting, const struct wrapper *wrapper, struct words rest,
                                struct prefix *prefix)
{
    for (size_t operands = wrapper->operands; rest.count > 0;) {
        struct option option = option_read(rest, wrapper->valued);

        if (option_has(&option, wrapper->script))
            prefix->script = option.value;
        if (option_has(&option, wrapper->output) && option.value.text)
            judge_word(setting.judge, setting.folders, &option.value, (struct access){.operation = CLASH_WRITE});
        prefix->moves |= option_has(&option, wrapper->moves);
        prefix->only_looks |= (wrapper->traits & SAME_SHELL) && option_has(&option, "vV");
        if ((wrapper->traits & APPENDS) && option_has(&option, "Ii replace"))
            prefix->placeholder = option.value.text ? option.value.text : "{}";
        if (option.length == 0 && (wrapper->traits & ASSIGNS) &&
            (strchr(rest.items->text, '=') || is_word(rest.items, "-")))
            judge_assignment(setting, rest.items);
        else if (option.length == 0 && (operands-- == 0 || rest.items->several))
            break;
        rest = words_after(rest, option.length ? option.length : 1);
    }
    return rest;
}

static void judge_prefix(struct setting setting, const struct wrapper *wrapper, struct words words)
{
    struct prefix prefix = {0};
    struct words command = read_prefix(setting, wrapper, words_after(words, 1), &prefix);
    struct folders unknown = {0};
    bool runs = prefix.script.text || (command.count > 0 && !prefix.only_looks);

    judge_program(setting, words, runs && (wrapper->traits & TRANSPARENT));
    if (!prefix.only_looks)
        judge_embedded(setting, words);
    setting.uncertain |= !(wrapper->traits & SAME_SHELL);
    setting.folders = prefix.moves ? &unknown : setting.folders;
    if (prefix.script.text) {
        struct shell_words parts = {0};

        shell_words_add(&parts, prefix.script);
        for (size_t i = 0; (wrapper->traits & ASSIGNS) && i < command.count; i++)
            shell_words_add(&parts, command.items[i]);
        judge_joined(setting, (struct words){parts.items, parts.count}, false);
        free(parts.items);
    } else if (runs && (wrapper->traits & JOINS)) {
        judge_joined(setting, command, wrapper->traits & SAME_SHELL);
    } else if (runs && (wrapper->traits & APPENDS)) {
        judge_template(setting, command, prefix.placeholder);
    } else if (runs) {
        judge_command(setting, command);
    }
    string_list_free(&unknown.paths);
}

static void judge_input(struct setting setting, struct words words, bool same_shell)
{
    for (size_t i = 0; i < setting.input->count; i++)
        judge_script(setting, &setting.input->items[i], same_shell);
    if (setting.input->count == 0)
        judge_hidden(setting, words.items->text);
}

/* A script in a file is out of sight anyway, so "$VENV/bin/activate" is no worse than its plain spelling. */
static bool may_be_stream(const struct clash_word *script)
{
    const char *name = path_last_name(script->text);

    return strncmp(script->text, "/dev/", strlen("/dev/")) == 0 ||
           (script->text[0] == '*' && (strpbrk(name, "*?[") || name_is_among(name, "stdin 0")));
}

static void judge_shell(struct setting setting, const struct wrapper *wrapper, struct words words)
{
    struct words rest = words_after(words, 1);
    bool inline_script = false, from_input = false, only_looks = false, reads_more = false;

    while (rest.count > 0) {
        struct option option = option_read(rest, wrapper->valued);

        if (rest.items->text[0] == '+' || is_word(rest.items, "-"))
            option.length = strpbrk(rest.items->text, "oO") ? 2 : 1;
        if (option.length == 0)
            break;
        inline_script |= reader_contains(option.letters, 'c');
        from_input |= reader_contains(option.letters, 's');
        only_looks |= is_word(rest.items, "--version --help");
        reads_more |= option_has(&option, "C rcfile init-file init-command");
        rest = words_after(rest, option.length);
    }
    inline_script &= rest.count > 0;
    from_input = !only_looks && (from_input || rest.count == 0 || is_word(rest.items, "/dev/stdin /dev/fd/0"));
    judge_program(setting, words, inline_script && !reads_more);
    if (inline_script)
        judge_script(setting, rest.items, wrapper->traits & SAME_SHELL);
    else if (from_input)
        judge_input(setting, words, wrapper->traits & SAME_SHELL);
    else if (rest.count > 0 && may_be_stream(rest.items))
        judge_hidden(setting, words.items->text);
    else if (rest.count > 0)
        judge_word(setting.judge, setting.folders, rest.items, (struct access){CLASH_READ, WEIGHT_OPERAND, false});
    judge_mentions(setting, words_after(rest, 1), MENTION_WRITES);
}

/* `trap` and `alias` keep a line for later. */
static void judge_deferred(struct setting setting, UNUSED const struct wrapper *wrapper, struct words words)
{
    bool is_alias = is_word(words.items, "alias");
    struct words rest = words_after(words, words.count > 1 && is_word(&words.items[1], "--") ? 2 : 1);

    judge_program(setting, words, false);
    for (size_t i = 0; i < (is_alias ? rest.count : rest.count > 1); i++) {
        const char *text = is_alias ? strchr(rest.items[i].text, '=') : rest.items[i].text;
        struct clash_word script = rest.items[i];

        if (!text || text[0] == '-')
            continue;
        script.text = must_format(is_alias ? "%s \"$@\"" : "%s", text + is_alias);
        judge_script(setting, &script, false);
        free(script.text);
    }
}

static void judge_find(struct setting setting, UNUSED const struct wrapper *wrapper, struct words words)
{
    struct words roots = {words.items + 1, 0};

    judge_program(setting, words, false);
    while (roots.count + 1 < words.count && !strchr("-(!", roots.items[roots.count].text[0]))
        roots.count++;
    roots = roots.count ? roots : (struct words){&this_folder, 1};
    for (size_t i = 1; i < words.count; i++) {
        struct words command = {words.items + i + 1, 0};

        for (size_t j = 0; is_word(&words.items[i], "-delete") && j < roots.count && judge_spend(setting.judge, 1); j++)
            judge_word(setting.judge, setting.folders, &roots.items[j],
                       (struct access){CLASH_DELETE, WEIGHT_POSSIBLE, true});
        if (is_word(&words.items[i - 1], "-fprint -fprint0 -fprintf -fls"))
            judge_word(setting.judge, setting.folders, &words.items[i], (struct access){.operation = CLASH_WRITE});
        if (!is_word(&words.items[i], "-exec -execdir -ok -okdir"))
            continue;
        while (++i < words.count && !is_word(&words.items[i], "; +"))
            command.count++;
        judge_template(setting, command, "{}");
    }
}

/* Where git's own options end. An unknown folder after -C is surely not the subcommand, so it is put as a path. */
static size_t find_git_verb(struct shell_words *words)
{
    size_t at = 1;

    while (at < words->count) {
        struct option option =
            option_read((struct words){words->items + at, words->count - at}, "Cc git-dir work-tree");

        if (option.length == 0)
            break;
        if (option.length == 2 && is_word(&words->items[at], "-C") && !option.value.known && !option.value.several)
            words->items[at + 1].text = (char *)"*[./]*";
        at += option.length;
    }
    return at;
}

/* It deletes whatever git does not track, as secrets often are not. */
static void judge_git_clean(struct setting setting, struct words arguments)
{
    const struct access deletion = {CLASH_DELETE, WEIGHT_POSSIBLE, true};
    bool names_paths = false;

    while (arguments.count > 0) {
        struct option option = option_read(arguments, "e exclude");

        if (option_has(&option, "n dry-run"))
            return;
        if (option.length == 0)
            judge_word(setting.judge, setting.folders, arguments.items, deletion);
        names_paths |= option.length == 0;
        arguments = words_after(arguments, option.length ? option.length : 1);
    }
    if (!names_paths)
        judge_word(setting.judge, setting.folders, &this_folder, deletion);
}

static void judge_git(struct setting setting, UNUSED const struct wrapper *wrapper, struct words words)
{
    struct shell_words read = {0};

    for (size_t i = 0; i < words.count; i++)
        shell_words_add(&read, words.items[i]);
    struct words rest = words_after(words, find_git_verb(&read));
    const struct clash_word *verb = rest.count > 0 ? rest.items : &any_words;

    judge_program(setting, (struct words){read.items, read.count}, false);
    judge_mentions(setting, words_after(words, 1),
                   is_word(verb, "add blame commit diff grep log ls-files show status") ? MENTION_READS
                   : is_word(verb, "clean mv restore rm")                               ? MENTION_PATHS
                                                                                        : MENTION_WRITES);
    if (is_word(verb, "clean"))
        judge_git_clean(setting, words_after(rest, 1));
    if (is_word(verb, "bisect rebase submodule")) {
        judge_embedded(setting, words);
        judge_quoted(setting, words);
    }
    for (size_t i = 1; i < words.count; i++)
        if (strncasecmp(words.items[i].text, "alias.", strlen("alias.")) == 0)
            judge_hidden(setting, words.items->text);
    free(read.items);
}

static void judge_apply_patch(struct setting setting, UNUSED const struct wrapper *wrapper, struct words words)
{
    const struct clash_word *patch = words.count > 1 ? &words.items[1] : setting.input->items;

    judge_program(setting, words, true);
    if (patch && patch->known)
        judge_patch(setting.judge, setting.folders, patch->text);
    else
        judge_word(setting.judge, setting.folders, &any_words, (struct access){.operation = CLASH_WRITE});
}

static const struct wrapper wrappers[] = {
    {"env", judge_prefix, TRANSPARENT | ASSIGNS, "uCSa unset chdir split-string argv0", .script = "S split-string",
     .moves = "C chdir"},
    {"command builtin exec", judge_prefix, TRANSPARENT | SAME_SHELL, .valued = "a"},
    {"eval", judge_prefix, TRANSPARENT | SAME_SHELL | JOINS, .valued = ""},
    {"time", judge_prefix, TRANSPARENT, "fo format output", .output = "o output"},
    {"nice", judge_prefix, TRANSPARENT, .valued = "n adjustment"},
    {"ionice", judge_prefix, TRANSPARENT, .valued = "cn class classdata"},
    {"nohup setsid", judge_prefix, TRANSPARENT, .valued = ""},
    {"stdbuf", judge_prefix, TRANSPARENT, .valued = "ioe input output error"},
    {"timeout", judge_prefix, TRANSPARENT, "sk signal kill-after", .operands = 1},
    {"sudo doas", judge_prefix, ASSIGNS, "ughpCDRTU user group host prompt chdir chroot", .moves = "D chdir"},
    {"su runuser script", judge_prefix, 0, "cgGsu command group shell user", 1, .script = "c command"},
    {"flock", judge_prefix, 0, "cwE command timeout", 1, .script = "c command"},
    {"chroot taskset chrt", judge_prefix, 0, "", .operands = 1},
    {"busybox unshare caffeinate", judge_prefix, .valued = ""},
    {"strace ltrace", judge_prefix, 0, "eopsuEP", .output = "o"},
    {"watch", judge_prefix, JOINS, .valued = "n interval"},
    {"xargs", judge_prefix, APPENDS, .valued = "adEILnPs arg-file delimiter max-args max-procs"},
    {"sh bash dash zsh ksh ash fish", judge_shell, .valued = "oO rcfile init-file"},
    {"source .", judge_shell, SAME_SHELL, .valued = ""},
    {"trap alias", .judge = judge_deferred},
    {"find", .judge = judge_find},
    {"git", .judge = judge_git},
    {"apply_patch applypatch", .judge = judge_apply_patch},
};

bool judge_wrapper(struct setting setting, struct words words)
{
    for (size_t i = 0; i < COUNT_OF(wrappers); i++) {
        if (name_is_among(program_name(words), wrappers[i].names)) {
            wrappers[i].judge(setting, &wrappers[i], words);
            return true;
        }
    }
    return false;
}
