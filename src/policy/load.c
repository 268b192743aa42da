/* Finds each layer's files, and reads them in order. */
#include "policy/clash.h"
#include "policy/loader.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* human's names are in the order in which it tries them. */
const char *const policy_project_files[] = {
    POLICY_PROJECT_FILE,      ".humanconfig.yaml",  ".humanconfig.yml", ".humanconfig", "local/.humanconfig.yaml",
    "local/.humanconfig.yml", "local/.humanconfig", CLASH_PROJECT_FILE, NULL,
};

bool policy_file_is_humans(const char *path)
{
    const char *slash = strrchr(path, '/');
    struct reader name = reader_of_text(slash ? slash + 1 : path);

    return reader_accept(&name, ".humanconfig") &&
           (reader_done(&name) || reader_equals(name, ".yaml") || reader_equals(name, ".yml"));
}

char *policy_user_file(void)
{
    const char *folder = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");

    if (folder && folder[0] == '/')
        return must_format("%s/snigate/config.yaml", folder);
    if (!home || home[0] != '/') {
        const struct passwd *user = getpwuid(getuid());

        home = user ? user->pw_dir : NULL;
    }
    return home ? must_format("%s/.config/snigate/config.yaml", home) : NULL;
}

static enum file_status read_config(struct loader *loader, const char *path, enum layer layer)
{
    struct buffer text = {0};
    bool in_project;
    enum file_status status = loader_read(loader, path, &text, &in_project);

    if (in_project && layer == LAYER_USER)
        layer = LAYER_PROJECT;
    if (status == FILE_OK && !config_read(loader, path, layer, in_project, &text))
        status = FILE_FAILED;
    buffer_free(&text);
    return status;
}

static bool read_user_file(struct loader *loader)
{
    char *path = policy_user_file();
    bool read = !path || read_config(loader, path, LAYER_USER) != FILE_FAILED;

    free(path);
    return read;
}

/* Like human, we read the first of its files alone. */
static enum file_status pass_over(struct loader *loader, const char *path, const char *chosen)
{
    struct buffer text = {0};
    bool in_project;
    enum file_status status = loader_read(loader, path, &text, &in_project);

    if (status == FILE_OK)
        loader_notice(loader, "%s is not read, since %s comes first", path, chosen);
    buffer_free(&text);
    return status;
}

static bool read_project_files(struct loader *loader)
{
    const char *root = loader->sources->project_root, *humans = NULL;
    enum file_status status = FILE_OK;

    for (const char *const *name = policy_project_files; root && *name && status != FILE_FAILED; name++) {
        if (clash_is_file_name(*name))
            continue;

        char *path = must_format("%s/%s", strcmp(root, "/") == 0 ? "" : root, *name);
        status = humans ? pass_over(loader, path, humans) : read_config(loader, path, LAYER_PROJECT);
        if (status == FILE_OK && !humans && policy_file_is_humans(path))
            humans = *name;
        free(path);
    }
    return status != FILE_FAILED;
}

static bool read_user_and_project(struct loader *loader)
{
    const char *config = loader->sources->flags->config;

    if (!config)
        return read_user_file(loader) && read_project_files(loader);
    if (clash_is_file_name(config))
        return true;

    char *path = loader_resolve(loader, reader_of_text(config), NULL);
    enum file_status status = path ? read_config(loader, path, LAYER_USER) : FILE_FAILED;
    if (status == FILE_MISSING)
        error_fix(loader->error, "check the name given to --config");
    free(path);
    return status == FILE_OK;
}

static bool read_session(struct loader *loader)
{
    if (!loader->sources->session_folder)
        return true;

    char *path = must_format("%s/" POLICY_SESSION_FILE, loader->sources->session_folder);
    bool read = read_config(loader, path, LAYER_SESSION) != FILE_FAILED;
    free(path);
    return read;
}

static bool read_flags(struct loader *loader)
{
    const struct policy_flags *flags = loader->sources->flags;
    struct destination to = {LAYER_USER, LIST_ALLOW, &web_ports};
    struct buffer rules = {0};
    size_t count = 0;

    if (flags->sandbox)
        builder_keep_only_denies(loader->builder);
    if (flags->allow.count == 0 && flags->allow_files.count == 0)
        return true;
    loader->found = true;
    builder_set_fallback(loader->builder, &(struct place){LAYER_USER, "--allow", 0}, EFFECT_DENY);
    for (size_t i = 0; i < flags->allow.count; i++)
        buffer_printf(&rules, "%s ", flags->allow.items[i]);
    must_be_whole(&rules);

    bool read = loader_add_words(loader, "--allow", buffer_text(&rules), &to, &count);
    for (size_t i = 0; read && i < flags->allow_files.count; i++)
        read = loader_add_host_file(loader, reader_of_text(flags->allow_files.items[i]), &to, &count);
    buffer_free(&rules);
    return read;
}

static bool read_clash_files(struct loader *loader)
{
    struct clash *clash = clash_load(loader->sources, loader->notices, loader->error);

    if (!clash)
        return false;
    loader->found |= clash_is_present(clash);

    bool fed = clash_feed(clash, loader->builder, loader->error);
    clash_free(clash);
    return fed;
}

static bool check_found(struct loader *loader)
{
    if (loader->found || loader->sources->may_be_empty)
        return true;
    error_set(loader->error, "there is no policy: no file, flag or variable names any host");
    return error_fix(loader->error, loader->sources->project_root
                                        ? "start one: snigate init, or snigate allow api.example.com"
                                        : "start one: snigate allow --user api.example.com\n"
                                          "or name one: --config FILE, or --allow RULE");
}

struct policy *policy_load(const struct policy_sources *sources, struct string_list *notices, struct error *error)
{
    struct string_list unwanted = {0};
    struct loader loader = {sources, builder_create(), notices ? notices : &unwanted, .error = error};
    bool read = read_config(&loader, POLICY_SYSTEM_FILE, LAYER_SYSTEM) != FILE_FAILED &&
                read_user_and_project(&loader) && clearance_read(&loader) && read_session(&loader) &&
                read_flags(&loader) && read_clash_files(&loader) && check_found(&loader);
    struct policy *policy = read ? builder_finish(loader.builder, error) : NULL;

    builder_free(loader.builder);
    string_list_free(&unwanted);
    return policy;
}
