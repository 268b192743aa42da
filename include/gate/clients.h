/* Who may use the gate, and how much of it each of them holds. A client is a source address. */
#pragma once

#include "base/address.h"
#include "base/list.h"

#define CLIENT_BUCKETS 256

struct gate;

struct client {
    struct client *next_in_bucket;
    struct list link; /* least recently seen first */
    struct address address;
    size_t connections, questions, asks; /* while any is above 0, the record stays */
    size_t unfinished_count;
    struct list unfinished; /* its sessions that have yet to name a target, oldest first */
    struct refusals *refusals;
};

struct clients {
    struct client *buckets[CLIENT_BUCKETS];
    struct list all;
    size_t count, connections, unfinished_count;
    size_t open_most, unfinished_most; /* as the descriptors allow, at two for each */
    struct client stranger;            /* stands for all who are not admitted, so that they cost no memory */
};

void clients_init(struct clients *clients);
void clients_free(struct gate *gate);
void clients_tick(struct gate *gate);

/* Whether it is served wherever its packets arrive, or else only if they arrive on a container bridge. */
enum admission {
    ADMITTED,
    ADMITTED_FROM_BRIDGE,
    NOT_ADMITTED,
};

enum admission clients_admission(const struct gate *gate, const struct address *address);
/* Whether it is served on this TCP connection. */
bool clients_admit(const struct gate *gate, const struct address *address, int fd, bool on_proxy_port);
/* NULL when memory is short. */
MUST_USE struct client *clients_find(struct gate *gate, const struct address *address);
struct client *clients_stranger(struct gate *gate, const struct address *address);

/* Whether the client, its newest connection counted, leaves enough for the others. */
bool client_is_within_share(const struct gate *gate, const struct client *client);
void client_count_connection(struct gate *gate, struct client *client, int change);
/* The client with the most unfinished sessions, or NULL if there are none. */
struct client *clients_slowest(const struct clients *clients);
