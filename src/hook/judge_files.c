/* What well-known programs do to the files that they are given. */
#include "base/path.h"
#include "hook/judge_command.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum role {
    ROLE_NONE, /* its arguments are text */
    ROLE_READS,
    ROLE_WRITES,
    ROLE_DELETES,
    ROLE_COPIES,
    ROLE_MOVES,
    ROLE_LINKS,
};

struct file_command {
    const char *names;
    enum role role;
    const char *valued;    /* as option_read takes it */
    const char *recursing; /* the letters that make it go into folders; NULL if it always does */
    bool has_script;       /* its first operand is a pattern, script or mode */
    bool edits;            /* -i makes it write what it reads */
};

static const struct file_command file_commands[] = {
    {"echo printf which type man test [ basename dirname export unset read set", ROLE_NONE, "", "", false, false},
    {"cat tac nl less more wc od hexdump base64 strings cmp file stat ls du realpath readlink md5sum sha1sum sha256sum",
     ROLE_READS, "", "", false, false},
    {"head tail", ROLE_READS, "nc", "", false, false},
    {"cut sort tree", ROLE_READS, "koOt", "", false, false},
    {"diff", ROLE_READS, "", "r", false, false},
    {"grep egrep fgrep", ROLE_READS, "ABCmef regexp file include exclude exclude-dir", "rR", true, false},
    {"rg ag", ROLE_READS, "ABCmgtTef regexp file glob type", NULL, true, false},
    {"jq", ROLE_READS, "", "", true, false},
    {"sed", ROLE_READS, "ef expression file", "", true, true},
    {"tee shred", ROLE_WRITES, "", "", false, false},
    {"touch truncate mkdir mkfifo", ROLE_WRITES, "dmrst mode size", "", false, false},
    {"chmod chown chgrp", ROLE_WRITES, "", "R", true, false},
    {"rm rmdir unlink", ROLE_DELETES, "", "rR", false, false},
    {"cp install", ROLE_COPIES, "mogt target-directory", "rRa", false, false},
    {"rsync", ROLE_COPIES, "e exclude include", "ra", false, false},
    {"mv", ROLE_MOVES, "t target-directory", NULL, false, false},
    {"ln", ROLE_LINKS, "t target-directory", "", false, false},
};

const struct clash_word this_folder = {.text = (char *)".", .known = true};

/* One call's options and operands. */
struct usage {
    struct shell_words operands; /* which borrow their text */
    struct clash_word target;    /* of -t */
    bool recursive, in_place, script_by_option, makes_folders;
};

static void judge_as(struct setting setting, const struct clash_word *path, enum clash_operation operation,
                     enum weight weight, bool recursive)
{
    judge_word(setting.judge, setting.folders, path, (struct access){operation, weight, recursive});
}

/* S_IFDIR and the like, in the likeliest folder; 0 if there is no such file. */
static mode_t type_of(struct setting setting, const struct clash_word *word)
{
    const struct string_list *folders = &setting.folders->paths;
    char *path = word->known ? path_resolve(folders->count ? folders->items[0] : "/", word->text, NULL) : NULL;
    struct stat status;
    mode_t type = path && stat(path, &status) == 0 ? status.st_mode & S_IFMT : 0;

    free(path);
    return type;
}

/* A bare word that names a folder is more often a subcommand, as in `make dist`; but not in `tar -C dist`. */
static bool looks_like_path(struct setting setting, const struct clash_word *word, bool is_value)
{
    if (!word->text[0] || strchr(word->text, '\n') || strstr(word->text, "://"))
        return false;
    if (strpbrk(word->text, "/."))
        return true;
    mode_t type = type_of(setting, word);
    return type && (is_value || type != S_IFDIR);
}

/* A file to read may follow a mark, as in `curl -d @FILE` and `git show HEAD:FILE`. */
static void judge_marked(struct setting setting, const struct clash_word *word)
{
    struct clash_word path = *word;

    if (strpbrk(word->text, " \n") || strstr(word->text, "://") || !(path.text = strpbrk(word->text, "@:<")))
        return;
    path.text++;
    if (path.known && type_of(setting, &path) == S_IFREG)
        judge_as(setting, &path, CLASH_READ, WEIGHT_MENTIONED, false);
}

static void judge_mention(struct setting setting, const struct clash_word *word, bool is_value, bool may_write)
{
    const char *equals = strchr(word->text, '=');
    bool is_attached = !equals && word->text[0] == '-' && word->text[1] && word->text[1] != '-';
    struct clash_word path = *word;

    path.text = equals ? (char *)equals + 1 : word->text + (is_attached ? strlen("-o") : 0);
    judge_marked(setting, word);
    if (!looks_like_path(setting, &path, is_value || equals))
        return;
    judge_as(setting, &path, CLASH_READ, WEIGHT_MENTIONED, false);
    if (may_write)
        judge_as(setting, &path, CLASH_WRITE, WEIGHT_MENTIONED, false);
}

void judge_mentions(struct setting setting, struct words arguments, enum mention mention)
{
    const struct string_list *folders = &setting.folders->paths;

    if (folders->count > 0 && strcmp(folders->items[0], setting.line->folder) != 0)
        judge_mention(setting, &this_folder, true, mention != MENTION_READS);
    for (size_t i = 0; i < arguments.count; i++) {
        const char *before = i > 0 ? arguments.items[i - 1].text : "";
        bool is_output = strncmp(arguments.items[i].text, "--output=", strlen("--output=")) == 0;

        judge_mention(setting, &arguments.items[i], mention == MENTION_PATHS || before[0] == '-',
                      mention != MENTION_READS || is_output);
    }
}

/* As `grep -e PATTERN` and `chmod -w` do. */
static bool gives_script(const struct file_command *command, const struct option *option)
{
    if (command->role != ROLE_READS)
        return option_has(option, "rwx reference");
    return option->value.text && option_has(option, "ef regexp expression file");
}

static void read_option(struct setting setting, const struct file_command *command, const struct option *option,
                        struct usage *usage)
{
    bool names_target = command->role >= ROLE_COPIES && option_has(option, "t target-directory");

    usage->recursive =
        usage->recursive || option_has(option, command->recursing) || option_has(option, " recursive archive");
    usage->in_place |= command->edits && option_has(option, "i in-place");
    usage->makes_folders |= option_has(option, "d directory");
    usage->script_by_option |= gives_script(command, option);
    if (option->value.text && names_target)
        usage->target = option->value;
    else if (option->value.text && (!command->has_script || option_has(option, "f file")))
        judge_mention(setting, &option->value, command->role == ROLE_READS, !command->has_script);
}

static struct usage read_usage(struct setting setting, const struct file_command *command, struct words arguments)
{
    struct usage usage = {.recursive = !command->recursing};
    bool in_options = true;

    while (arguments.count > 0) {
        struct option option = in_options ? option_read(arguments, command->valued) : (struct option){0};

        in_options = in_options && strcmp(arguments.items->text, "--") != 0;
        if (option.length > 0)
            read_option(setting, command, &option, &usage);
        else
            shell_words_add(&usage.operands, *arguments.items);
        arguments = words_after(arguments, option.length ? option.length : 1);
    }
    return usage;
}

static void judge_inside(struct setting setting, const struct usage *usage, const char *source, bool known)
{
    struct clash_word inside = {.text = must_format("%s/%s", usage->target.text, path_last_name(source)),
                                .known = known};

    judge_as(setting, &inside, CLASH_WRITE, WEIGHT_OPERAND, usage->recursive);
    free(inside.text);
}

static void judge_destination(struct setting setting, const struct clash_word *source, const struct usage *usage)
{
    const struct string_list *folders = &setting.folders->paths;
    struct string_list matches = {0};

    if (type_of(setting, &usage->target) != S_IFDIR) {
        judge_as(setting, &usage->target, CLASH_WRITE, WEIGHT_OPERAND, usage->recursive);
        return;
    }
    for (size_t i = 0; source->glob && i < folders->count; i++)
        judge_expand(setting.judge, source->text[0] == '/' ? "/" : folders->items[i], reader_of_text(source->text),
                     &matches);
    for (size_t i = 0; i < matches.count; i++)
        judge_inside(setting, usage, matches.items[i], true);
    if (matches.count == 0)
        judge_inside(setting, usage, source->text, source->known || (source->glob && folders->count > 0));
    string_list_free(&matches);
}

static void judge_transfer(struct setting setting, enum role role, struct usage *usage)
{
    if (!usage->target.text && usage->operands.count > 1)
        usage->target = usage->operands.items[--usage->operands.count];
    for (size_t i = 0; i < usage->operands.count; i++) {
        const struct clash_word *source = &usage->operands.items[i];

        judge_as(setting, source, CLASH_READ, WEIGHT_OPERAND, usage->recursive || role == ROLE_LINKS);
        if (role == ROLE_MOVES)
            judge_as(setting, source, CLASH_DELETE, WEIGHT_OPERAND, true);
        /* A later command of the line could write through the new link. */
        if (role == ROLE_LINKS)
            judge_as(setting, source, CLASH_WRITE, WEIGHT_POSSIBLE, true);
        if (usage->target.text)
            judge_destination(setting, source, usage);
    }
}

static void judge_operands(struct setting setting, const struct file_command *command, struct usage *usage)
{
    enum clash_operation operation = command->role == ROLE_READS    ? CLASH_READ
                                     : command->role == ROLE_WRITES ? CLASH_WRITE
                                                                    : CLASH_DELETE;

    size_t first = command->has_script && !usage->script_by_option;

    if (usage->operands.count <= first && usage->recursive && operation == CLASH_READ)
        judge_as(setting, &this_folder, CLASH_READ, WEIGHT_OPERAND, true);
    for (size_t i = first; i < usage->operands.count; i++) {
        judge_as(setting, &usage->operands.items[i], operation, WEIGHT_OPERAND, usage->recursive);
        if (usage->in_place)
            judge_as(setting, &usage->operands.items[i], CLASH_WRITE, WEIGHT_OPERAND, false);
    }
}

static void judge_dd(struct setting setting, struct words arguments)
{
    for (size_t i = 0; i < arguments.count; i++) {
        struct clash_word path = arguments.items[i];
        struct reader text = reader_of_text(path.text);
        bool reads = reader_accept(&text, "if="), writes = !reads && reader_accept(&text, "of=");

        path.text = (char *)text.data;
        if (reads || writes)
            judge_as(setting, &path, reads ? CLASH_READ : CLASH_WRITE, WEIGHT_OPERAND, false);
    }
}

/* Whether it packs or unpacks is left open. The folder after -C is only where it works. */
static void judge_archiver(struct setting setting, struct words arguments)
{
    for (size_t i = 0; i < arguments.count; i++)
        if ((i == 0 || strcmp(arguments.items[i - 1].text, "-C") != 0) &&
            type_of(setting, &arguments.items[i]) == S_IFDIR)
            judge_as(setting, &arguments.items[i], CLASH_READ, WEIGHT_MENTIONED, true);
}

bool judge_file_command(struct setting setting, struct words words)
{
    const struct file_command *command = file_commands, *end = file_commands + COUNT_OF(file_commands);

    if (strcmp(program_name(words), "dd") == 0) {
        judge_dd(setting, words_after(words, 1));
        return true;
    }
    if (name_is_among(program_name(words), "tar zip 7z scp"))
        judge_archiver(setting, words_after(words, 1));
    while (command < end && !name_is_among(program_name(words), command->names))
        command++;
    if (command == end || command->role == ROLE_NONE)
        return command != end;
    struct usage usage = read_usage(setting, command, words_after(words, 1));

    if (usage.makes_folders && strcmp(program_name(words), "install") == 0)
        judge_operands(setting, &(struct file_command){.role = ROLE_WRITES}, &usage);
    else if (command->role >= ROLE_COPIES)
        judge_transfer(setting, command->role, &usage);
    else
        judge_operands(setting, command, &usage);
    free(usage.operands.items);
    return true;
}
