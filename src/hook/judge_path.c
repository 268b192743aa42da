/* Reads and writes of files. */
#include "base/path.h"
#include "hook/guard.h"
#include "hook/spelling.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAY_REACH "it may reach a restricted path, and the call does not show whether it does"

static enum action action_of(struct access access)
{
    return access.operation == CLASH_READ ? ACTION_READ : ACTION_WRITE;
}

static bool exists(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0;
}

static void note_restriction(struct judge *judge, struct finding finding, enum weight weight)
{
    if (weight >= WEIGHT_POSSIBLE && finding.answer == ANSWER_DENY) {
        finding.answer = ANSWER_ASK;
        finding.reason = MAY_REACH;
    }
    judge_note(judge, finding);
}

static bool names_its_paths(const struct clash_rule *rule)
{
    return rule->subject.kind != CLASH_ANY && rule->subject.kind != CLASH_NOT;
}

static void judge_resolved(struct judge *judge, const char *path, struct access access)
{
    enum clash_operation operation = access.operation == CLASH_WRITE && !exists(path) ? CLASH_CREATE : access.operation;
    struct clash_verdict verdict = clash_judge_path(judge->clash, path, operation);
    bool restricts = verdict.rule && verdict.effect != EFFECT_ALLOW &&
                     (access.weight != WEIGHT_MENTIONED || names_its_paths(verdict.rule));

    if (access.weight == WEIGHT_FULL || restricts)
        note_restriction(judge, finding_of(verdict, action_of(access), path), access.weight);
    if (operation != CLASH_READ && guard_covers(judge, path))
        note_restriction(judge, (struct finding){ANSWER_DENY, ACTION_WRITE, path, GUARD_PATH_REASON, {0}},
                         access.weight);
}

static void list_folder(struct judge *judge, const char *folder, struct string_list *names)
{
    DIR *stream = opendir(folder);

    for (struct dirent *entry; stream && (entry = readdir(stream)) && judge_spend(judge, 1);)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            string_list_add(names, entry->d_name);
    if (stream)
        closedir(stream);
}

static void judge_contents(struct judge *judge, const char *folder, struct access access)
{
    enum answer strictest = access.weight >= WEIGHT_POSSIBLE ? ANSWER_ASK : ANSWER_DENY;
    struct string_list names = {0};
    struct stat status;

    if (lstat(folder, &status) == 0 && S_ISDIR(status.st_mode))
        list_folder(judge, folder, &names);
    for (size_t i = 0; i < names.count && judge->decision.answer < strictest; i++) {
        char *path = must_format("%s/%s", folder[1] ? folder : "", names.items[i]);

        judge_resolved(judge, path, access);
        judge_contents(judge, path, access);
        free(path);
    }
    string_list_free(&names);
}

/* Judges the paths below `folder` that a pattern names. Returns whether it may match others, which it does not name. */
static bool judge_named_below(struct judge *judge, const struct clash_pattern *pattern, const char *folder,
                              struct access access)
{
    bool matches_others = pattern->kind == CLASH_REGEX || pattern->kind == CLASH_NOT;

    if ((pattern->kind == CLASH_TEXT || pattern->kind == CLASH_SUBPATH) && path_is_within(pattern->text, folder) &&
        exists(pattern->text))
        judge_resolved(judge, pattern->text, access);
    for (size_t i = 0; pattern->kind == CLASH_OR && i < pattern->count; i++)
        matches_others |= judge_named_below(judge, &pattern->children[i], folder, access);
    return matches_others;
}

/* A deletion takes all that is below. A search or a copy may pass some of it over. */
static void judge_below(struct judge *judge, const char *folder, struct access access)
{
    bool needs_walk = false;

    access.weight =
        access.operation == CLASH_DELETE && access.weight < WEIGHT_POSSIBLE ? WEIGHT_OPERAND : WEIGHT_POSSIBLE;
    for (size_t i = 0; i < clash_rule_count(judge->clash); i++) {
        const struct clash_rule *rule = clash_rule_at(judge->clash, i);

        if (rule->effect != EFFECT_ALLOW && (rule->operations & access.operation))
            needs_walk |= judge_named_below(judge, &rule->subject, folder, access);
    }
    if (access.operation != CLASH_READ && guard_lies_below(judge, folder))
        note_restriction(judge, (struct finding){ANSWER_DENY, ACTION_WRITE, folder, GUARD_PATH_REASON, {0}},
                         access.weight);
    if (needs_walk)
        judge_contents(judge, folder, access);
}

static void judge_unknown(struct judge *judge, const char *hint, struct access access)
{
    const struct clash_rule *rule =
        judge_restriction(judge, access.operation == CLASH_WRITE ? CLASH_WRITE | CLASH_CREATE : access.operation);
    struct finding finding = {ANSWER_ASK, action_of(access), "(unknown path)", MAY_REACH, {0}};

    if (rule)
        finding.rule = rule->origin;
    if ((rule && access.weight != WEIGHT_MENTIONED) || (access.operation != CLASH_READ && guard_suspects(hint)))
        judge_note(judge, finding);
    if (access.weight == WEIGHT_FULL)
        judge_note(judge, finding_of(clash_default(judge->clash), finding.action, finding.subject));
}

static void judge_followed(struct judge *judge, const char *folder, const char *path, struct access access)
{
    char *entry = path_resolve_entry(folder, path);
    char *target =
        access.operation == CLASH_DELETE ? path_resolve_entry(folder, path) : path_resolve(folder, path, NULL);

    if (!entry || !target) {
        judge_unknown(judge, path, access);
    } else {
        judge_resolved(judge, target, access);
        if (access.recursive)
            judge_below(judge, target, access);
        access.weight = access.weight == WEIGHT_FULL ? WEIGHT_OPERAND : access.weight;
        if (strcmp(entry, target) != 0)
            judge_resolved(judge, entry, access);
    }
    free(target);
    free(entry);
}

static void judge_known(struct judge *judge, const char *folder, const char *path, struct access access)
{
    if (!judge_spend(judge, 1))
        return;
    judge_followed(judge, folder, path, access);

    /* The kernel takes `link/..` to the parent of the link's target, but some tools drop the pair first. */
    char *tidied = strstr(path, "..") ? path_resolve(folder, path, "/") : NULL;
    if (tidied)
        judge_followed(judge, "/", tidied, access);
    free(tidied);
}

void judge_expand(struct judge *judge, const char *folder, struct reader pattern, struct string_list *paths)
{
    struct string_list names = {0};
    struct reader first;

    while (reader_accept(&pattern, "/"))
        continue;
    if (!judge_spend(judge, 1) || !exists(folder))
        return;
    if (!reader_field(&pattern, '/', &first)) {
        string_list_add(paths, folder);
        return;
    }
    char *name = must_copy(first);
    if (strpbrk(name, "*?[\\"))
        list_folder(judge, folder, &names);
    else
        string_list_add(&names, name);
    for (size_t i = 0; i < names.count; i++) {
        char *path = must_format("%s/%s", folder, names.items[i]);

        if (fnmatch(name, names.items[i], FNM_PERIOD) == 0)
            judge_expand(judge, path, pattern, paths);
        free(path);
    }
    string_list_free(&names);
    free(name);
}

static void judge_matches(struct judge *judge, const char *folder, const struct clash_word *word, struct access access)
{
    struct string_list paths = {0};

    if (word->glob)
        judge_expand(judge, folder, reader_of_text(word->text), &paths);
    /* A pattern that matches nothing stands for itself. */
    if (paths.count == 0)
        judge_known(judge, folder, word->text, access);
    for (size_t i = 0; i < paths.count; i++)
        judge_known(judge, "/", paths.items[i], access);
    string_list_free(&paths);
}

static bool is_stream(const char *path)
{
    struct reader rest = reader_of_text(path);
    uint64_t descriptor;

    if (reader_accept(&rest, "/dev/fd/"))
        return reader_decimal(rest, INT32_MAX, &descriptor);
    return name_is_among(path, "/dev/null /dev/zero /dev/urandom /dev/stdin /dev/stdout /dev/stderr /dev/tty");
}

/* Bash opens a connection for /dev/tcp/HOST/PORT. */
static bool judge_connection(struct judge *judge, const char *path)
{
    struct reader rest = reader_of_text(path), host;
    struct target target;
    uint64_t port;

    if (!reader_accept(&rest, "/dev/tcp/") && !reader_accept(&rest, "/dev/udp/"))
        return false;
    if (reader_until(&rest, '/', &host) && reader_decimal(rest, UINT16_MAX, &port) &&
        target_parse_host(&target, host, (uint16_t)port))
        judge_target(judge, &target);
    else
        judge_note(judge,
                   (struct finding){ANSWER_ASK, ACTION_FETCH, "/dev/tcp", "the line does not show the host", {0}});
    return true;
}

void judge_word(struct judge *judge, const struct folders *folders, const struct clash_word *path, struct access access)
{
    bool absolute = path->text[0] == '/';

    if (is_stream(path->text) || (access.weight == WEIGHT_FULL && judge_connection(judge, path->text)))
        return;
    if ((!path->known && !path->glob) || (!absolute && folders->paths.count == 0)) {
        judge_unknown(judge, path->text, access);
        return;
    }
    for (size_t i = 0; i < (absolute ? 1 : folders->paths.count); i++) {
        judge_matches(judge, absolute ? "/" : folders->paths.items[i], path, access);
        access.weight = access.weight < WEIGHT_POSSIBLE ? WEIGHT_POSSIBLE : access.weight;
    }
}

void judge_path(struct judge *judge, const char *folder, const char *path, struct access access)
{
    char *expanded = path_expand_home(path);

    judge_known(judge, folder, expanded, access);
    free(expanded);
}

void judge_patch(struct judge *judge, const struct folders *folders, const char *patch)
{
    static const struct {
        const char *header;
        enum clash_operation operation;
    } headers[] = {{"*** Add File:", CLASH_WRITE},
                   {"*** Update File:", CLASH_WRITE},
                   {"*** Delete File:", CLASH_DELETE},
                   {"*** Move to:", CLASH_WRITE}};
    struct reader rest = reader_of_text(patch), line;
    struct clash_word path = {.text = must_format("%s", ""), .known = true};

    while (reader_field(&rest, '\n', &line)) {
        line = spelling_trimmed(line);
        for (size_t i = 0; i < COUNT_OF(headers); i++) {
            if (!reader_accept(&line, headers[i].header))
                continue;
            /* A move takes away the file of the header before it. */
            if (strstr(headers[i].header, "Move"))
                judge_word(judge, folders, &path, (struct access){.operation = CLASH_DELETE});
            free(path.text);
            path.text = must_copy(spelling_trimmed(line));
            judge_word(judge, folders, &path, (struct access){.operation = headers[i].operation});
        }
    }
    free(path.text);
}
