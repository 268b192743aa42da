/* The host-facing keys. For each, the last layer that sets it decides. */
#include "policy/hostfile.h"
#include "policy/schema.h"

#include <stdlib.h>
#include <string.h>

#define CREDENTIALS_FILE_MAX (4 * KIB)

static struct settings *settings_of(struct config *config)
{
    return builder_settings(config->loader->builder);
}

bool setting_parse_boolean(bool *value, struct reader text)
{
    static const char *const words[][2] = {{"false", "true"}, {"no", "yes"}, {"off", "on"}};

    for (size_t i = 0; i < COUNT_OF(words); i++) {
        *value = reader_equals_nocase(text, words[i][true]);
        if (*value || reader_equals_nocase(text, words[i][false]))
            return true;
    }
    return false;
}

bool setting_parse_endpoint(struct endpoint *endpoint, struct reader text)
{
    struct reader port = text;
    struct target target;

    if (reader_accept(&port, "*:")) {
        endpoint->address = (struct address){0};
        return port_parse(&endpoint->port, port);
    }
    reader_accept(&port, ":");
    if (port_parse(&endpoint->port, port))
        return true;
    if (!target_parse(&target, text, endpoint->port))
        return false;
    endpoint->port = target.port;
    endpoint->address = target_is_name(&target) ? (struct address){4, {127, 0, 0, 1}} : target.address;
    return target_is_address(&target) || strcmp(target.name.text, "localhost") == 0;
}

static bool not_an_endpoint(struct reader value, const char *example, struct error *error)
{
    error_set(error, "\"%.*s\" is not an address and a port", READER_PRINTF(value));
    return error_fix(error, "write, for example: %s", example);
}

bool setting_read_listen(struct config *config, struct reader value, struct error *error)
{
    struct settings *settings = settings_of(config);

    settings->listen_set = true;
    return setting_parse_endpoint(&settings->listen, value) || not_an_endpoint(value, "127.0.0.1:19287", error);
}

bool setting_read_proxy_listen(struct config *config, struct reader value, struct error *error)
{
    struct settings *settings = settings_of(config);
    bool on;

    settings->proxy_listen_set = true;
    if (setting_parse_boolean(&on, value)) {
        settings->proxy_listen_off = !on;
        return true;
    }
    settings->proxy_listen_off = false;
    return setting_parse_endpoint(&settings->proxy_listen, value) ||
           not_an_endpoint(value, "127.0.0.1:19999, or off", error);
}

static bool has_room(size_t count, struct error *error)
{
    return count < SETTINGS_LIST_MAX || error_set(error, "the list is past the limit of %d entries", SETTINGS_LIST_MAX);
}

void setting_begin_clients(struct config *config)
{
    settings_of(config)->client_count = 0;
}

bool setting_read_client(struct config *config, struct reader value, struct error *error)
{
    struct settings *settings = settings_of(config);
    struct rule rule;

    if (!has_room(settings->client_count, error) || !rule_parse(&rule, value, error))
        return false;
    if (rule.kind != RULE_RANGE || rule.port != 0) {
        error_set(error, "\"%.*s\" is not an address or a range", READER_PRINTF(value));
        return error_fix(error, "write, for example: 192.168.1.0/24");
    }
    settings->clients[settings->client_count++] = rule.range;
    return true;
}

void setting_begin_dns_servers(struct config *config)
{
    settings_of(config)->dns_server_count = 0;
}

bool setting_read_dns_server(struct config *config, struct reader value, struct error *error)
{
    struct settings *settings = settings_of(config);

    if (!has_room(settings->dns_server_count, error))
        return false;

    struct endpoint *server = &settings->dns_servers[settings->dns_server_count++];
    server->address = (struct address){0};
    server->port = 53;
    return (setting_parse_endpoint(server, value) && server->address.length != 0) ||
           not_an_endpoint(value, "10.0.0.53, or 10.0.0.53:5353", error);
}

/* No message quotes the value, which may hold a password. */
bool setting_read_upstream(struct config *config, struct reader value, struct error *error)
{
    struct target *proxy = &settings_of(config)->upstream_proxy;
    struct reader rest = value, scheme;
    bool is_url = reader_until(&rest, ':', &scheme) && reader_accept(&rest, "//"), on;

    memset(proxy, 0, sizeof *proxy);
    if (setting_parse_boolean(&on, value) && !on)
        return true;
    if (reader_contains(value, '@')) {
        error_set(error, "`upstream_proxy` holds a login, which does not belong in this file");
        return error_fix(error, "put user:password in a file that `upstream_credentials_file` names,\n"
                                "or in a variable that `upstream_credentials_env` names");
    }
    reader_accept_suffix(&rest, "/");
    if (is_url ? reader_equals_nocase(scheme, "http") && target_parse(proxy, rest, 80)
               : target_parse(proxy, value, 0) && proxy->port != 0)
        return true;
    error_set(error, "`upstream_proxy` is not the host and port of a plain HTTP proxy");
    return error_fix(error, "write, for example: http://proxy.example.com:3128");
}

static bool is_printable(uint8_t byte)
{
    return byte >= ' ' && byte != 0x7f;
}

static bool store_credentials(struct config *config, struct reader text, const char *source, struct error *error)
{
    char *stored = settings_of(config)->upstream_credentials;
    size_t room = sizeof settings_of(config)->upstream_credentials;

    reader_accept(&text, UTF8_BOM);

    struct reader login = reader_while(&text, is_printable);
    memset(stored, 0, room);
    if (reader_trimmed(text).length == 0 && reader_contains(login, ':') && login.length < room &&
        reader_copy(&login, stored, login.length))
        return true;
    error_set(error, "%s does not hold a login for the upstream proxy", source);
    return error_fix(error, "it must be one line of the form user:password, under %zu bytes", room);
}

/* Not an error, since commands that dial nothing, such as hooks, run where the login is rightly absent. */
static bool do_without_credentials(struct config *config, const char *source)
{
    loader_notice(config->loader, "%s:%u: %s is missing, so the upstream proxy gets no login", config->place.file,
                  config->place.line, source);
    return true;
}

/* The file is no part of the policy, so it is read directly: it must never be shown in a diff or kept for approval. */
static bool read_credentials(struct config *config, const char *path, struct error *error)
{
    const char *root = config->loader->sources->project_root;
    char *real = realpath(path, NULL);
    bool exposed = root && (path_is_within(path, root) || (real && path_is_within(real, root)));
    struct buffer text = {0};

    free(real);
    if (exposed) {
        error_set(error, "%s is inside the project, where the workload can read it", path);
        return error_fix(error, "move it beside %s", config->place.file);
    }

    enum file_status status = file_read(path, CREDENTIALS_FILE_MAX, &text, error);
    bool read = status == FILE_OK ? store_credentials(config, buffer_reader(&text), path, error)
                                  : status == FILE_MISSING && do_without_credentials(config, path);
    buffer_free(&text);
    return read;
}

bool setting_read_credentials_file(struct config *config, struct reader value, struct error *error)
{
    if (reader_contains(value, ':'))
        return error_set(error, "`upstream_credentials_file` takes the name of a file, and not the login itself");

    char *path = loader_resolve(config->loader, value, config->place.file);
    bool read = path && read_credentials(config, path, error);
    free(path);
    return read;
}

static bool is_within_variable_name(uint8_t byte)
{
    return byte == '_' || (byte >= '0' && byte <= '9') || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

bool setting_read_credentials_env(struct config *config, struct reader value, struct error *error)
{
    struct reader word = reader_while(&value, is_within_variable_name);

    if (!reader_done(&value)) {
        error_set(error, "`upstream_credentials_env` takes the name of a variable, and not the login itself");
        return error_fix(error, "write, for example: upstream_credentials_env: PROXY_LOGIN");
    }

    char *name = must_copy(word);
    const char *login = getenv(name);
    bool read = login && *login ? store_credentials(config, reader_of_text(login), name, error)
                                : do_without_credentials(config, name);
    free(name);
    return read;
}

bool setting_read_log(struct config *config, struct reader value, struct error *error)
{
    struct settings *settings = settings_of(config);
    char *path =
        reader_equals(value, "-") ? must_copy(value) : loader_resolve(config->loader, value, config->place.file);
    bool fits = path && (strlen(path) < sizeof settings->log || error_set(error, "the path is too long"));

    if (fits)
        memcpy(settings->log, path, strlen(path) + 1);
    free(path);
    return fits;
}
