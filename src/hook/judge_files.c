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
    char in_place;         /* the letter that makes a reader write */
};

static const struct file_command file_commands[] = {
    {"echo printf which type man test [ basename dirname export unset read set", ROLE_NONE, "", "", false, 0},
    {"cat tac nl less more wc od xxd hexdump base64 strings cmp file stat ls du md5sum sha1sum sha256sum", ROLE_READS,
     "", "", false, 0},
    {"head tail", ROLE_READS, "nc", "", false, 0},
    {"cut sort", ROLE_READS, "koOt", "", false, 0},
    {"diff", ROLE_READS, "", "r", false, 0},
    {"grep egrep fgrep", ROLE_READS, "ABCm include exclude exclude-dir", "rR", true, 0},
    {"rg ag", ROLE_READS, "ABCmgtT glob type", NULL, true, 0},
    {"jq", ROLE_READS, "", "", true, 0},
    {"sed", ROLE_READS, "", "", true, 'i'},
    {"tee shred", ROLE_WRITES, "", "", false, 0},
    {"touch truncate mkdir mkfifo", ROLE_WRITES, "dmrst mode size", "", false, 0},
    {"chmod chown chgrp", ROLE_WRITES, "", "R", true, 0},
    {"rm rmdir unlink", ROLE_DELETES, "", "rR", false, 0},
    {"cp install", ROLE_COPIES, "mogt target-directory", "rRa", false, 0},
    {"rsync", ROLE_COPIES, "e exclude include", "ra", false, 0},
    {"mv", ROLE_MOVES, "t target-directory", NULL, false, 0},
    {"ln", ROLE_LINKS, "t target-directory", "", false, 0},
};

/* One call's options and operands. */
struct usage {
    struct shell_words operands; /* which borrow their text */
    struct clash_word target;    /* of -t */
    bool recursive, in_place;
};

static void judge_as(struct setting setting, const struct clash_word *path, enum clash_operation operation,
                     enum weight weight, bool recursive)
{
    judge_word(setting.judge, setting.folders, path, (struct access){operation, weight, recursive});
}

/* A bare word is more often a subcommand than a path: `make dist` does not mention the folder. */
static void judge_mention(struct setting setting, const struct clash_word *word)
{
    const char *equals = strchr(word->text, '=');
    struct clash_word path = *word;

    path.text = equals ? (char *)equals + 1 : word->text;
    if (!strpbrk(path.text, "/.") || strchr(path.text, '\n') || strstr(path.text, "://"))
        return;
    judge_as(setting, &path, CLASH_READ, WEIGHT_MENTIONED, false);
    judge_as(setting, &path, CLASH_WRITE, WEIGHT_MENTIONED, false);
}

void judge_mentions(struct setting setting, struct words arguments)
{
    for (size_t i = 0; i < arguments.count; i++)
        judge_mention(setting, &arguments.items[i]);
}

static void read_option(struct setting setting, const struct file_command *command, const struct option *option,
                        struct usage *usage)
{
    bool names_target = command->role >= ROLE_COPIES &&
                        (reader_equals(option->name, "target-directory") || reader_contains(option->letters, 't'));

    for (const char *letter = command->recursing; letter && *letter; letter++)
        usage->recursive |= reader_contains(option->letters, *letter);
    usage->recursive |= reader_equals(option->name, "recursive") || reader_equals(option->name, "archive");
    usage->in_place |= command->in_place &&
                       (reader_contains(option->letters, command->in_place) || reader_equals(option->name, "in-place"));
    if (option->value.text && names_target)
        usage->target = option->value;
    else if (option->value.text && !command->has_script)
        judge_mention(setting, &option->value);
}

static struct usage read_usage(struct setting setting, const struct file_command *command, struct words arguments)
{
    struct usage usage = {.recursive = !command->recursing};
    bool in_options = true, wants_script = command->has_script;

    while (arguments.count > 0) {
        struct option option = in_options ? option_read(arguments, command->valued) : (struct option){0};

        in_options = in_options && strcmp(arguments.items->text, "--") != 0;
        if (option.length > 0)
            read_option(setting, command, &option, &usage);
        else if (wants_script) /* or a file, if an option held the script */
            judge_as(setting, arguments.items, command->role == ROLE_READS ? CLASH_READ : CLASH_WRITE, WEIGHT_MENTIONED,
                     false);
        else
            shell_words_add(&usage.operands, *arguments.items);
        wants_script = wants_script && option.length > 0;
        arguments = words_after(arguments, option.length ? option.length : 1);
    }
    return usage;
}

static bool is_folder(struct setting setting, const struct clash_word *word)
{
    const struct string_list *folders = &setting.folders->paths;
    char *path = word->known ? path_resolve(folders->count ? folders->items[0] : "/", word->text, NULL) : NULL;
    struct stat status;
    bool found = path && stat(path, &status) == 0 && S_ISDIR(status.st_mode);

    free(path);
    return found;
}

static void judge_destination(struct setting setting, const struct clash_word *source, const struct usage *usage)
{
    struct clash_word inside = {.known = source->known, .glob = source->glob};

    if (!is_folder(setting, &usage->target)) {
        judge_as(setting, &usage->target, CLASH_WRITE, WEIGHT_OPERAND, usage->recursive);
        return;
    }
    inside.text = must_format("%s/%s", usage->target.text, path_last_name(source->text));
    judge_as(setting, &inside, CLASH_WRITE, WEIGHT_OPERAND, usage->recursive);
    free(inside.text);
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

    if (usage->operands.count == 0 && usage->recursive && operation == CLASH_READ)
        shell_words_add(&usage->operands, (struct clash_word){.text = (char *)".", .known = true});
    for (size_t i = 0; i < usage->operands.count; i++) {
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

bool judge_file_command(struct setting setting, struct words words)
{
    const struct file_command *command = file_commands, *end = file_commands + COUNT_OF(file_commands);

    if (strcmp(program_name(words), "dd") == 0) {
        judge_dd(setting, words_after(words, 1));
        return true;
    }
    while (command < end && !name_is_among(program_name(words), command->names))
        command++;
    if (command == end || command->role == ROLE_NONE)
        return command != end;
    struct usage usage = read_usage(setting, command, words_after(words, 1));

    if (command->role >= ROLE_COPIES)
        judge_transfer(setting, command->role, &usage);
    else
        judge_operands(setting, command, &usage);
    free(usage.operands.items);
    return true;
}
