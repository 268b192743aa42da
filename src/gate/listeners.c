#include "gate/listeners.h"

#include "base/socket.h"
#include "gate/core.h"
#include "net/datagram.h"
#include "policy/schema.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct address loopback = {4, {127, 0, 0, 1}};

struct address_text listeners_format(const struct endpoint *endpoint)
{
    struct address_text text = endpoint_format(endpoint);

    if (endpoint->address.length == 0)
        snprintf(text.text, sizeof text.text, "*:%u", endpoint->port);
    return text;
}

static void adopt(struct gate *gate, int fd, enum listener_kind kind)
{
    struct listener *listener = &gate->listeners.all[gate->listeners.count++];

    *listener = (struct listener){.gate = gate, .kind = kind};
    ev_io_init(&listener->watcher, NULL, fd, EV_READ);
    /* Accepted sockets inherit it. */
    if (kind != LISTENER_DNS_UDP)
        socket_keep_alive(fd);
}

static bool explain_failure(const struct endpoint *endpoint, enum listener_kind kind, struct error *error)
{
    const char *flag = kind == LISTENER_PROXY ? "--proxy-listen" : "--listen";
    bool in_use = errno == EADDRINUSE;
    struct project holder;

    error_set_errno(error, "cannot listen on %s", endpoint_format(endpoint).text);
    if (!in_use)
        return error_fix(error, "choose another address or port with %s", flag);
    if (!project_holding_port(endpoint->port, &holder)) {
        error_set(error, "port %u is in use by another program", endpoint->port);
        return error_fix(error, "stop that program, or choose another port with %s", flag);
    }
    error_set(error, "port %u is held by the gate of %s", endpoint->port, holder.root[0] ? holder.root : holder.name);
    return error_fix(error, "stop it there with: snigate stop\nor give this project a port of its own: snigate init");
}

static bool bind_one(struct gate *gate, const struct endpoint *endpoint, enum listener_kind kind, struct error *error)
{
    int family = address_family(&endpoint->address);
    bool tcp = kind != LISTENER_DNS_UDP;
    int fd = socket_open(family, tcp ? SOCK_STREAM : SOCK_DGRAM);
    union socket_address address;
    socklen_t length = endpoint_to_socket(endpoint, &address);

    if (fd < 0 && errno == EAFNOSUPPORT && address_is_wildcard(&endpoint->address))
        return true;
    if (fd < 0 || (tcp && !socket_set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1)) ||
        (family == AF_INET6 && !socket_set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1)) ||
        ((!tcp || interfaces_have_bridges) && !datagram_ask_for_arrival(fd, family)) ||
        bind(fd, &address.any, length) != 0 || (tcp && listen(fd, SOMAXCONN) != 0)) {
        explain_failure(endpoint, kind, error);
        file_close(&fd);
        return false;
    }
    adopt(gate, fd, kind);
    return true;
}

/* No address means those of both families. */
static bool bind_all(struct gate *gate, struct endpoint endpoint, enum listener_kind kind, struct error *error)
{
    if (endpoint.address.length != 0)
        return bind_one(gate, &endpoint, kind, error);
    return bind_one(gate, &(struct endpoint){{.length = 4}, endpoint.port}, kind, error) &&
           bind_one(gate, &(struct endpoint){{.length = 16}, endpoint.port}, kind, error);
}

static bool read_flag(const char *flag, const char *text, struct endpoint *endpoint, struct error *error)
{
    if (setting_parse_endpoint(endpoint, reader_of_text(text)))
        return true;
    error_set(error, "%s: \"%s\" is neither a port nor an address with a port", flag, text);
    return error_fix(error, "write, for example: %s 127.0.0.1:19000", flag);
}

static bool is_safe_to_listen_on(const struct gate *gate, const struct endpoint *endpoint, struct error *error)
{
    const struct address *address = &endpoint->address;

    if (endpoint->port == 0 || address->length == 0 || gate_settings(gate)->client_count > 0 ||
        address_kind(address) == ADDRESS_LOOPBACK || interfaces_is_bridge_address(&gate->interfaces, address))
        return true;
    error_set(error, "listening on %s would make an open proxy, since `clients` is not set",
              endpoint_format(endpoint).text);
    return error_fix(error, "list the ranges to serve in the user's config.yaml, such as: clients: [192.168.1.0/24]\n"
                            "or give a port alone, to serve loopback and this host's containers");
}

static bool choose_endpoints(struct gate *gate, struct error *error)
{
    const struct gate_options *options = gate->options;
    const struct settings *settings = gate_settings(gate);
    struct listeners *listeners = &gate->listeners;
    bool proxy_off = options->proxy_listen ? strcmp(options->proxy_listen, "off") == 0 : settings->proxy_listen_off;

    listeners->main = settings->listen;
    listeners->proxy = settings->proxy_listen;
    if (options->project->port) {
        listeners->main.port = options->project->port;
        proxy_off |= !options->proxy_listen && !settings->proxy_listen_set;
    }
    if (options->listen && !read_flag("--listen", options->listen, &listeners->main, error))
        return false;
    if (proxy_off)
        listeners->proxy.port = 0;
    else if (options->proxy_listen && !read_flag("--proxy-listen", options->proxy_listen, &listeners->proxy, error))
        return false;
    if (listeners->main.address.length == 0 && !interfaces_have_bridges && settings->client_count == 0)
        listeners->main.address = loopback;
    return is_safe_to_listen_on(gate, &listeners->main, error) && is_safe_to_listen_on(gate, &listeners->proxy, error);
}

static bool adopt_given(struct gate *gate, const struct gate_socket *given, struct error *error)
{
    static const enum listener_kind kinds[] = {[GATE_SOCKET_TRANSPARENT] = LISTENER_TRANSPARENT,
                                               [GATE_SOCKET_PROXY] = LISTENER_PROXY,
                                               [GATE_SOCKET_DNS_UDP] = LISTENER_DNS_UDP};
    struct endpoint local;

    if (gate->listeners.count == LISTENERS_MAX || fcntl(given->fd, F_SETFL, O_NONBLOCK) != 0 ||
        !socket_local_endpoint(given->fd, &local) ||
        !(given->kind == GATE_SOCKET_DNS_UDP ? datagram_ask_for_arrival(given->fd, address_family(&local.address))
                                             : socket_set_option(given->fd, IPPROTO_TCP, TCP_NODELAY, 1)))
        return error_set_errno(error, "cannot serve the sandbox's socket");
    if (given->kind == GATE_SOCKET_PROXY)
        gate->listeners.proxy = local;
    adopt(gate, given->fd, kinds[given->kind]);
    return true;
}

enum exit_status listeners_open(struct gate *gate, struct error *error)
{
    struct listeners *listeners = &gate->listeners;

    for (size_t i = 0; i < gate->options->socket_count; i++)
        if (!adopt_given(gate, &gate->options->sockets[i], error))
            return EXIT_REFUSED;
    if (gate_is_private(gate))
        return EXIT_OK;
    if (!choose_endpoints(gate, error))
        return EXIT_USAGE;
    bool bound = bind_all(gate, listeners->main, LISTENER_MAIN, error) &&
                 bind_all(gate, listeners->main, LISTENER_DNS_UDP, error) &&
                 (listeners->proxy.port == 0 || bind_all(gate, listeners->proxy, LISTENER_PROXY, error));
    return bound ? EXIT_OK : EXIT_REFUSED;
}

void listeners_close(struct gate *gate)
{
    ev_timer_stop(gate->loop, &gate->listeners.resume_timer);
    while (gate->listeners.count > 0) {
        ev_io *watcher = &gate->listeners.all[--gate->listeners.count].watcher;

        ev_io_stop(gate->loop, watcher);
        close(watcher->fd);
    }
}

static bool reaches(const struct gate *gate, const struct endpoint *dialled, const struct endpoint *listener)
{
    if (dialled->port != listener->port)
        return false;
    struct address address = address_unwrapped(&dialled->address);
    if (address_is_wildcard(&address) || address_equal(&address, &listener->address))
        return true;
    return address_is_wildcard(&listener->address) &&
           (address_kind(&address) == ADDRESS_LOOPBACK || interfaces_own(&gate->interfaces, &address));
}

bool listeners_include(const struct gate *gate, const struct endpoint *endpoint)
{
    return endpoint->port != 0 &&
           (reaches(gate, endpoint, &gate->listeners.main) || reaches(gate, endpoint, &gate->listeners.proxy));
}
