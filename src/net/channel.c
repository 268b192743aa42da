#include "net/channel.h"

#include <string.h>
#include <sys/time.h>

void channel_set_timer(struct channel *channel)
{
    struct timeval space, *left = ares_timeout(channel->ares, NULL, &space);

    ev_timer_stop(channel->loop, &channel->timer);
    if (left) {
        ev_timer_set(&channel->timer, (double)left->tv_sec + (double)left->tv_usec / 1e6 + 0.001, 0);
        ev_timer_start(channel->loop, &channel->timer);
    }
}

static void on_timer(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct channel *channel = CONTAINER_OF(timer, struct channel, timer);

    ares_process_fd(channel->ares, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
    channel_set_timer(channel);
}

static void on_socket(UNUSED struct ev_loop *loop, ev_io *watcher, int events)
{
    struct channel *channel = watcher->data;

    ares_process_fd(channel->ares, events & EV_READ ? watcher->fd : ARES_SOCKET_BAD,
                    events & EV_WRITE ? watcher->fd : ARES_SOCKET_BAD);
    channel_set_timer(channel);
}

static void on_socket_state(void *context, ares_socket_t fd, int readable, int writable)
{
    struct channel *channel = context;
    ev_io *vacant = NULL;

    for (size_t i = 0; i < COUNT_OF(channel->sockets); i++) {
        if (channel->sockets[i].fd == fd)
            ev_io_stop(channel->loop, &channel->sockets[i]);
        if (!ev_is_active(&channel->sockets[i]))
            vacant = &channel->sockets[i];
    }
    if (vacant && (readable || writable)) {
        ev_io_init(vacant, on_socket, fd, (readable ? EV_READ : 0) | (writable ? EV_WRITE : 0));
        vacant->data = channel;
        ev_io_start(channel->loop, vacant);
    }
}

static bool set_servers(struct channel *channel, const struct endpoint *servers, size_t count)
{
    struct ares_addr_port_node nodes[SETTINGS_LIST_MAX] = {0};

    for (size_t i = 0; i < count; i++) {
        nodes[i].next = i + 1 < count ? &nodes[i + 1] : NULL;
        nodes[i].family = address_family(&servers[i].address);
        nodes[i].udp_port = nodes[i].tcp_port = servers[i].port;
        memcpy(&nodes[i].addr, servers[i].address.bytes, servers[i].address.length);
    }
    return ares_set_servers_ports(channel->ares, nodes) == ARES_SUCCESS;
}

bool channel_open(struct channel *channel, struct ev_loop *loop, const struct channel_source *source)
{
    char lookups[] = {source->hosts_file ? 'f' : 'b', '\0'};
    struct ares_options options = {.flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES,
                                   .timeout = 1000,
                                   .tries = 3,
                                   .lookups = lookups,
                                   .resolvconf_path = (char *)source->resolv_conf,
                                   .sock_state_cb = on_socket_state,
                                   .sock_state_cb_data = channel};
    const int given = ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_LOOKUPS | ARES_OPT_DOMAINS |
                      ARES_OPT_RESOLVCONF | ARES_OPT_SOCK_STATE_CB;

    *channel = (struct channel){.loop = loop};
    ev_timer_init(&channel->timer, on_timer, 0, 0);
    if (ares_init_options(&channel->ares, &options, given) != ARES_SUCCESS)
        channel->ares = NULL;
    else if (source->server_count > 0 && !set_servers(channel, source->servers, source->server_count))
        channel_close(channel);
    return channel->ares != NULL;
}

void channel_close(struct channel *channel)
{
    if (!channel->ares)
        return;
    ares_destroy(channel->ares);
    ev_timer_stop(channel->loop, &channel->timer);
    channel->ares = NULL;
}
