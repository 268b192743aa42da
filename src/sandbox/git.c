/* git runs what its hooks and configuration name, outside any sandbox. The layout is in gitrepository-layout(5). */
#include "sandbox/access.h"

#include "base/path.h"
#include "base/tree.h"
#include "base/worktree.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define GIT_FILE_MAX MIB
#define NESTING_MAX 8
#define CONFIG_FILES_MAX 64

static const struct place kept = {.withheld = CLASH_CHANGE};
static const struct place held = {.withheld = CLASH_CHANGE, .absence = ABSENT_HOLD};
static const struct place seeded = {.withheld = CLASH_CHANGE, .absence = ABSENT_SEED, .seed = ""};

static struct buffer contents(const char *folder, const char *name)
{
    char *path = must_format("%s/%s", folder, name);
    struct buffer text = {0};
    struct error ignored;

    if (file_read(path, GIT_FILE_MAX, &text, &ignored) != FILE_OK)
        buffer_clear(&text);
    free(path);
    return text;
}

static void named_paths(const struct buffer *config, const char *section, const char *key, const char *base,
                        struct string_list *paths)
{
    struct string_list values = {0};

    git_config_values(buffer_reader(config), section, key, &values);
    for (size_t i = 0; i < values.count; i++) {
        char *value = path_expand_home(values.items[i]), *path = must_format("%s/%s", base, value);

        string_list_add(paths, value[0] == '/' ? value : path);
        free(path);
        free(value);
    }
    string_list_free(&values);
}

/* Any file that `config` includes may set core.hooksPath too. A relative one starts at the working tree. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded */
static void guard_config(struct access_plan *plan, const char *folder, const char *name, const char *work_tree,
                         int *files_left)
{
    char *path = must_format("%s/%s", folder, name), *base = path_folder(path);
    struct buffer config = (*files_left)-- > 0 ? contents(folder, name) : (struct buffer){0};
    struct string_list hooks = {0}, included = {0};

    named_paths(&config, "core", "hooksPath", work_tree, &hooks);
    named_paths(&config, "include", "path", base, &included);
    named_paths(&config, "includeIf", "path", base, &included);
    for (size_t i = 0; i < hooks.count; i++) {
        access_add(plan, hooks.items[i], held);
        access_add_link_targets(plan, hooks.items[i], ".");
    }
    for (size_t i = 0; i < included.count; i++) {
        access_add(plan, included.items[i], seeded);
        guard_config(plan, "", included.items[i] + 1, work_tree, files_left);
    }
    string_list_free(&included);
    string_list_free(&hooks);
    buffer_free(&config);
    free(base);
    free(path);
}

/* The working tree that a submodule's configuration names, or NULL. */
static char *named_work_tree(const char *repository, const struct buffer *config)
{
    struct string_list paths = {0};

    git_config_values(buffer_reader(config), "core", "worktree", &paths);
    char *path = paths.count ? path_resolve(repository, paths.items[paths.count - 1], NULL) : NULL;
    string_list_free(&paths);
    return path;
}

static void guard_worktrees(struct access_plan *plan, const char *repository, const struct buffer *config)
{
    struct string_list names = {0}, extension = {0};

    git_config_values(buffer_reader(config), "extensions", "worktreeConfig", &extension);
    access_add_below(plan, repository, "config.worktree", extension.count ? seeded : kept);
    tree_list(repository, "worktrees", &names);
    for (size_t i = 0; i < names.count; i++) {
        char *folder = must_format("%s/worktrees/%s", repository, names.items[i]);

        access_add_below(plan, folder, "commondir", kept);
        access_add_below(plan, folder, "config.worktree", extension.count ? seeded : kept);
        free(folder);
    }
    string_list_free(&names);
    string_list_free(&extension);
}

static void guard_repository(struct access_plan *plan, const char *repository, const char *root)
{
    struct buffer config = contents(repository, "config");
    char *named = named_work_tree(repository, &config);

    access_add_below(plan, repository, "hooks", held);
    access_add_link_targets(plan, repository, "hooks");
    access_add_below(plan, repository, "config", seeded);
    /* This would send git to another folder's hooks and configuration, and git dies on a stand-in for it. */
    access_add_below(plan, repository, "commondir", (struct place){.withheld = CLASH_CHANGE, .absence = ABSENT_FORBID});
    guard_config(plan, repository, "config", named ? named : root, &(int){CONFIG_FILES_MAX});
    if (named)
        access_add_below(plan, named, ".git", kept);
    guard_worktrees(plan, repository, &config);
    free(named);
    buffer_free(&config);
}

/* A submodule's name may hold slashes. */
/* NOLINTNEXTLINE(misc-no-recursion): bounded */
static void guard_submodules(struct access_plan *plan, const char *folder, const char *name, const char *root,
                             int depth)
{
    char *path = must_format("%s/%s", folder, name);
    struct string_list names = {0};

    if (depth < NESTING_MAX && tree_kind(path, "HEAD") == TREE_FILE) {
        guard_repository(plan, path, root);
        guard_submodules(plan, path, "modules", root, depth + 1);
    } else if (depth < NESTING_MAX) {
        tree_list(folder, name, &names);
    }
    for (size_t i = 0; i < names.count; i++)
        guard_submodules(plan, path, names.items[i], root, depth + 1);
    string_list_free(&names);
    free(path);
}

/* A workload could have written the `.git` file, so the folder that it names must point back. */
static bool is_submodule_at(const char *repository, const char *root)
{
    struct buffer config = contents(repository, "config");
    char *work_tree = named_work_tree(repository, &config);
    bool is = work_tree && strcmp(work_tree, root) == 0 && tree_kind(repository, "HEAD") == TREE_FILE;

    free(work_tree);
    buffer_free(&config);
    return is;
}

/* The repository that a worktree's or submodule's git folder belongs to, or NULL. */
static char *repository_behind(const char *root, const char *folder, bool *points_back)
{
    char *linked = worktree_repository(root), *above = path_resolve(folder, "..", NULL);
    bool is_worktree = above && strcmp(path_last_name(above), "worktrees") == 0;
    char *repository = path_resolve(folder, is_worktree ? "../.." : ".", NULL);

    *points_back = repository && (is_worktree ? linked && tree_kind(repository, "HEAD") == TREE_FILE
                                              : is_submodule_at(repository, root));
    free(above);
    free(linked);
    return repository;
}

static void guard_user_config(struct access_plan *plan, const char *root)
{
    const char *home = getenv("HOME"), *chosen = getenv("XDG_CONFIG_HOME");
    int files_left = CONFIG_FILES_MAX;

    if (home && home[0] == '/')
        guard_config(plan, home, ".gitconfig", root, &files_left);
    if (chosen && chosen[0] == '/')
        guard_config(plan, chosen, "git/config", root, &files_left);
    else if (home && home[0] == '/')
        guard_config(plan, home, ".config/git/config", root, &files_left);
}

void access_add_git(struct access_plan *plan, const char *root)
{
    char *dot_git = must_format("%s/.git", root), *named = worktree_pointer(root, ".git", "gitdir: ");
    bool points_back = false;
    char *repository = named ? repository_behind(root, named, &points_back) : NULL;
    const char *guarded = repository ? repository : dot_git;

    if (named)
        access_add(plan, dot_git, kept);
    if (points_back)
        access_add(plan, repository, (struct place){.usual = ACCESS_ALL, .shown = true});
    if (access(guarded, F_OK) == 0) {
        guard_repository(plan, guarded, root);
        guard_submodules(plan, guarded, "modules", root, 0);
        guard_user_config(plan, root);
    }
    free(repository);
    free(named);
    free(dot_git);
}
