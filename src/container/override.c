/* Values are written as JSON, which YAML reads too, so no text of the user's can change the file's shape. */
#include "container/sidecar.h"

#include "base/hostname.h"
#include "base/tree.h"
#include "container/handoff.h"

#include <stdlib.h>
#include <string.h>

/* What belongs to a network namespace, and so moves to the service that holds it. */
static const char *const network_keys[] = {
    "network_mode", "networks", "ports",      "expose",      "extra_hosts", "hostname",       "domainname",
    "dns",          "dns_opt",  "dns_search", "mac_address", "links",       "external_links",
};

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
    add_json(out, "target: ", json_string(mount.target), mount.read_only ? ", read_only: true}\n" : "}\n");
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
static void add_capabilities(struct buffer *out, const struct override *override)
{
    const json_t *added = json_object_get(override->definition, "cap_add");
    const json_t *dropped = json_object_get(override->definition, "cap_drop");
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

/* The workload's networks, on each of which its siblings go on finding it by its name. */
static json_t *networks_with_alias(const struct override *override)
{
    const json_t *given = json_object_get(override->definition, "networks");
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
        json_array_append_new(json_object_get(network, "aliases"), json_string(override->service));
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
    struct string_list command = {0};

    sidecar_add_command(&command, override->sidecar);
    buffer_add_text(out, "  " SIDECAR_SERVICE ":\n    image: " SIDECAR_IMAGE "\n    pull_policy: never\n");
    add_key(out, "command", "", array_of((const char *const *)command.items, command.count));
    buffer_add_text(out, "    cap_drop: [ALL]\n");
    add_key(out, "cap_add", "", array_of(sidecar_capabilities, SIZE_MAX));
    buffer_add_text(out, "    healthcheck: {test: [CMD, " SIDECAR_HELPER ", health, --wait], interval: 2s}\n");
    add_volumes(out, override, &(struct mounts){0});
    if (!*compose_text(override->definition, "network_mode"))
        add_key(out, "networks", "", networks_with_alias(override));
    for (size_t i = 0; i < COUNT_OF(network_keys); i++) {
        json_t *value = json_object_get(override->definition, network_keys[i]);

        if (value && !json_is_null(value) && strcmp(network_keys[i], "networks") != 0)
            add_key(out, network_keys[i], "", json_incref(value));
    }
    string_list_free(&command);
}

static void add_joining(struct buffer *out, const struct override *override)
{
    buffer_add_text(out, "    network_mode: service:" SIDECAR_SERVICE "\n"
                         "    depends_on: {" SIDECAR_SERVICE ": {condition: service_healthy, restart: true}}\n");
    for (size_t i = 0; i < COUNT_OF(network_keys); i++)
        if (json_object_get(override->definition, network_keys[i]) && strcmp(network_keys[i], "network_mode") != 0)
            buffer_printf(out, "    %s: !reset null\n", network_keys[i]);
}

void override_write(struct buffer *out, const struct override *override)
{
    add_json(out, "services:\n  ", json_string(override->service), ":\n");
    if (override->project)
        add_key(out, "labels", "", json_pack("{ss}", LABEL_PROJECT, override->project));
    add_capabilities(out, override);
    add_volumes(out, override, override->mounts);
    if (override->sidecar) {
        add_joining(out, override);
        add_sidecar_service(out, override);
    }
}

char *override_siblings(const json_t *model, const char *service)
{
    struct buffer names = {0};
    struct hostname valid;
    const char *name;
    json_t *sibling;

    json_object_foreach (json_object_get(model, "services"), name, sibling)
        if (strcmp(name, service) != 0 && hostname_parse(&valid, reader_of_text(name)))
            buffer_printf(&names, "%s%s", names.length > 0 ? "," : "", name);
    must_be_whole(&names);
    char *text = must_copy(buffer_reader(&names));
    buffer_free(&names);
    return text;
}

const json_t *override_find_service(const json_t *model, const char *service, struct error *error)
{
    const json_t *services = json_object_get(model, "services"), *found = json_object_get(services, service);

    if (json_object_get(services, SIDECAR_SERVICE)) {
        error_set(error,
                  "the compose files already have a service \"" SIDECAR_SERVICE "\", which is the sidecar's name");
        error_fix(error, "rename that service");
        return NULL;
    }
    if (json_object_get(found, "extends") || json_object_get(found, "volumes_from")) {
        error_set(error, "the service \"%s\" uses extends or volumes_from, which hide its mounts from snigate",
                  service);
        error_fix(error, "write those settings in the service itself, or share them by a YAML anchor");
        return NULL;
    }
    if (json_is_object(found))
        return found;

    char *others = override_siblings(model, service);
    error_set(error, "the compose files have no service \"%s\"", service);
    error_fix(error, "they have: %s", *others ? others : "none");
    free(others);
    return NULL;
}
