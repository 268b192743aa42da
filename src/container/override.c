/* Values are written as JSON, which YAML reads too, so no text of the user's can change the file's shape. */
#include "container/sidecar.h"

#include "base/tree.h"
#include "container/handoff.h"

#include <stdlib.h>
#include <string.h>

/* What belongs to a network namespace, and so moves to the service that holds it. */
static const char *const network_keys[] = {
    "network_mode", "networks", "ports",      "expose",      "extra_hosts", "hostname",       "domainname",
    "dns",          "dns_opt",  "dns_search", "mac_address", "links",       "external_links",
};

static const json_t *definition_of(const struct override *override, const char *service)
{
    return json_object_get(json_object_get(override->model, "services"), service);
}

/* The service whose network the workload joins, as in the usual template for a database. A sidecar takes over that
 * one's network, and both then join the sidecar. NULL if there is none. */
static const char *partner_of(const struct override *override)
{
    return compose_joined_service(override->model, definition_of(override, override->service));
}

/* Takes over the value. */
static void add_json(struct buffer *out, const char *before, json_t *value, const char *after)
{
    char *text = json_dumps(value, JSON_ENCODE_ANY);

    out->failed = out->failed || !text;
    buffer_printf(out, "%s%s%s", before, text ? text : "", after);
    free(text);
    json_decref(value);
}

static void add_key(struct buffer *out, const char *key, const char *tag, json_t *value)
{
    buffer_printf(out, "    %s: ", key);
    add_json(out, tag, value, "\n");
}

static json_t *source_of(const struct override *override, const char *source)
{
    char *path = override->folder ? path_from(override->folder, source) : must_format("/%s", source);
    struct buffer escaped = {0};

    for (const char *byte = path; *byte; byte++)
        buffer_add(&escaped, *byte == '$' ? "$$" : byte, *byte == '$' ? 2 : 1);
    json_t *text = json_string(buffer_text(&escaped));
    buffer_free(&escaped);
    free(path);
    return text;
}

static void add_mount(struct buffer *out, const struct override *override, struct mount mount)
{
    if (mount.source)
        add_json(out, "      - {type: bind, source: ", source_of(override, mount.source), ", ");
    else
        buffer_add_text(out, "      - {type: tmpfs, ");
    add_json(out, "target: ", json_string(mount.target), "");
    /* A source that is only held in place may be one that compose makes. */
    if (mount.source)
        buffer_add_text(out, mount.read_only ? ", read_only: true" : ", bind: {create_host_path: true}");
    buffer_add_text(out, "}\n");
}

static void add_volumes(struct buffer *out, const struct override *override, const struct mounts *mounts)
{
    if (mounts->count > 0 || override->handoff)
        buffer_add_text(out, "    volumes:\n");
    for (size_t i = 0; i < mounts->count; i++)
        add_mount(out, override, mounts->items[i]);
    if (override->handoff)
        add_mount(out, override, (struct mount){override->handoff, HANDOFF_MOUNT, true});
}

/* A capability that is both added and dropped is kept, so it must leave cap_add too. */
static void add_capabilities(struct buffer *out, const struct override *override, const char *service)
{
    const json_t *added = json_object_get(definition_of(override, service), "cap_add");
    const json_t *dropped = json_object_get(definition_of(override, service), "cap_drop");
    json_t *kept = json_array();
    bool drops_raw = false;

    for (size_t i = 0; i < json_array_size(added); i++) {
        const char *name = json_string_value(json_array_get(added, i));

        if (name && !capability_is(name, "NET_RAW") && !(override->sidecar && capability_is(name, "NET_ADMIN")))
            json_array_append_new(kept, json_string(name));
    }
    if (json_array_size(kept) < json_array_size(added))
        add_key(out, "cap_add", json_array_size(kept) > 0 ? "!override " : "!reset ", json_incref(kept));
    json_decref(kept);
    for (size_t i = 0; i < json_array_size(dropped); i++) {
        const char *name = json_string_value(json_array_get(dropped, i));

        drops_raw = drops_raw || (name && capability_is(name, "NET_RAW"));
    }
    if (!drops_raw)
        buffer_add_text(out, "    cap_drop: [NET_RAW]\n");
}

static void add_aliases(json_t *aliases, const struct override *override, const char *service)
{
    const char *container = compose_text(definition_of(override, service), "container_name");

    json_array_append_new(aliases, json_string(service));
    if (*container && strcmp(container, service) != 0)
        json_array_append_new(aliases, json_string(container));
}

/* The workload's networks, on each of which its siblings go on finding it by its name. */
static json_t *networks_with_aliases(const struct override *override, const json_t *owner)
{
    const json_t *given = json_object_get(owner, "networks");
    json_t *networks = json_is_object(given) ? json_deep_copy(given) : json_object(), *network;
    const char *name;

    for (size_t i = 0; i < json_array_size(given); i++)
        json_object_set_new(networks, json_string_value(json_array_get(given, i)), json_null());
    if (json_object_size(networks) == 0)
        json_object_set_new(networks, "default", json_null());
    json_object_foreach (networks, name, network) {
        if (!json_is_object(network))
            json_object_set_new(networks, name, network = json_object());
        if (!json_is_array(json_object_get(network, "aliases")))
            json_object_set_new(network, "aliases", json_array());
        add_aliases(json_object_get(network, "aliases"), override, override->service);
        if (partner_of(override))
            add_aliases(json_object_get(network, "aliases"), override, partner_of(override));
    }
    return networks;
}

static json_t *array_of(const char *const *words, size_t most)
{
    json_t *array = json_array();

    for (size_t i = 0; i < most && words[i]; i++)
        json_array_append_new(array, json_string(words[i]));
    return array;
}

/* It gets no restart policy: after a reboot the engine would start the workload without waiting for the rules. */
static void add_sidecar_service(struct buffer *out, const struct override *override)
{
    const json_t *owner = compose_network_owner(override->model, definition_of(override, override->service));
    struct string_list command = {0};

    sidecar_add_command(&command, override->sidecar);
    buffer_add_text(out, "  " SIDECAR_SERVICE ":\n    image: " SIDECAR_IMAGE "\n    pull_policy: never\n");
    add_key(out, "command", "", array_of((const char *const *)command.items, command.count));
    buffer_add_text(out, "    cap_drop: [ALL]\n");
    add_key(out, "cap_add", "", array_of(sidecar_capabilities, SIZE_MAX));
    buffer_add_text(out, "    healthcheck: {test: [CMD, " SIDECAR_HELPER ", health, --wait], interval: 2s}\n");
    add_volumes(out, override, &(struct mounts){0});
    if (!*compose_text(owner, "network_mode"))
        add_key(out, "networks", "", networks_with_aliases(override, owner));
    for (size_t i = 0; i < COUNT_OF(network_keys); i++) {
        json_t *value = json_object_get(owner, network_keys[i]);

        if (value && !json_is_null(value) && strcmp(network_keys[i], "networks") != 0)
            add_key(out, network_keys[i], "", json_incref(value));
    }
    string_list_free(&command);
}

static void add_joining(struct buffer *out, const struct override *override, const char *service)
{
    const json_t *definition = definition_of(override, service);
    const char *joined = compose_joined_service(override->model, definition);

    buffer_add_text(out, "    network_mode: service:" SIDECAR_SERVICE "\n"
                         "    depends_on: {" SIDECAR_SERVICE ": {condition: service_healthy, restart: true}");
    /* Its old network_mode implied this. */
    if (joined && !json_object_get(json_object_get(definition, "depends_on"), joined))
        add_json(out, ", ", json_string(joined), ": {condition: service_started}");
    buffer_add_text(out, "}\n");
    for (size_t i = 0; i < COUNT_OF(network_keys); i++)
        if (json_object_get(definition, network_keys[i]) && strcmp(network_keys[i], "network_mode") != 0)
            buffer_printf(out, "    %s: !reset null\n", network_keys[i]);
}

void override_write(struct buffer *out, const struct override *override)
{
    const char *partner = partner_of(override);

    add_json(out, "services:\n  ", json_string(override->service), ":\n");
    if (override->project)
        add_key(out, "labels", "", json_pack("{ss}", LABEL_PROJECT, override->project));
    add_capabilities(out, override, override->service);
    add_volumes(out, override, override->mounts);
    if (!override->sidecar)
        return;
    add_joining(out, override, override->service);
    if (partner) {
        add_json(out, "  ", json_string(partner), ":\n");
        add_capabilities(out, override, partner);
        add_joining(out, override, partner);
    }
    add_sidecar_service(out, override);
}
