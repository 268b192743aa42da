/* Answers for the `direct` names, and passes every other query to the gate.
 * The engine's name server gets only questions that are written here, so the workload can send nothing through it,
 * and a sibling's addresses are in the rules before the workload learns them. */
#include "base/file.h"
#include "base/socket.h"
#include "setup/client.h"
#include "setup/rules.h"
#include "setup/service.h"

#include <errno.h>
#include <ev.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define QUESTIONS_MAX 512
#define REFRESH_SECONDS 5.
#define SIBLING_TTL 1
#define DATAGRAM_MAX (4 * KIB)

struct question {
    ev_io upstream; /* to the gate or the name server; active while the question is open */
    bool aged, over_tcp;
    struct endpoint client; /* none for a question of our own */
    struct dns_query query;
    struct hostname sibling; /* empty if the question went to the gate */
    uint16_t id;
};

struct resolver {
    struct ev_loop *loop;
    ev_io clients;
    ev_timer refresh;
    struct nft nft;
    struct settings settings;
    struct addresses addresses[SETUP_DIRECT_MAX];
    struct question questions[QUESTIONS_MAX]; /* a ring: the oldest gives way */
    size_t next;
};

static void send_reply(struct resolver *resolver, struct question *question, struct reader reply)
{
    union socket_address client;
    socklen_t length = endpoint_to_socket(&question->client, &client);

    if (question->client.port)
        sendto(resolver->clients.fd, reply.data, reply.length, 0, &client.any, length);
    if (ev_is_active(&question->upstream)) {
        ev_io_stop(resolver->loop, &question->upstream);
        close(question->upstream.fd);
    }
}

static void answer(struct resolver *resolver, struct question *question, const struct lookup_reply *reply)
{
    struct buffer out = {0};

    dns_write_reply(&out, &question->query, reply->code, reply->addresses.items, reply->addresses.count, SIBLING_TTL);
    send_reply(resolver, question, buffer_reader(&out));
    buffer_free(&out);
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

/* A sibling that cannot be confirmed is closed. */
static void fail(struct resolver *resolver, struct question *question)
{
    if (question->sibling.length)
        learn(resolver, question, &(struct addresses){0});
    answer(resolver, question, &(struct lookup_reply){.code = DNS_SERVER_FAILURE});
}

static struct question *open_question(struct resolver *resolver, const struct dns_query *query)
{
    struct question *question = &resolver->questions[resolver->next++ % QUESTIONS_MAX];

    if (ev_is_active(&question->upstream))
        fail(resolver, question);
    *question = (struct question){.query = *query};
    return question;
}

static bool take_server_reply(struct resolver *resolver, struct question *question, struct reader bytes)
{
    struct reader message = bytes;
    struct lookup_reply reply;

    read_settings(resolver);
    if ((question->over_tcp && !reader_vector16(&bytes, &message)) || !lookup_read_reply(message, &reply) ||
        reply.id != question->id)
        return false;
    lookup_keep_nearby(&reply.addresses);
    if (!learn(resolver, question, &reply.addresses))
        return false;
    answer(resolver, question, &reply);
    return true;
}

static bool send_own_query(struct question *question)
{
    struct buffer query = {0}, framed = {0};

    lookup_write_query(&query, question->id, &question->sibling, question->query.type);
    if (question->over_tcp)
        buffer_add(&framed, &(uint16_t){htons((uint16_t)query.length)}, sizeof(uint16_t));
    buffer_add_reader(&framed, buffer_reader(&query));
    bool sent = socket_send_whole(question->upstream.fd, buffer_reader(&framed));
    buffer_free(&query);
    buffer_free(&framed);
    return sent;
}

static void on_upstream(struct ev_loop *loop, ev_io *watcher, int events)
{
    struct question *question = CONTAINER_OF(watcher, struct question, upstream);
    uint8_t bytes[DATAGRAM_MAX];

    if (events & EV_WRITE) {
        ev_io_stop(loop, watcher);
        ev_io_set(watcher, watcher->fd, EV_READ);
        ev_io_start(loop, watcher);
        if (!send_own_query(question))
            fail(watcher->data, question);
        return;
    }
    ssize_t length = recv(watcher->fd, bytes, sizeof bytes, 0);
    if (length < 0 && socket_would_block())
        return;
    if (length > 0 && !question->sibling.length)
        send_reply(watcher->data, question, reader_of(bytes, (size_t)length));
    else if (length <= 0 || !take_server_reply(watcher->data, question, reader_of(bytes, (size_t)length)))
        fail(watcher->data, question);
}

/* Takes the socket. */
static void await(struct resolver *resolver, struct question *question, int fd, int events, bool under_way)
{
    if (!under_way) {
        file_close(&fd);
        fail(resolver, question);
        return;
    }
    ev_io_init(&question->upstream, on_upstream, fd, events);
    question->upstream.data = resolver;
    ev_io_start(resolver->loop, &question->upstream);
}

static void ask_gate(struct resolver *resolver, struct question *question, struct reader message)
{
    int fd = socket_open(AF_INET, SOCK_DGRAM);
    bool sent =
        client_connect(fd, &(struct endpoint){gate_by_redirect.address, DNS_PORT}) && socket_send_whole(fd, message);

    await(resolver, question, fd, EV_READ, sent);
}

static void ask_server(struct resolver *resolver, struct question *question, const struct hostname *sibling)
{
    struct endpoint server = {lookup_name_server(), DNS_PORT};

    if (question->query.type != DNS_TYPE_A && question->query.type != DNS_TYPE_AAAA) {
        answer(resolver, question, &(struct lookup_reply){.code = DNS_OK});
        return;
    }
    question->id = lookup_new_id();
    question->sibling = *sibling;
    /* Docker's is local, and any user can send a datagram from any local address. */
    question->over_tcp = range_contains(&docker_resolver, &server.address);

    int fd = socket_open(AF_INET, question->over_tcp ? SOCK_STREAM : SOCK_DGRAM);
    bool dialled =
        server.address.length && rules_mark_errand(fd) && (client_connect(fd, &server) || errno == EINPROGRESS);
    await(resolver, question, fd, EV_WRITE, dialled);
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
        if (ev_is_active(&question->upstream) && question->aged)
            fail(resolver, question);
        question->aged = true;
    }
    for (size_t i = 0; i < resolver->settings.direct_count; i++)
        for (size_t j = 0; j < COUNT_OF(types); j++)
            if (knows_type(&resolver->addresses[i], types[j]))
                ask_again(resolver, i, types[j]);
}

static void run(int listener)
{
    struct resolver *resolver = must_allocate(1, sizeof *resolver);

    resolver->loop = ev_loop_new(EVFLAG_NOENV);
    if (resolver->loop) {
        ev_io_init(&resolver->clients, on_query, listener, EV_READ);
        ev_timer_init(&resolver->refresh, on_refresh, REFRESH_SECONDS, REFRESH_SECONDS);
        ev_io_start(resolver->loop, &resolver->clients);
        ev_timer_start(resolver->loop, &resolver->refresh);
        read_settings(resolver);
        for (size_t i = 0; i < resolver->settings.direct_count; i++)
            if (resolver->settings.direct[i].name.length)
                ask_again(resolver, i, DNS_TYPE_A);
        ev_run(resolver->loop, 0);
    }
    free(resolver);
}

bool resolver_open(struct service *service)
{
    int fd = socket_open(AF_INET, SOCK_DGRAM);

    if (client_bind(fd, &(struct endpoint){{4, {127, 0, 0, 1}}, RESOLVER_PORT}))
        *service = (struct service){.socket = fd, .name = "snigate-resolve", .run = run, .keeps_net_admin = true};
    else
        file_close(&fd);
    return fd >= 0;
}
