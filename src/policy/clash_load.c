/* Finds each layer's Clash file, and gathers the rules in force. */
#include "policy/clash_document.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct loader {
    struct clash *clash;
    const struct policy_sources *sources;
    const char *root;
    struct string_list *notices;
    struct error *error;
};

bool clash_is_file_name(const char *path)
{
    const char *extension = strrchr(path, '.');

    return extension && reader_equals_nocase(reader_of_text(extension), ".sexpr");
}

static bool parse_file(struct loader *loader, enum layer layer, const char *path, struct reader text)
{
    struct clash_document *document = &loader->clash->documents[layer];

    if (text.length > CLASH_FILE_MAX) {
        error_set(loader->error, "%s is larger than the limit of %zu MiB", path, CLASH_FILE_MAX / MIB);
        return error_fix(loader->error, "keep long lists of hosts in a file under `files:` in .snigate.yaml");
    }
    *document = (struct clash_document){.path = must_format("%s", path),
                                        .layer = layer,
                                        .root = loader->root,
                                        .in_project = loader->sources->project_root != NULL};
    return clash_document_parse(document, text, loader->error) || error_prefix(loader->error, "%s:", path);
}

static enum file_status read_layer(struct loader *loader, enum layer layer, const char *folder, const char *name)
{
    char *path = name[0] == '/' ? must_format("%s", name) : must_format("%s/%s", folder, name);
    struct buffer text = {0};
    bool in_project = false;
    enum file_status status = loader->sources->read(loader->sources->context, path, &text, &in_project, loader->error);

    if (status == FILE_OK && !parse_file(loader, layer, path, buffer_reader(&text)))
        status = FILE_FAILED;
    buffer_free(&text);
    free(path);
    return status;
}

static bool read_clash_folder(struct loader *loader, enum layer layer, const char *folder)
{
    enum file_status status = read_layer(loader, layer, folder, CLASH_PROJECT_FILE);
    char *starlark = must_format("%s/.clash/policy.star", folder);

    if (access(starlark, F_OK) == 0) {
        char *notice = must_format("%s is not read, since it is Starlark; write its rules in policy.sexpr", starlark);

        if (loader->notices)
            string_list_add(loader->notices, notice);
        free(notice);
        if (status == FILE_MISSING && !loader->clash->unread)
            loader->clash->unread = must_format("%s", starlark);
    }
    free(starlark);
    return status != FILE_FAILED;
}

static bool read_layers(struct loader *loader, const char *working_folder)
{
    const struct policy_sources *sources = loader->sources;
    const char *config = sources->flags ? sources->flags->config : NULL, *home = getenv("HOME");

    if (config && clash_is_file_name(config) && read_layer(loader, LAYER_PROJECT, working_folder, config) != FILE_OK)
        return false;
    if (!config && home && home[0] == '/' && !read_clash_folder(loader, LAYER_USER, home))
        return false;
    if (!config && sources->project_root && !read_clash_folder(loader, LAYER_PROJECT, sources->project_root))
        return false;
    return !sources->session_folder ||
           read_layer(loader, LAYER_SESSION, sources->session_folder, CLASH_SESSION_FILE) != FILE_FAILED;
}

/* A policy that is included twice counts once, so includes cannot multiply the rules. */
static void collect(struct clash *clash, struct clash_group *group, bool denies_only)
{
    if (!group || group->collected)
        return;
    group->collected = true;
    for (size_t i = 0; i < group->include_count; i++)
        collect(clash, group->includes[i], denies_only);
    for (size_t i = 0; i < group->rule_count; i++) {
        if (denies_only && group->rules[i].effect != EFFECT_DENY)
            continue;
        clash->rules = must_grow(clash->rules, clash->rule_count, sizeof(struct clash_rule *));
        clash->rules[clash->rule_count++] = &group->rules[i];
    }
}

static void collect_layer(struct clash *clash, const struct clash_document *document, bool denies_only)
{
    const struct clash_verdict *fallback = &document->fallback;

    collect(clash, document->active, denies_only);
    /* Clash includes policies with such names by itself. */
    for (size_t i = 0; i < document->policy_count; i++)
        if (strncmp(document->groups[i]->name, "__internal_", strlen("__internal_")) == 0)
            collect(clash, document->groups[i], denies_only);
    if (fallback->decided && (!clash->fallback.decided || fallback->effect < clash->fallback.effect))
        clash->fallback = *fallback;
}

/* A name without its layer means that of the highest layer. */
static bool collect_sandbox(struct clash *clash, const char *name, struct error *error)
{
    for (size_t layer = COUNT_OF(clash->documents); layer-- > 0;) {
        const struct clash_document *document = &clash->documents[layer];

        for (size_t i = 0; i < document->group_count; i++) {
            char *full_name = clash_sandbox_name(document, document->groups[i]);
            bool found = strcmp(name, full_name) == 0 || strcmp(name, document->groups[i]->name) == 0;

            free(full_name);
            if (found) {
                collect(clash, document->groups[i], false);
                clash->fallback = (struct clash_verdict){
                    .decided = true, .effect = EFFECT_DENY, .origin = {":sandbox", document->path, 0}};
                return true;
            }
        }
    }
    error_set(error, "there is no sandbox \"%s\"", name);
    return error_fix(error, "add (policy \"%s\" RULE...) to " CLASH_PROJECT_FILE ", and run: snigate trust", name);
}

struct clash *clash_load(const struct policy_sources *sources, struct string_list *notices, struct error *error)
{
    const char *sandbox = sources->flags ? sources->flags->sandbox : NULL;
    char working_folder[PATH_MAX];
    const char *here = getcwd(working_folder, sizeof working_folder) ? working_folder : "/";
    struct clash *clash = must_allocate(1, sizeof *clash);
    struct loader loader = {clash, sources, sources->project_root ? sources->project_root : here, notices, error};

    if (!read_layers(&loader, here) || (sandbox && !collect_sandbox(clash, sandbox, error))) {
        clash_free(clash);
        return NULL;
    }
    for (size_t layer = 0; layer < COUNT_OF(clash->documents); layer++)
        collect_layer(clash, &clash->documents[layer], sandbox != NULL);
    return clash;
}

void clash_free(struct clash *clash)
{
    if (!clash)
        return;
    for (size_t layer = 0; layer < COUNT_OF(clash->documents); layer++)
        clash_document_free(&clash->documents[layer]);
    free(clash->unread);
    free(clash->rules);
    free(clash);
}

bool clash_check_readable(const struct clash *clash, struct error *error)
{
    if (!clash->unread)
        return true;
    error_set(error, "%s is Starlark, which snigate does not read", clash->unread);
    return error_fix(error, "write its rules in policy.sexpr beside it; an empty file will do to go on without them");
}

bool clash_is_present(const struct clash *clash)
{
    for (size_t layer = 0; layer < COUNT_OF(clash->documents); layer++)
        if (clash->documents[layer].path)
            return true;
    return false;
}

size_t clash_rule_count(const struct clash *clash)
{
    return clash->rule_count;
}

const struct clash_rule *clash_rule_at(const struct clash *clash, size_t index)
{
    return clash->rules[index];
}

struct clash_verdict clash_default(const struct clash *clash)
{
    return clash->fallback;
}
