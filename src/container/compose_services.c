/* What a compose model says of its services. */
#include "container/compose.h"

#include "base/hostname.h"
#include "container/sidecar.h"

#include <stdlib.h>
#include <string.h>

/* Takes the names over, as the keys of an object. */
static char *with_commas(json_t *names)
{
    struct buffer list = {0};
    const char *name;
    json_t *unused;

    json_object_foreach (names, name, unused)
        buffer_printf(&list, "%s%s", list.length > 0 ? "," : "", name);
    must_be_whole(&list);
    char *text = must_copy(buffer_reader(&list));
    buffer_free(&list);
    json_decref(names);
    return text;
}

static void add_name(json_t *names, const char *name)
{
    struct hostname valid;

    if (name && hostname_parse(&valid, reader_of_text(name)))
        json_object_set_new(names, name, json_null());
}

static void add_other_names(json_t *names, const json_t *service)
{
    const char *unused;
    json_t *network;

    add_name(names, compose_text(service, "container_name"));
    add_name(names, compose_text(service, "hostname"));
    json_object_foreach (json_object_get(service, "networks"), unused, network) {
        const json_t *aliases = json_object_get(network, "aliases");

        for (size_t i = 0; i < json_array_size(aliases); i++)
            add_name(names, json_string_value(json_array_get(aliases, i)));
    }
}

char *compose_siblings(const json_t *model, const char *service)
{
    json_t *services = json_object_get(model, "services"), *names = json_object(), *sibling;
    const json_t *links = json_object_get(json_object_get(services, service), "links");
    const char *name;

    json_object_foreach (services, name, sibling) {
        if (strcmp(name, service) == 0)
            continue;
        add_name(names, name);
        add_other_names(names, sibling);
    }
    for (size_t i = 0; i < json_array_size(links); i++) {
        const char *link = json_string_value(json_array_get(links, i)), *colon = link ? strchr(link, ':') : NULL;

        add_name(names, colon ? colon + 1 : NULL);
    }
    return with_commas(names);
}

const json_t *compose_find_service(const json_t *model, const char *service, struct error *error)
{
    json_t *services = json_object_get(model, "services"), *found = json_object_get(services, service);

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

    char *others = with_commas(json_copy(services));
    error_set(error, "the compose files have no service \"%s\"", service);
    error_fix(error, "they have: %s", *others ? others : "none");
    free(others);
    return NULL;
}

const char *compose_joined_service(const json_t *model, const json_t *service)
{
    struct reader mode = reader_of_text(compose_text(service, "network_mode"));
    const json_t *other = reader_accept(&mode, "service:")
                              ? json_object_get(json_object_get(model, "services"), (const char *)mode.data)
                              : NULL;

    return json_is_object(other) && other != service ? (const char *)mode.data : NULL;
}

const json_t *compose_network_owner(const json_t *model, const json_t *service)
{
    const char *joined = compose_joined_service(model, service);

    return joined ? json_object_get(json_object_get(model, "services"), joined) : service;
}
