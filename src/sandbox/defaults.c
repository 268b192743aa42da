/* The file rules that hold without any policy. */
#include "sandbox/access.h"

#include "base/path.h"
#include "base/process.h"
#include "base/tree.h"
#include "state/lock.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum base {
    HOME,
    CACHE,
    CONFIG,
    DATA,
    STATE,
    CLAUDE,
    CODEX,
    CARGO,
};

static const struct {
    const char *variable, *below_home;
} bases[] = {
    [HOME] = {"HOME", NULL},
    [CACHE] = {"XDG_CACHE_HOME", ".cache"},
    [CONFIG] = {"XDG_CONFIG_HOME", ".config"},
    [DATA] = {"XDG_DATA_HOME", ".local/share"},
    [STATE] = {"XDG_STATE_HOME", ".local/state"},
    [CLAUDE] = {"CLAUDE_CONFIG_DIR", ".claude"},
    [CODEX] = {"CODEX_HOME", ".codex"},
    [CARGO] = {"CARGO_HOME", ".cargo"},
};

/* clang-format off */
#define WRITABLE {.usual = ACCESS_ALL, .shown = true}
#define KEPT(...) {.withheld = CLASH_CHANGE, .absence = __VA_ARGS__}
/* What `snigate hook` reads when an agent calls it from inside. */
#define CONSULTED(...) {.basic = CLASH_READ, .withheld = CLASH_CHANGE, .shown = true, .absence = __VA_ARGS__}
/* clang-format on */

static const struct home_place {
    enum base base;
    const char *name;
    struct place place;
    const char *tool;    /* it is created if this program is installed; "" for always */
    const char *content; /* for a file */
} home_places[] = {
    {HOME, "", .place = {.shown = true}},
    {CACHE, "", WRITABLE, .tool = ""},
    {HOME, ".npm", WRITABLE, .tool = "npm"},
    {HOME, ".yarn/berry/cache", .place = WRITABLE},
    {HOME, ".bun/install/cache", .place = WRITABLE},
    {DATA, "pnpm/store", .place = WRITABLE},
    {CARGO, "registry", .place = WRITABLE},
    {CARGO, "git", .place = WRITABLE},
    {HOME, "go/pkg", .place = WRITABLE},
    {HOME, ".m2/repository", .place = WRITABLE},
    {HOME, ".gradle/caches", .place = WRITABLE},

    {CLAUDE, "", WRITABLE, .tool = "claude"},
    {HOME, ".claude.json", WRITABLE, .tool = "claude", .content = "{}\n"},
    {STATE, "claude", .place = WRITABLE},
    {CLAUDE, "settings.json", .place = KEPT(ABSENT_SEED, .seed = "{}\n")},
    {CLAUDE, "settings.local.json", .place = KEPT(ABSENT_IGNORE)},
    {CLAUDE, "hooks", .place = KEPT(ABSENT_IGNORE)},
    {CLAUDE, "plugins", .place = KEPT(ABSENT_IGNORE)},
    {CLAUDE, "local", .place = KEPT(ABSENT_IGNORE)},
    {CODEX, "", WRITABLE, .tool = "codex"},
    {CODEX, "config.toml", .place = KEPT(ABSENT_SEED, .seed = "")},
    {CODEX, "hooks.json", .place = KEPT(ABSENT_SEED, .seed = "{\"hooks\": {}}\n")},
    {HOME, ".gemini", WRITABLE, .tool = "gemini"},
    {HOME, ".gemini/settings.json", .place = KEPT(ABSENT_SEED, .seed = "{}\n")},
    {HOME, ".gemini/extensions", .place = KEPT(ABSENT_HOLD)},
    {DATA, "opencode", WRITABLE, .tool = "opencode"},
    {STATE, "opencode", WRITABLE, .tool = "opencode"},
    {CONFIG, "opencode", KEPT(ABSENT_HOLD), .tool = "opencode"},

    {CONFIG, "snigate", .place = CONSULTED(ABSENT_HOLD)},
    {HOME, ".clash", .place = CONSULTED(ABSENT_HOLD)},
    {CONFIG, "git", .place = KEPT(ABSENT_HOLD)},
    {HOME, ".gitconfig", .place = KEPT(ABSENT_SEED, .seed = "")},
};

/* These name hooks, or other commands that the host runs unasked. */
static const struct {
    const char *name;
    struct place place;
} project_places[] = {
    {".claude", KEPT(ABSENT_HOLD)},
    {".codex", KEPT(ABSENT_HOLD)},
    {".gemini", KEPT(ABSENT_HOLD)},
    {".opencode", KEPT(ABSENT_HOLD)},
    {"opencode.json", KEPT(ABSENT_SET_ASIDE)},
    {"opencode.jsonc", KEPT(ABSENT_SET_ASIDE)},
    {".mcp.json", KEPT(ABSENT_SET_ASIDE)},
    {".devcontainer", KEPT(ABSENT_HOLD)},
    {".devcontainer.json", KEPT(ABSENT_SET_ASIDE)},
};

static const char *absolute_variable(const char *name)
{
    const char *value = getenv(name);

    return value && value[0] == '/' ? value : NULL;
}

/* NULL without a home. */
static char *home_path(const struct home_place *entry)
{
    const char *base = absolute_variable(bases[entry->base].variable), *home = absolute_variable("HOME");
    const char *slash = entry->name[0] ? "/" : "";

    if (base)
        return must_format("%s%s%s", base, slash, entry->name);
    return home ? must_format("%s/%s%s%s", home, bases[entry->base].below_home, slash, entry->name) : NULL;
}

void access_make_tool_folders(const char *program)
{
    for (const struct home_place *entry = home_places; entry < home_places + COUNT_OF(home_places); entry++) {
        char *path = entry->tool ? home_path(entry) : NULL;
        struct stat status;
        struct error ignored;

        if (path && lstat(path, &status) != 0 &&
            (!entry->tool[0] || strcmp(path_last_name(program), entry->tool) == 0 ||
             process_is_installed(entry->tool))) {
            /* If this fails, the tool says so when it comes to write there. */
            bool made UNUSED = entry->content ? file_replace(path, reader_of_text(entry->content), 0600, &ignored)
                                              : file_make_folders(path, 0700, &ignored);
        }
        free(path);
    }
}

/* A stand-in for a folder with no dot, such as `local`, would pass for one of the project's own with build tools. */
static void add_policy_file(struct access_plan *plan, const char *root, const char *name)
{
    char *folder = path_folder(name);

    if (folder[0] == '.')
        access_add_below(plan, root, folder, (struct place)CONSULTED(ABSENT_HOLD));
    if (!folder[0] || tree_kind(root, folder) != TREE_MISSING)
        access_add_below(plan, root, name, (struct place)CONSULTED(ABSENT_HOLD));
    free(folder);
}

static void add_project(struct access_plan *plan, const char *root)
{
    const char *variable = absolute_variable("HOME");
    char *home = variable ? path_resolve("/", variable, NULL) : NULL;

    /* A policy file in the home folder does not hand over the shell's start-up files. */
    if (!home || !path_is_within(home, root))
        access_add(plan, root, (struct place)WRITABLE);
    free(home);
    for (const char *const *name = policy_project_files; *name; name++)
        add_policy_file(plan, root, *name);
    for (size_t i = 0; i < COUNT_OF(project_places); i++) {
        access_add_below(plan, root, project_places[i].name, project_places[i].place);
        access_add_link_targets(plan, root, project_places[i].name);
    }
    access_add_git(plan, root);
}

static void add_own_files(struct access_plan *plan, const struct project *project)
{
    struct project_path state;
    char program[PATH_MAX];
    struct error ignored;

    access_add(plan, "/etc/snigate", (struct place)CONSULTED(ABSENT_IGNORE));
    if (project_state_home(&state, &ignored))
        access_add(plan, state.text, (struct place)CONSULTED(ABSENT_HOLD));
    access_add(plan, project_socket_folder(project).text, (struct place){.withheld = ACCESS_ALL});
    access_add(plan, lock_folder(project).text, (struct place){.withheld = ACCESS_ALL});
    if (process_own_path(program, &ignored))
        access_add(plan, program, (struct place)CONSULTED(ABSENT_IGNORE));
}

void access_add_defaults(struct access_plan *plan, const struct project *project)
{
    for (size_t i = 0; i < COUNT_OF(home_places); i++) {
        char *path = home_path(&home_places[i]);

        if (path)
            access_add(plan, path, home_places[i].place);
        free(path);
    }
    if (project->root[0])
        add_project(plan, project->root);
    access_add(plan, ".", (struct place){.shown = true});
    add_own_files(plan, project);
}
