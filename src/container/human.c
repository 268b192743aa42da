/* Takes over from human's proxy. Its Feature stays, for the rest of what that tool does. */
#include "container/devcontainer.h"

#include "base/target.h"

#include <string.h>

#define HUMAN_SCRIPT "human-proxy-setup"
#define HUMAN_VARIABLE "HUMAN_PROXY_ADDR"

/* The Feature's sudo rule takes no -E, and a sidecar's workload has nothing to set up. */
static void add_converted(struct buffer *out, struct reader source, enum method method)
{
    const char *alone = method == METHOD_FEATURE ? "snigate-setup" : "true";
    const char *with_sudo = method == METHOD_FEATURE ? "sudo snigate-setup" : "true";

    for (uint8_t byte; !reader_done(&source);) {
        if (reader_accept(&source, "sudo -E " HUMAN_SCRIPT) || reader_accept(&source, "sudo " HUMAN_SCRIPT))
            buffer_add_text(out, with_sudo);
        else if (reader_accept(&source, HUMAN_SCRIPT))
            buffer_add_text(out, alone);
        else if (reader_u8(&source, &byte))
            buffer_add_byte(out, byte);
    }
    must_be_whole(out);
}

static bool convert_command(struct jsonc *config, const char *key, enum method method)
{
    const struct jsonc_value *command = jsonc_top(config, key);
    struct buffer converted = {0};

    if (!command)
        return false;
    struct reader source = jsonc_source(config, command);
    add_converted(&converted, source, method);
    bool changed = converted.length != source.length && command->item_end == command->end;
    if (changed)
        jsonc_replace(config, command, converted.data);
    buffer_free(&converted);
    return changed;
}

static bool names_another_host(const char *address)
{
    static const char *const own[] = {"host.docker.internal", "host.containers.internal", "172.17.0.1", "localhost",
                                      "127.0.0.1"};
    struct target target;

    if (!target_parse(&target, reader_of_text(address), 1))
        return false;
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (strcmp(target_format_host(&target).text, own[i]) == 0)
            return false;
    return true;
}

static const struct jsonc_value *variable(const struct jsonc *config, const char *section, const char *name)
{
    return jsonc_member(jsonc_top(config, section), name);
}

/* The helper runs before any remoteEnv exists, and under sudo. This host's gate it finds by itself. */
static void move_address(struct devcontainer *container)
{
    struct jsonc *config = &container->config;
    const struct jsonc_value *remote = variable(config, "remoteEnv", HUMAN_VARIABLE);

    if (!remote)
        return;
    bool moves = names_another_host(jsonc_text(remote)) && !variable(config, "containerEnv", HUMAN_VARIABLE);
    const char *address = devcontainer_keep(container, jsonc_quote(jsonc_text(remote)));
    jsonc_remove(config, remote);
    if (moves)
        jsonc_add(config, jsonc_ensure(config, "containerEnv", JSONC_OBJECT), HUMAN_VARIABLE, address);
}

const char *devcontainer_convert_human(struct devcontainer *container, enum method method, struct string_list *notices)
{
    struct jsonc *config = &container->config;
    const struct jsonc_value *proxy = jsonc_member(devcontainer_feature_named(container, "human"), "proxy");
    bool converted = strcmp(jsonc_text(proxy), "true") == 0;

    if (converted)
        jsonc_replace(config, proxy, "false");
    for (const char *const *command = devcontainer_lifecycle; *command; command++)
        converted = convert_command(config, *command, method) || converted;
    move_address(container);
    if (converted)
        string_list_add(notices, "snigate takes the place of human's proxy, and reads .humanconfig.yaml as it is");

    const char *address = jsonc_text(variable(config, "containerEnv", "SNIGATE_ADDR"));
    if (!*address)
        address = jsonc_text(variable(config, "containerEnv", HUMAN_VARIABLE));
    return names_another_host(address) ? devcontainer_keep(container, must_format("%s", address)) : NULL;
}
