/* Answers for the `direct` names, and passes every other query to the gate.
 * The engine's name server gets only questions that are written here, so the workload can send nothing through it,
 * and a sibling's addresses are in the rules before the workload learns them. */
#include "base/file.h"
#include "base/socket.h"
#include "setup/client.h"
#include "setup/rules.h"
#include "setup/service.h"

#include <ev.h>
#include <stdlib.h>
#include <string.h>

#define QUESTIONS_MAX 512
#define REFRESH_SECONDS 5.
#define SIBLING_TTL 1
#define DATAGRAM_MAX (4 * KIB)

struct question {
    ev_io gate; /* active if the question went to the gate */
    bool open, aged;
    struct endpoint client; /* none for a question of our own */
    struct dns_query query;
    struct hostname sibling;
    uint16_t id;
};

struct resolver {
    struct ev_loop *loop;
    ev_io clients, server;
    ev_timer refresh;
    struct nft nft;
    struct settings settings;
    struct addresses addresses[SETUP_DIRECT_MAX];
    struct question questions[QUESTIONS_MAX]; /* a ring: the oldest gives way */
    size_t next;
};

static void close_question(struct resolver *resolver, struct question *question)
{
    int fd = question->gate.fd;

    if (ev_is_active(&question->gate)) {
        ev_io_stop(resolver->loop, &question->gate);
        file_close(&fd);
    }
    question->open = false;
}

static struct question *open_question(struct resolver *resolver, const struct dns_query *query)
{
    struct question *question = &resolver->questions[resolver->next++ % QUESTIONS_MAX];

    close_question(resolver, question);
    *question = (struct question){.open = true, .query = *query};
    return question;
}

static void send_reply(struct resolver *resolver, struct question *question, struct reader reply)
{
    union socket_address client;
    socklen_t length = endpoint_to_socket(&question->client, &client);

    if (question->client.port)
        sendto(resolver->clients.fd, reply.data, reply.length, 0, &client.any, length);
    close_question(resolver, question);
}

static void answer(struct resolver *resolver, struct question *question, const struct lookup_reply *reply)
{
    struct buffer out = {0};

    dns_write_reply(&out, &question->query, reply->code, reply->addresses.items, reply->addresses.count, SIBLING_TTL);
    send_reply(resolver, question, buffer_reader(&out));
    buffer_free(&out);
}

static void fail(struct resolver *resolver, struct question *question)
{
    answer(resolver, question, &(struct lookup_reply){.code = DNS_SERVER_FAILURE});
}

static void on_gate_reply(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct question *question = CONTAINER_OF(watcher, struct question, gate);
    uint8_t reply[DATAGRAM_MAX];
    ssize_t length = recv(watcher->fd, reply, sizeof reply, 0);

    if (length > 0)
        send_reply(watcher->data, question, reader_of(reply, (size_t)length));
    else if (length == 0 || !socket_would_block())
        fail(watcher->data, question);
}

static void ask_gate(struct resolver *resolver, struct question *question, struct reader message)
{
    int fd = socket_open(AF_INET, SOCK_DGRAM);

    if (!client_connect(fd, &(struct endpoint){gate_by_redirect.address, DNS_PORT}) ||
        !socket_send_whole(fd, message)) {
        file_close(&fd);
        fail(resolver, question);
        return;
    }
    ev_io_init(&question->gate, on_gate_reply, fd, EV_READ);
    question->gate.data = resolver;
    ev_io_start(resolver->loop, &question->gate);
}

static uint16_t type_of(const struct address *address)
{
    return address->length == 4 ? DNS_TYPE_A : DNS_TYPE_AAAA;
}

/* Replaces the sibling's addresses of the question's type. */
static bool learn(struct resolver *resolver, const struct question *question, const struct addresses *found)
{
    for (size_t i = 0; i < resolver->settings.direct_count; i++) {
        struct addresses *known = &resolver->addresses[i], now = *found;

        if (!hostname_equal(&resolver->settings.direct[i].name, &question->sibling))
            continue;
        for (size_t j = 0; j < known->count; j++)
            if (type_of(&known->items[j]) != question->query.type)
                addresses_add(&now, &known->items[j]);
        *known = now;
    }
    return rules_set_siblings(&resolver->nft, &resolver->settings, resolver->addresses);
}

/* A later run of the helper may have changed the list. */
static void read_settings(struct resolver *resolver)
{
    struct settings memo = {0};
    struct error ignored;
    bool exists;

    if (!rules_read_memo(&resolver->nft, &memo, &exists, &ignored))
        return;
    if (!settings_same_direct(&memo, &resolver->settings))
        memset(resolver->addresses, 0, sizeof resolver->addresses);
    resolver->settings = memo;
}

static void on_server_reply(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct resolver *resolver = CONTAINER_OF(watcher, struct resolver, server);
    uint8_t message[DATAGRAM_MAX];
    ssize_t length = recv(watcher->fd, message, sizeof message, 0);
    struct lookup_reply reply;

    if (length < 0 || !lookup_read_reply(reader_of(message, (size_t)length), &reply))
        return;
    for (struct question *question = resolver->questions; question < &resolver->questions[QUESTIONS_MAX]; question++) {
        if (!question->open || !question->sibling.length || question->id != reply.id)
            continue;
        read_settings(resolver);
        if (learn(resolver, question, &reply.addresses))
            answer(resolver, question, &reply);
        else
            fail(resolver, question);
    }
}

static bool id_is_taken(const struct resolver *resolver, uint16_t id)
{
    for (size_t i = 0; i < QUESTIONS_MAX; i++)
        if (resolver->questions[i].open && resolver->questions[i].sibling.length && resolver->questions[i].id == id)
            return true;
    return false;
}

static void ask_server(struct resolver *resolver, struct question *question, const struct hostname *sibling)
{
    struct buffer query = {0};

    if (question->query.type != DNS_TYPE_A && question->query.type != DNS_TYPE_AAAA) {
        answer(resolver, question, &(struct lookup_reply){.code = DNS_OK});
        return;
    }
    /* With a shared id, one sibling's address would be opened on another's ports. */
    for (question->id = lookup_new_id(); id_is_taken(resolver, question->id);)
        question->id++;
    question->sibling = *sibling;
    lookup_write_query(&query, question->id, sibling, question->query.type);
    if (!socket_send_whole(resolver->server.fd, buffer_reader(&query)))
        fail(resolver, question);
    buffer_free(&query);
}

static const struct hostname *find_sibling(const struct settings *settings, const struct dns_query *query)
{
    for (size_t i = 0; query->problem == DNS_OK && i < settings->direct_count; i++)
        if (settings->direct[i].name.length && lookup_means(&query->name, &settings->direct[i].name))
            return &settings->direct[i].name;
    return NULL;
}

static void on_query(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct resolver *resolver = CONTAINER_OF(watcher, struct resolver, clients);
    uint8_t message[DNS_QUERY_MAX];
    union socket_address client = {0};
    ssize_t length = recvfrom(watcher->fd, message, sizeof message, 0, &client.any, &(socklen_t){sizeof client});
    struct dns_query query;

    if (length < 0 || !dns_read_query(reader_of(message, (size_t)length), &query))
        return;
    read_settings(resolver);

    const struct hostname *sibling = find_sibling(&resolver->settings, &query);
    struct question *question = open_question(resolver, &query);
    question->client = endpoint_from_socket(&client.any);
    if (sibling)
        ask_server(resolver, question, sibling);
    else
        ask_gate(resolver, question, reader_of(message, (size_t)length));
}

static void ask_again(struct resolver *resolver, size_t index, uint16_t type)
{
    ask_server(resolver, open_question(resolver, &(struct dns_query){.type = type}),
               &resolver->settings.direct[index].name);
}

static bool knows_type(const struct addresses *addresses, uint16_t type)
{
    for (size_t i = 0; i < addresses->count; i++)
        if (type_of(&addresses->items[i]) == type)
            return true;
    return false;
}

/* The engine gives a stopped sibling's address to the next container, so it must not stay open. */
static void on_refresh(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    static const uint16_t types[] = {DNS_TYPE_A, DNS_TYPE_AAAA};
    struct resolver *resolver = CONTAINER_OF(timer, struct resolver, refresh);

    read_settings(resolver);
    for (struct question *question = resolver->questions; question < &resolver->questions[QUESTIONS_MAX]; question++) {
        if (question->open && question->aged && question->sibling.length)
            learn(resolver, question, &(struct addresses){0});
        if (question->open && question->aged)
            fail(resolver, question);
        question->aged = true;
    }
    for (size_t i = 0; i < resolver->settings.direct_count; i++)
        for (size_t j = 0; j < COUNT_OF(types); j++)
            if (knows_type(&resolver->addresses[i], types[j]))
                ask_again(resolver, i, types[j]);
}

static void run(const int sockets[2])
{
    struct resolver *resolver = must_allocate(1, sizeof *resolver);

    resolver->loop = ev_loop_new(EVFLAG_NOENV);
    if (resolver->loop) {
        ev_io_init(&resolver->clients, on_query, sockets[0], EV_READ);
        ev_io_init(&resolver->server, on_server_reply, sockets[1], EV_READ);
        ev_timer_init(&resolver->refresh, on_refresh, REFRESH_SECONDS, REFRESH_SECONDS);
        ev_io_start(resolver->loop, &resolver->clients);
        ev_io_start(resolver->loop, &resolver->server);
        ev_timer_start(resolver->loop, &resolver->refresh);
        read_settings(resolver);
        for (size_t i = 0; i < resolver->settings.direct_count; i++)
            if (resolver->settings.direct[i].name.length)
                ask_again(resolver, i, DNS_TYPE_A);
        ev_run(resolver->loop, 0);
    }
    free(resolver);
}

bool resolver_open(struct service *service, const struct address *name_server)
{
    int clients = socket_open(AF_INET, SOCK_DGRAM), server = socket_open(AF_INET, SOCK_DGRAM);

    *service =
        (struct service){.sockets = {clients, server}, .name = "snigate-resolve", .run = run, .keeps_net_admin = true};
    if (!client_bind(clients, &(struct endpoint){{4, {127, 0, 0, 1}}, RESOLVER_PORT}) ||
        !client_bind(server, &(struct endpoint){.address.length = 4, .port = RESOLVER_SOURCE_PORT}) ||
        !client_connect(server, &(struct endpoint){*name_server, DNS_PORT}))
        service_close(service);
    return service->run != NULL;
}
