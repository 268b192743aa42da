/* The CLEARANCE_* variables, which belong to the user's layer. One that is empty counts as unset. */
#include "policy/hostfile.h"
#include "policy/schema.h"

#include <stdlib.h>

static struct reader variable(const char *name)
{
    const char *value = getenv(name);

    return reader_trimmed(reader_of_text(value ? value : ""));
}

static bool bad_value(const char *name, const char *expected, struct error *error)
{
    error_set(error, "%s: \"%s\" is not %s", name, getenv(name), expected);
    return error_fix(error, "correct the variable, or unset it");
}

static bool read_ports(struct port_set *ports, struct error *error)
{
    struct reader rest = variable("CLEARANCE_ALLOW_PORTS"), word;

    if (reader_done(&rest))
        rest = reader_of_text("443");
    while (text_next_word(&rest, &word))
        if (!port_set_add(ports, word, error))
            return error_prefix(error, "CLEARANCE_ALLOW_PORTS: ");
    return ports->count > 0 || bad_value("CLEARANCE_ALLOW_PORTS", "a list of ports", error);
}

static bool read_hosts(struct loader *loader)
{
    const char *hosts = getenv("CLEARANCE_ALLOW_HOSTS");
    struct reader files = variable("CLEARANCE_ALLOW_HOSTS_FILES"), path;
    struct port_set ports = {0};
    struct destination to = {LAYER_USER, LIST_ALLOW, &ports};
    size_t count = 0;

    if (!read_ports(&ports, loader->error) ||
        (hosts && !loader_add_words(loader, "CLEARANCE_ALLOW_HOSTS", hosts, &to, &count)))
        return false;
    while (reader_field(&files, ':', &path)) {
        path = reader_trimmed(path);
        if (!reader_done(&path) && !loader_add_host_file(loader, path, &to, &count))
            return error_prefix(loader->error, "CLEARANCE_ALLOW_HOSTS_FILES: ");
    }
    if (count > 0) {
        builder_set_fallback(loader->builder, &(struct place){LAYER_USER, "CLEARANCE_ALLOW_HOSTS", 0}, EFFECT_DENY);
        loader->found = true;
    }
    return true;
}

static bool read_listener(struct settings *settings, struct error *error)
{
    struct reader host = variable("CLEARANCE_LISTEN_HOST"), port = variable("CLEARANCE_PORT");
    struct endpoint endpoint = {0};

    if (!reader_done(&host)) {
        if (!setting_parse_endpoint(&endpoint, host) || endpoint.port != 0)
            return bad_value("CLEARANCE_LISTEN_HOST", "an address", error);
        settings->proxy_listen.address = endpoint.address;
    }
    if (!reader_done(&port) && !port_parse(&settings->proxy_listen.port, port))
        return bad_value("CLEARANCE_PORT", "a port from 1 to 65535", error);
    if (!reader_done(&host) || !reader_done(&port)) {
        settings->proxy_listen_set = true;
        settings->proxy_listen_off = false;
    }
    return true;
}

static bool read_limit(const char *name, bool may_be_zero, uint32_t *limit, struct error *error)
{
    struct reader text = variable(name);
    uint64_t value;

    if (reader_done(&text))
        return true;
    if (!reader_decimal(text, UINT64_MAX, &value) || (value == 0 && !may_be_zero))
        return bad_value(name, may_be_zero ? "a whole number" : "a whole number above 0", error);
    /* In the settings, 0 means no limit. */
    *limit = value == 0 ? 1 : value > UINT32_MAX ? UINT32_MAX : (uint32_t)value;
    return true;
}

static bool read_private(struct loader *loader)
{
    const char *name = "CLEARANCE_ALLOW_PRIVATE_IPS", *value = getenv(name);
    struct destination to = {LAYER_USER, LIST_PRIVATE, &(struct port_set){0}};
    size_t count = 0;

    return !value || !reader_equals(reader_of_text(value), "1") ||
           loader_add_words(loader, name, "0.0.0.0/0 ::/0", &to, &count);
}

bool clearance_read(struct loader *loader)
{
    struct settings *settings = builder_settings(loader->builder);

    return read_hosts(loader) && read_private(loader) && read_listener(settings, loader->error) &&
           read_limit("CLEARANCE_DNS_TTL_MS", true, &settings->dns_ttl_most_ms, loader->error) &&
           read_limit("CLEARANCE_IDLE_TIMEOUT_MS", false, &settings->idle_timeout_ms, loader->error) &&
           read_limit("CLEARANCE_MAX_SOCKETS", false, &settings->connections_most, loader->error);
}
