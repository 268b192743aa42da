#include "gate/clients.h"

#include "base/hash.h"
#include "gate/core.h"
#include "gate/report.h"

#include <stdlib.h>
#include <sys/resource.h>

#define UNFINISHED_MAX 1024
#define IDLE_CLIENTS_MAX 1024
/* macOS refuses a limit above 10240 on some releases, hence the steps. */
static const rlim_t descriptor_goals[] = {262144, 24576, 10240};
/* For listeners, pipes, spares, the resolver and the control socket. */
#define DESCRIPTORS_KEPT 128

static size_t raise_descriptor_limit(void)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    for (size_t i = 0; i < COUNT_OF(descriptor_goals); i++) {
        struct rlimit wanted = {smaller_of(descriptor_goals[i], limit.rlim_max), limit.rlim_max};

        if (setrlimit(RLIMIT_NOFILE, &wanted) == 0)
            return wanted.rlim_cur;
    }
    return limit.rlim_cur;
}

void clients_init(struct clients *clients)
{
    size_t descriptors = raise_descriptor_limit();
    size_t pairs = (descriptors - smaller_of(DESCRIPTORS_KEPT, descriptors / 2)) / 2;
    size_t unfinished_most = smaller_of(UNFINISHED_MAX, pairs / 4);

    *clients = (struct clients){.unfinished_most = unfinished_most, .open_most = pairs - unfinished_most};
    list_init(&clients->all);
}

static struct client **find_slot(struct clients *clients, const struct address *address)
{
    struct client **slot = &clients->buckets[hash_bytes(reader_of(address->bytes, address->length)) % CLIENT_BUCKETS];

    while (*slot && !address_equal(&(*slot)->address, address))
        slot = &(*slot)->next_in_bucket;
    return slot;
}

static void forget(struct gate *gate, struct client *client)
{
    report_flush(gate, client);
    *find_slot(&gate->clients, &client->address) = client->next_in_bucket;
    list_remove(&client->link);
    gate->clients.count--;
    free(client->refusals);
    free(client);
}

void clients_free(struct gate *gate)
{
    LIST_EACH (link, &gate->clients.all)
        forget(gate, CONTAINER_OF(link, struct client, link));
    report_flush(gate, &gate->clients.stranger);
    free(gate->clients.stranger.refusals);
}

void clients_tick(struct gate *gate)
{
    LIST_EACH (link, &gate->clients.all)
        report_flush(gate, CONTAINER_OF(link, struct client, link));
    report_flush(gate, &gate->clients.stranger);
}

static void forget_idle(struct gate *gate)
{
    LIST_EACH (link, &gate->clients.all) {
        struct client *client = CONTAINER_OF(link, struct client, link);

        if (gate->clients.count < IDLE_CLIENTS_MAX + gate->clients.connections)
            return;
        if (client->connections == 0 && client->questions == 0)
            forget(gate, client);
    }
}

struct client *clients_find(struct gate *gate, const struct address *address)
{
    struct clients *clients = &gate->clients;
    struct client *client = *find_slot(clients, address);

    if (client) {
        list_remove(&client->link);
    } else {
        forget_idle(gate);
        client = calloc(1, sizeof *client);
        if (!client)
            return NULL;
        client->address = *address;
        list_init(&client->unfinished);
        *find_slot(clients, address) = client;
        clients->count++;
    }
    list_append(&clients->all, &client->link);
    return client;
}

struct client *clients_stranger(struct gate *gate, const struct address *address)
{
    gate->clients.stranger.address = *address;
    return &gate->clients.stranger;
}

enum admission clients_admission(const struct gate *gate, const struct address *address)
{
    const struct settings *settings = gate_settings(gate);

    if (gate_is_private(gate))
        return ADMITTED;
    for (size_t i = 0; i < settings->client_count; i++)
        if (range_contains(&settings->clients[i], address))
            return ADMITTED;
    if (settings->client_count > 0)
        return NOT_ADMITTED;
    if (address_kind(address) == ADDRESS_LOOPBACK || interfaces_own(&gate->interfaces, address))
        return ADMITTED;
    return ADMITTED_FROM_BRIDGE;
}

bool clients_admit(const struct gate *gate, const struct address *address, int fd, bool on_proxy_port)
{
    enum admission admission = clients_admission(gate, address);

    if (admission == ADMITTED_FROM_BRIDGE)
        return interfaces_is_bridge(&gate->interfaces, interfaces_arrival(fd, address_family(address)));
    return admission == ADMITTED || (on_proxy_port && address_kind(address) == ADDRESS_LOOPBACK);
}

bool client_is_within_share(const struct gate *gate, const struct client *client)
{
    const struct clients *clients = &gate->clients;
    uint32_t most = gate_settings(gate)->connections_most;
    size_t open = clients->connections - clients->unfinished_count;

    if (open > clients->open_most || (most && open > most))
        return false;
    /* Alone, a client may take four fifths; the next four fifths of the rest, and so on. */
    return client->connections - client->unfinished_count <= 4 * (clients->open_most - open) + 1;
}

void client_count_connection(struct gate *gate, struct client *client, int change)
{
    client->connections += (size_t)change;
    gate->clients.connections += (size_t)change;
}

struct client *clients_slowest(const struct clients *clients)
{
    struct client *slowest = NULL;

    LIST_EACH (link, &clients->all) {
        struct client *client = CONTAINER_OF(link, struct client, link);

        if (client->unfinished_count > (slowest ? slowest->unfinished_count : 0))
            slowest = client;
    }
    return slowest;
}
