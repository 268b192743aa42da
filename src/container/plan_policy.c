/* A first policy, with the presets that the repository's files point to. */
#include "container/plan.h"

#include "state/approval.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define FOLDERS_MAX 256
#define CONFIG_SIZE_MAX (1 * MIB)
#define POLICY_OPENING                                                                                                 \
    "# The hosts that this project may reach. Add one with `snigate allow HOST`, and see what was refused with\n"      \
    "# `snigate denied`. An edit by hand counts once you approve it: `snigate trust`.\n"                               \
    "proxy:\n  mode: allowlist\n  presets: ["

static const struct clue {
    const char *preset;
    const char *names; /* patterns for a file or folder, separated by spaces */
    const char *text;  /* found in devcontainer.json or git's remotes; or NULL */
} clues[] = {
    {"claude", "CLAUDE.md .claude", "claude-code"},
    {"codex", ".codex", "openai.chatgpt"},
    {"gemini", "GEMINI.md .gemini", NULL},
    {"copilot", "copilot-instructions.md", "GitHub.copilot"},
    {"github", "", "url = *github.com[:/]"},
    {"gitlab", "", "url = *gitlab.com[:/]"},
    {"npm", "package.json", NULL},
    {"yarn", "yarn.lock", NULL},
    {"pypi", "pyproject.toml requirements*.txt setup.py Pipfile", NULL},
    {"go", "go.mod", NULL},
    {"rust", "Cargo.toml", NULL},
    {"maven", "pom.xml build.gradle build.gradle.kts", NULL},
    {"rubygems", "Gemfile", NULL},
    {"nuget", "*.csproj *.fsproj *.sln", NULL},
    {"playwright", "playwright.config.*", NULL},
    {"vscode", ".vscode", "\"vscode\":"},
};

/* Why each clue's preset is suggested, or NULL. */
struct evidence {
    char *of[COUNT_OF(clues)];
};

static bool matches_any(const char *patterns, const char *name)
{
    struct reader rest = reader_of_text(patterns), word;
    bool matches = false;

    while (!matches && reader_field(&rest, ' ', &word)) {
        char *pattern = must_copy(word);

        matches = fnmatch(pattern, name, 0) == 0;
        free(pattern);
    }
    return matches;
}

static void weigh_names(struct evidence *evidence, const char *folder, const struct string_list *names)
{
    for (size_t clue = 0; clue < COUNT_OF(clues); clue++)
        for (size_t i = 0; i < names->count && !evidence->of[clue]; i++)
            if (matches_any(clues[clue].names, names->items[i]))
                evidence->of[clue] = path_join(folder, names->items[i]);
}

static void weigh_text(struct evidence *evidence, const char *root, const char *path)
{
    struct buffer text = {0};
    struct error ignored;
    mode_t mode;
    bool read = tree_read(root, path, CONFIG_SIZE_MAX, &text, &mode, &ignored) == FILE_OK;
    struct reader rest = buffer_reader(&text), line;

    while (read && reader_field(&rest, '\n', &line)) {
        char *copy = must_copy(reader_of(line.data, smaller_of(line.length, 512)));

        for (size_t clue = 0; clue < COUNT_OF(clues); clue++) {
            char *pattern = clues[clue].text && !evidence->of[clue] ? must_format("*%s*", clues[clue].text) : NULL;

            if (pattern && fnmatch(pattern, copy, 0) == 0)
                evidence->of[clue] = must_format("%s", path);
            free(pattern);
        }
        free(copy);
    }
    buffer_free(&text);
}

/* The root and the folders in it: a preset is a way out, so none is suggested for a file that lies deep. */
static void gather(struct evidence *evidence, const char *root)
{
    struct string_list top = {0};

    tree_list(root, "", &top);
    weigh_names(evidence, "", &top);
    for (size_t i = 0; i < smaller_of(top.count, FOLDERS_MAX); i++) {
        struct string_list names = {0};

        if (strcmp(top.items[i], ".github") == 0 || !matches_any(".* node_modules vendor third_party", top.items[i]))
            tree_list(root, top.items[i], &names);
        weigh_names(evidence, top.items[i], &names);
        string_list_free(&names);
    }
    string_list_free(&top);
    weigh_text(evidence, root, ".git/config");
    weigh_text(evidence, root, DEVCONTAINER_FILE);
}

/* `why` gets each preset with its clue. */
static void draft_policy(const char *root, struct buffer *text, struct buffer *why)
{
    struct evidence evidence = {0};

    gather(&evidence, root);
    buffer_add_text(text, POLICY_OPENING);
    for (size_t clue = 0; clue < COUNT_OF(clues); clue++) {
        const char *comma = why->length > 0 ? ", " : "";

        if (!evidence.of[clue])
            continue;
        buffer_printf(text, "%s%s", comma, clues[clue].preset);
        buffer_printf(why, "%s%s (%s)", comma, clues[clue].preset, evidence.of[clue]);
        free(evidence.of[clue]);
    }
    buffer_add_text(text, "]\n");
    must_be_whole(text);
}

static void write_policy(struct plan *plan, struct change *file)
{
    struct buffer text = {0}, why = {0};

    draft_policy(plan->changes.project->root, &text, &why);
    change_write(file, buffer_reader(&text));
    string_list_keep(&plan->notices,
                     must_format("presets suggested: %s\nsee what each allows, and the others: snigate presets",
                                 why.length > 0 ? why.data : "none, so nothing is allowed yet"));
    buffer_free(&text);
    buffer_free(&why);
}

/* Another tool's file may be there and say nothing of the network. One that does is left to say it alone:
 * presets beside a blocklist would turn it into an allowlist. */
static bool find_own_rules(const struct project *project, bool *found, struct error *error)
{
    struct policy_sources sources;
    struct string_list notices = {0};

    *found = false;
    if (!project_has_policy_file(project->root))
        return true;
    if (!approval_sources_open_as_written(&sources, project, error))
        return false;
    sources.may_be_empty = true;

    struct policy *policy = policy_load(&sources, &notices, error);
    if (policy) {
        *found = policy_settings(policy)->blocklist;
        for (size_t i = 0; i < policy_rule_count(policy) && !*found; i++)
            *found = policy_rule_at(policy, i).layer == LAYER_PROJECT;
    }
    bool loaded = policy != NULL;
    policy_free(policy);
    string_list_free(&notices);
    approval_sources_close(&sources);
    return loaded;
}

static struct change *open_policy(struct plan *plan, struct error *error)
{
    struct change *file = changes_open(&plan->changes, STARTER_POLICY, POLICY_FILE_MAX, error);

    if (file)
        file->is_policy = true;
    return file;
}

bool plan_add_policy(struct plan *plan, struct error *error)
{
    const struct project *project = plan->changes.project;
    bool has_rules;

    if (!find_own_rules(project, &has_rules, error))
        return false;
    if (has_rules || tree_kind(project->root, STARTER_POLICY) == TREE_FILE)
        return true;

    struct change *file = open_policy(plan, error);
    if (file)
        write_policy(plan, file);
    return file != NULL;
}

bool plan_remove_policy(struct plan *plan, struct error *error)
{
    if (tree_kind(plan->changes.project->root, STARTER_POLICY) != TREE_FILE)
        return true;

    struct change *file = open_policy(plan, error);
    if (!file)
        return false;

    struct buffer draft = {0}, why = {0};
    draft_policy(plan->changes.project->root, &draft, &why);
    if (reader_equals(buffer_reader(&file->before), draft.data))
        change_remove(file);
    else
        string_list_add(&plan->notices, STARTER_POLICY " stays, since it is not what init would write");
    buffer_free(&draft);
    buffer_free(&why);
    return true;
}
