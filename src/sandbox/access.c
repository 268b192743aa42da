/* Collects places, and judges each by the defaults and the rules. */
#include "sandbox/access.h"

#include "base/path.h"
#include "base/tree.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LINK_DEPTH_MAX 8

static char *resolved(const char *path)
{
    char here[PATH_MAX] = "/";

    return path[0] == '/' || getcwd(here, sizeof here) ? path_resolve(here, path, NULL) : NULL;
}

static void add_once(struct string_list *list, const char *text)
{
    if (!string_list_has(list, text))
        string_list_add(list, text);
}

/* Replacing a link on the way to a file is as good as replacing the file. */
static void note_links(struct access_plan *plan, const char *path, int depth) /* NOLINT(misc-no-recursion): bounded */
{
    struct reader rest = reader_of_text(path), name;
    char *folder = resolved(path[0] == '/' ? "/" : ".");

    while (folder && depth < LINK_DEPTH_MAX && reader_field(&rest, '/', &name)) {
        char *step = must_format("%s/%.*s", folder[1] ? folder : "", READER_PRINTF(name));
        char target[PATH_MAX] = "";

        if (readlink(step, target, sizeof target - 1) > 0) {
            char *next = must_format("%s/%s", target[0] == '/' ? "" : folder, target);

            add_once(&plan->links, step);
            note_links(plan, next, depth + 1);
            free(next);
        }
        free(folder);
        folder = resolved(step);
        free(step);
    }
    free(folder);
}

static void append(struct access_plan *plan, char *path, struct place place)
{
    place.path = path;
    plan->places = must_grow(plan->places, plan->count, sizeof place);
    plan->places[plan->count++] = place;
}

void access_add(struct access_plan *plan, const char *path, struct place place)
{
    char *real = resolved(path);

    if (place.withheld && (!real || strcmp(real, path) != 0))
        note_links(plan, path, 0);
    if (real)
        append(plan, real, place);
}

void access_add_below(struct access_plan *plan, const char *folder, const char *name, struct place place)
{
    char *path = must_format("%s/%s", name[0] == '/' || !folder[1] ? "" : folder, name + (name[0] == '/'));

    access_add(plan, path, place);
    free(path);
}

void access_add_link_targets(struct access_plan *plan, const char *folder, const char *name)
{
    char *path = must_format("%s/%s", folder, name);
    struct string_list names = {0};

    tree_list(path, "", &names);
    for (size_t i = 0; i < names.count; i++)
        if (tree_kind(path, names.items[i]) == TREE_OTHER)
            access_add_below(plan, path, names.items[i],
                             (struct place){.withheld = CLASH_CHANGE, .absence = ABSENT_HOLD});
    string_list_free(&names);
    free(path);
}

static bool rule_error(struct error *error, const struct clash_rule *rule)
{
    return error_prefix(error, "%s:%u: ", rule->origin.file, rule->origin.line);
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser bounds the nesting */
static bool add_pattern(struct access_plan *plan, const struct clash_rule *rule, const struct clash_pattern *pattern,
                        struct error *error)
{
    if (pattern->kind == CLASH_REGEX) {
        error_set(error, "the kernel cannot match paths by a regular expression, so `run` cannot enforce %s",
                  rule->origin.text);
        error_fix(error, "name the files and folders, as in (or \"./.env\" (subpath \"./secrets\"))");
        return rule_error(error, rule);
    }
    if (pattern->kind == CLASH_TEXT || pattern->kind == CLASH_SUBPATH) {
        char *real = resolved(pattern->text);

        if (rule->effect != EFFECT_ALLOW && pattern->written)
            note_links(plan, pattern->written, 0);
        /* A path that still holds a link matches nothing. */
        if (real && strcmp(real, pattern->text) == 0)
            append(plan, real,
                   (struct place){.shown = rule->effect == EFFECT_ALLOW, .absence = ABSENT_HOLD, .rule = rule});
        else
            free(real);
    }
    for (size_t i = 0; i < pattern->count; i++)
        if (!add_pattern(plan, rule, &pattern->children[i], error))
            return false;
    return true;
}

static bool add_rules(struct access_plan *plan, const struct clash *rules, struct error *error)
{
    size_t before = plan->count;

    for (size_t i = 0; i < clash_rule_count(rules); i++) {
        const struct clash_rule *rule = clash_rule_at(rules, i);

        if (rule->domain == CLASH_FS && !add_pattern(plan, rule, &rule->subject, error))
            return false;
        if (plan->count - before > ACCESS_RULE_PATHS_MAX) {
            error_set(error, "the fs rules name more than %d paths, which is the limit for `run`",
                      ACCESS_RULE_PATHS_MAX);
            error_fix(error, "name folders in place of their files");
            return rule_error(error, rule);
        }
    }
    return true;
}

/* A slash sorts first, so that what is below a folder follows it at once. */
static int by_path(const void *a, const void *b)
{
    const char *left = ((const struct place *)a)->path, *right = ((const struct place *)b)->path;

    for (; *left && *left == *right; left++)
        right++;
    return (*left == '/' ? 1 : 2 * (uint8_t)*left) - (*right == '/' ? 1 : 2 * (uint8_t)*right);
}

static void merge(struct place *kept, struct place *other)
{
    kept->kind = kept->kind > other->kind ? kept->kind : other->kind;
    kept->usual |= other->usual;
    kept->basic |= other->basic;
    kept->withheld |= other->withheld;
    kept->shown |= other->shown;
    kept->connects |= other->connects;
    kept->absence = kept->absence > other->absence ? kept->absence : other->absence;
    kept->seed = kept->seed ? kept->seed : other->seed;
    kept->rule = kept->rule ? kept->rule : other->rule;
    free(other->path);
}

/* Sorts the places, merges those of one path, drops those that a fresh folder covers, and finds their parents. */
static void arrange(struct access_plan *plan)
{
    size_t merged = 1, count = 1;

    qsort(plan->places, plan->count, sizeof *plan->places, by_path);
    for (size_t i = 1; i < plan->count; i++)
        if (strcmp(plan->places[i].path, plan->places[merged - 1].path) == 0)
            merge(&plan->places[merged - 1], &plan->places[i]);
        else
            plan->places[merged++] = plan->places[i];

    for (size_t i = 1; i < merged; i++) {
        struct place place = plan->places[i];

        for (place.parent = count - 1; !path_is_within(place.path, plan->places[place.parent].path);)
            place.parent = plan->places[place.parent].parent;
        const struct place *parent = &plan->places[place.parent];
        if (place_is_fresh(parent) && parent->kind != PLACE_PROCESSES && place.kind == PLACE_HOST && !place.shown)
            free(place.path);
        else
            plan->places[count++] = place;
    }
    plan->count = count;
}

/* Nobody can be asked, so `ask` refuses. */
static unsigned judge(const struct clash *rules, const struct place *place, const char *path)
{
    struct clash_verdict fallback = clash_default(rules);
    bool closed = fallback.decided && fallback.effect == EFFECT_DENY;
    unsigned access = place->kind == PLACE_SCRATCH ? ACCESS_ALL : place->basic | (closed ? 0 : place->usual);

    for (unsigned operation = CLASH_READ; operation <= CLASH_DELETE; operation *= 2) {
        struct clash_verdict verdict = clash_judge_path(rules, path, (enum clash_operation)operation);

        if (verdict.rule)
            access = verdict.effect == EFFECT_ALLOW ? access | operation : access & ~operation;
    }
    return access;
}

/* The kernel gives a folder the same access as what is in it. */
static bool narrow(struct place *place, const struct clash *rules, struct string_list *notices, struct error *error)
{
    unsigned own = judge(rules, place, place->path), inner = own;

    if (place->type == S_IFDIR || !place->type) {
        char *unnamed_child = must_format("%s/\x01", place->path[1] ? place->path : "");

        inner = judge(rules, place, unnamed_child);
        free(unnamed_child);
    }
    place->access &= own & inner;
    if (!(own & ~inner) || !place->rule)
        return true;
    if (place->type) {
        error_set(error, "the kernel cannot allow the folder %s without what is in it", place->path);
        error_fix(error, "write: (subpath \"%s\")", place->path);
        return rule_error(error, place->rule);
    }
    if (own & ~inner & CLASH_CHANGE) {
        error_set(error, "%s does not exist, so the command cannot write it; create it first", place->path);
        rule_error(error, place->rule);
        add_once(notices, error->message);
    }
    return true;
}

bool access_settle(struct access_plan *plan, struct clash *const *rules, size_t count, struct string_list *notices,
                   struct error *error)
{
    static const unsigned fixed[] = {
        [PLACE_DEVICE] = CLASH_READ | CLASH_WRITE,
        [PLACE_DEVICES] = CLASH_READ,
        [PLACE_TERMINALS] = CLASH_READ | CLASH_WRITE,
        [PLACE_PROCESSES] = CLASH_READ,
    };

    access_add(plan, "/", (struct place){.usual = CLASH_READ});
    for (size_t i = 0; i < count; i++)
        if (!add_rules(plan, rules[i], error))
            return false;
    arrange(plan);
    for (struct place *place = plan->places; place < plan->places + plan->count; place++) {
        const struct place *parent = &plan->places[place->parent];
        struct stat status;

        place->type = lstat(place->path, &status) == 0 ? status.st_mode & S_IFMT : 0;
        place->usual |= parent->usual;
        place->basic |= parent->basic;
        place->withheld = place->connects ? CLASH_CHANGE : place->withheld | parent->withheld;
        place->access = fixed[place->kind] ? fixed[place->kind] : ACCESS_ALL & ~place->withheld;
        for (size_t i = 0; i < count && !fixed[place->kind]; i++)
            if (!narrow(place, rules[i], notices, error))
                return false;
    }
    return true;
}

const struct place *access_place_of(const struct access_plan *plan, const char *path)
{
    size_t i = plan->count - 1;

    while (i > 0 && !path_is_within(path, plan->places[i].path))
        i--;
    return &plan->places[i];
}

bool access_check_policy_file(const struct access_plan *plan, const char *path, struct error *error)
{
    char *real = resolved(path), *folder = path_folder(real ? real : path);
    const struct place *holder = access_place_of(plan, folder);
    bool exposed = holder->kind == PLACE_HOST && holder->access & CLASH_CHANGE && access(folder, W_OK) == 0;

    if (exposed) {
        error_set(error, "the policy file %s lies in a folder that the command may write", real ? real : path);
        error_fix(error, "move it to ~/.config/snigate, or into the project, where a change needs your approval");
    }
    free(folder);
    free(real);
    return !exposed;
}

static void pin_way_to(const struct access_plan *plan, const char *path, bool itself, struct string_list *pins)
{
    char *step = must_format("%s", path);

    for (char *slash; (slash = strrchr(step, '/')) && slash[1]; itself = true) {
        char *pin = must_format("%s", step);

        slash[slash == step] = '\0';
        const struct place *holder = access_place_of(plan, step);
        if (itself && holder->kind == PLACE_HOST && holder->access & CLASH_DELETE)
            add_once(pins, pin);
        free(pin);
    }
    free(step);
}

void access_pins(const struct access_plan *plan, struct string_list *pins)
{
    for (const struct place *place = plan->places; place < plan->places + plan->count; place++)
        if (plan->places[place->parent].access & ~place->access && place_is_claimed(place))
            pin_way_to(plan, place->path, false, pins);
    for (size_t i = 0; i < plan->links.count; i++)
        pin_way_to(plan, plan->links.items[i], true, pins);
}

void access_free(struct access_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        free(plan->places[i].path);
    free(plan->places);
    string_list_free(&plan->links);
    *plan = (struct access_plan){0};
}
