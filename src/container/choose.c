/* The Feature holds only a user who cannot become root. Where that is in doubt, the sidecar is right either way. */
#include "container/devcontainer.h"

#include "container/engine.h"

#include <ctype.h>
#include <string.h>

#define SCRIPT_SIZE_MAX (1 * MIB)
#define SCRIPTS_MAX 32

static bool is_root(const char *user)
{
    struct reader name = reader_of(user, strcspn(user, ":"));

    return reader_equals(name, "root") || reader_equals(name, "0");
}

static bool is_visible(uint8_t byte)
{
    return !isspace(byte);
}

static struct reader next_word(struct reader *line)
{
    *line = reader_trimmed(*line);
    return reader_while(line, is_visible);
}

struct last_stage {
    const char *image, *user;
};

static struct last_stage read_dockerfile(struct devcontainer *container)
{
    struct reader rest, line, image = {0}, user = {0};
    struct buffer text = {0};
    struct error ignored;
    mode_t mode;

    if (tree_read(container->workload.root, container->workload.dockerfile, SCRIPT_SIZE_MAX, &text, &mode, &ignored) !=
        FILE_OK)
        buffer_clear(&text);
    rest = buffer_reader(&text);
    reader_accept(&rest, "\xEF\xBB\xBF");
    while (reader_field(&rest, '\n', &line)) {
        struct reader instruction = next_word(&line), argument = next_word(&line);

        if (reader_equals_nocase(instruction, "USER")) {
            user = argument;
        } else if (reader_equals_nocase(instruction, "FROM")) {
            image = reader_peek(&argument) == '-' ? next_word(&line) : argument;
            user = (struct reader){0};
        }
    }
    struct last_stage stage = {devcontainer_keep(container, must_copy(image)),
                               devcontainer_keep(container, must_copy(user))};
    buffer_free(&text);
    return stage;
}

/* Whether it is one of the specification's own images, with a name that starts so. */
static bool is_stock_image(const char *image, const char *start)
{
    struct reader name = reader_of_text(image);

    return (reader_accept(&name, "mcr.microsoft.com/devcontainers/") ||
            reader_accept(&name, "mcr.microsoft.com/vscode/devcontainers/")) &&
           reader_accept(&name, start);
}

/* These images start as root, and name a remote user of their own. NULL for any other. */
static const char *user_of_devcontainer_image(const char *image)
{
    if (is_stock_image(image, "javascript-node") || is_stock_image(image, "typescript-node"))
        return "node";
    if (is_stock_image(image, "universal"))
        return "codespace";
    return is_stock_image(image, "") ? "vscode" : NULL;
}

static struct last_stage last_stage(struct devcontainer *container)
{
    const struct workload *workload = &container->workload;

    return workload->dockerfile ? read_dockerfile(container) : (struct last_stage){workload->image, ""};
}

bool devcontainer_image_has_engine(struct devcontainer *container)
{
    return is_stock_image(last_stage(container).image, "universal");
}

/* Empty if the files do not say. */
static const char *remote_user(struct devcontainer *container)
{
    const char *named = jsonc_text(jsonc_top(&container->config, "remoteUser"));
    struct last_stage stage = last_stage(container);
    const char *images = user_of_devcontainer_image(stage.image);

    if (*named)
        return devcontainer_keep(container, must_format("%s", named));
    if (container->workload.user)
        return container->workload.user;
    return images ? images : stage.user;
}

const char *devcontainer_user_in_roots_place(struct devcontainer *container)
{
    const char *user = remote_user(container), *own = last_stage(container).user;

    if (container->workload.user || jsonc_top(&container->config, "containerUser") || (*own && !is_root(own)))
        return NULL;
    return *user && !is_root(user) ? user : NULL;
}

/* Why the Feature may not hold the user, or NULL. */
static const char *doubt_about_user(struct devcontainer *container)
{
    const struct workload *workload = &container->workload;
    const char *user = remote_user(container);

    if (is_root(user))
        return "its user is root";
    if (!*user || strchr(user, '$'))
        return "it names no remoteUser, so its user may be root";
    if (workload->user && is_root(workload->user))
        return "its own command is set to run as root";
    if (engine_is_podman())
        return "Podman would give the Feature's NET_ADMIN to its user";
    return workload->bars_sudo ? "its security options would keep the Feature from applying the rules" : NULL;
}

static bool runs_sudo(const struct string_list *words)
{
    for (size_t i = 0; i < words->count; i++) {
        size_t next = i + 1 + (i + 1 < words->count && strcmp(words->items[i + 1], "-E") == 0);
        const char *program = next < words->count ? words->items[next] : "";

        if (strcmp(words->items[i], "sudo") == 0 && strcmp(program, "snigate-setup") != 0 &&
            strcmp(program, "human-proxy-setup") != 0)
            return true;
    }
    return false;
}

static bool script_runs_sudo(const char *root, const char *path)
{
    struct reader rest, line;
    struct buffer text = {0};
    struct error ignored;
    bool found = false;
    mode_t mode;

    if (tree_read(root, path, SCRIPT_SIZE_MAX, &text, &mode, &ignored) == FILE_OK)
        for (rest = buffer_reader(&text); !found && reader_field(&rest, '\n', &line);)
            for (struct reader word; !found && (word = next_word(&line)).length > 0 && reader_peek(&word) != '#';)
                found = reader_equals(word, "sudo");
    buffer_free(&text);
    return found;
}

static const char *use_of_sudo(struct devcontainer *container, const char *command)
{
    const char *root = container->workload.root, *use = NULL;
    struct string_list words = {0};

    devcontainer_command_words(jsonc_top(&container->config, command), &words);
    if (runs_sudo(&words))
        use = devcontainer_keep(container, must_format("its %s uses sudo", command));
    for (size_t i = 0, scripts = 0; !use && i < words.count && scripts < SCRIPTS_MAX; i++) {
        struct reader word = reader_of_text(words.items[i]);

        reader_accept(&word, "${containerWorkspaceFolder}/");
        const char *path = devcontainer_keep(container, path_join("", (const char *)word.data));
        if (!path || tree_kind(root, path) != TREE_FILE)
            continue;
        scripts++;
        if (script_runs_sudo(root, path))
            use = devcontainer_keep(container, must_format("its %s runs %s, which uses sudo", command, path));
    }
    string_list_free(&words);
    return use;
}

enum method devcontainer_choose(struct devcontainer *container, const char **reason)
{
    *reason = doubt_about_user(container);
    for (const char *const *command = devcontainer_lifecycle; !*reason && *command; command++)
        *reason = use_of_sudo(container, *command);
    if (*reason)
        return METHOD_SIDECAR;
    *reason = "its user is not root, and no lifecycle command uses sudo";
    return METHOD_FEATURE;
}
