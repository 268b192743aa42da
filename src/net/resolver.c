#include "net/resolver.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "net/channel.h"
#include "net/resolv_conf.h"

#include <stdlib.h>
#include <string.h>

#define BUCKETS 1024
#define QUERIES_MAX 4096
/* A lookup that is cancelled stays in flight, and counts until it ends. */
#define IN_FLIGHT_AN_ASKER_MAX 1024
#define ASKER_BUCKETS 1021
#define TTL_MOST 300.0
/* For the hosts file and for a missing name, which come with no TTL. */
#define TTL_BRIEF 1.0
/* How long one family's answer waits for the other's: RFC 8305, section 3. */
#define RESOLUTION_DELAY 0.05
#define BUSY_USES 2
#define CLASS_INTERNET 1

struct entry {
    struct resolver *resolver;
    struct entry *next_in_bucket;
    struct list by_use, waiters;
    struct hostname name;
    struct resolution answer, arriving;
    unsigned questions;  /* in flight */
    unsigned uses;       /* since the last fetch */
    unsigned *in_flight; /* the count of the asker who last had it fetched */
    bool unpublished;
    /* Publishes what has arrived, and later refreshes it. So no waiter's code runs inside c-ares. */
    ev_timer timer;
};

struct query {
    struct resolver *resolver;
    struct list waiters;
    struct buffer reply;
    unsigned *in_flight;
    ev_timer timer;
    struct list link;
};

struct resolver {
    struct ev_loop *loop;
    struct channel hosts, dns;
    struct resolv_conf resolv_conf;
    struct endpoint servers[SETTINGS_LIST_MAX];
    size_t server_count, entry_count, query_count;
    double ttl_most;
    struct list by_use, queries;
    struct entry *buckets[BUCKETS];
    unsigned in_flight[ASKER_BUCKETS];
};

static const struct resolution failure = {.status = RESOLVER_FAILED};

static void set_timer(struct resolver *resolver, ev_timer *timer, double seconds)
{
    ev_timer_stop(resolver->loop, timer);
    ev_timer_set(timer, seconds, 0);
    ev_timer_start(resolver->loop, timer);
}

static struct lookup *next_waiter(struct list *waiters)
{
    struct list *link = waiters->next;

    if (link == waiters)
        return NULL;
    list_remove(link);
    return CONTAINER_OF(link, struct lookup, link);
}

bool lookup_is_waiting(const struct lookup *lookup)
{
    return lookup->link.next && !list_is_empty(&lookup->link);
}

void lookup_cancel(struct lookup *lookup)
{
    if (lookup_is_waiting(lookup))
        list_remove(&lookup->link);
}

/* The asker's count, or NULL if it has no room for more. Askers may be gone before their lookups end, so the counts
 * are ours. */
static unsigned *room_in_flight(struct resolver *resolver, const struct lookup *lookup)
{
    unsigned *count = &resolver->in_flight[(uintptr_t)lookup->asker % ASKER_BUCKETS];

    return *count < IN_FLIGHT_AN_ASKER_MAX ? count : NULL;
}

static void expire_within(struct resolution *resolution, double seconds)
{
    double expires = clock_seconds() + seconds;

    if (expires < resolution->expires)
        resolution->expires = expires;
}

/* IPv6 goes first (RFC 8305, section 4), and neither family crowds the other out. */
static void add_addresses(struct resolution *resolution, const struct ares_addrinfo *found)
{
    size_t of_family[2] = {0};

    for (const struct ares_addrinfo_node *node = found->nodes; node; node = node->ai_next) {
        bool v6 = node->ai_family == AF_INET6;
        size_t place = v6 ? of_family[v6] : resolution->count;
        struct address *addresses = resolution->addresses;

        if (of_family[v6] == DIAL_ADDRESSES_MAX / 2 || resolution->count == DIAL_ADDRESSES_MAX)
            continue;
        memmove(&addresses[place + 1], &addresses[place], (resolution->count - place) * sizeof *addresses);
        addresses[place] = endpoint_from_socket(node->ai_addr).address;
        of_family[v6]++;
        resolution->count++;
        resolution->status = RESOLVED;
    }
}

static void on_hosts_answer(void *context, int status, UNUSED int timeouts, struct ares_addrinfo *found)
{
    struct entry *entry = context;

    if (status == ARES_SUCCESS)
        add_addresses(&entry->arriving, found);
    if (found)
        ares_freeaddrinfo(found);
}

static void on_dns_answer(void *context, int status, UNUSED int timeouts, struct ares_addrinfo *found)
{
    struct entry *entry = context;
    struct resolution *arriving = &entry->arriving;

    if (status == ARES_SUCCESS && found->nodes) {
        add_addresses(arriving, found);
        for (const struct ares_addrinfo_node *node = found->nodes; node; node = node->ai_next)
            expire_within(arriving, node->ai_ttl);
        for (const struct ares_addrinfo_cname *alias = found->cnames; alias; alias = alias->next)
            expire_within(arriving, alias->ttl);
    } else if (status == ARES_SUCCESS || status == ARES_ENODATA) {
        if (arriving->status == RESOLVED_NO_NAME)
            arriving->status = RESOLVED_NO_ADDRESS;
    } else if (status != ARES_ENOTFOUND) {
        /* The family that failed may be the only one that this host can reach. */
        expire_within(arriving, TTL_BRIEF);
        if (arriving->status != RESOLVED)
            arriving->status = RESOLVER_FAILED;
    }
    if (found)
        ares_freeaddrinfo(found);
    arriving->partial = --entry->questions > 0;
    *entry->in_flight -= !arriving->partial;
    entry->unpublished = true;
    if (entry->questions == 0 || arriving->count > 0)
        set_timer(entry->resolver, &entry->timer, entry->questions == 0 ? 0 : RESOLUTION_DELAY);
}

static void fetch(struct entry *entry)
{
    struct resolver *resolver = entry->resolver;
    struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT, .ai_family = AF_UNSPEC};

    ev_timer_stop(resolver->loop, &entry->timer);
    entry->arriving = (struct resolution){.status = RESOLVED_NO_NAME, .expires = clock_seconds() + resolver->ttl_most};
    entry->uses = 0;
    entry->unpublished = true;
    if (resolver->hosts.ares)
        ares_getaddrinfo(resolver->hosts.ares, entry->name.text, NULL, &hints, on_hosts_answer, entry);
    if (entry->arriving.count > 0 || !resolver->dns.ares) {
        if (entry->arriving.count == 0)
            entry->arriving.status = RESOLVER_FAILED;
        expire_within(&entry->arriving, TTL_BRIEF);
        set_timer(resolver, &entry->timer, 0);
        return;
    }
    entry->questions = 2;
    ++*entry->in_flight;
    hints.ai_family = AF_INET6;
    ares_getaddrinfo(resolver->dns.ares, entry->name.text, NULL, &hints, on_dns_answer, entry);
    hints.ai_family = AF_INET;
    ares_getaddrinfo(resolver->dns.ares, entry->name.text, NULL, &hints, on_dns_answer, entry);
    channel_set_timer(&resolver->dns);
}

static void publish(struct entry *entry)
{
    struct resolution answer = entry->arriving;
    double now = clock_seconds();
    struct list waiters;

    entry->unpublished = false;
    if (answer.status != RESOLVED)
        expire_within(&answer, answer.status == RESOLVER_FAILED ? 0 : TTL_BRIEF);
    /* A refresh that failed, or is half done, leaves the old answer until its time is up. */
    if (answer.status != RESOLVER_FAILED && !(answer.partial && now < entry->answer.expires))
        entry->answer = answer;
    if (answer.status == RESOLVED && entry->questions == 0 && answer.expires - now > TTL_BRIEF)
        set_timer(entry->resolver, &entry->timer, (answer.expires - now) * 0.8);

    /* A waiter may queue here again, or have the entry evicted. */
    list_init(&waiters);
    for (struct lookup *lookup; (lookup = next_waiter(&entry->waiters));)
        list_append(&waiters, &lookup->link);
    for (struct lookup *lookup; (lookup = next_waiter(&waiters));)
        lookup->resolved(lookup, &answer);
}

static void on_entry_timer(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct entry *entry = CONTAINER_OF(timer, struct entry, timer);

    if (entry->unpublished)
        publish(entry);
    else if (entry->uses >= BUSY_USES)
        fetch(entry);
}

static struct entry **find_slot(struct resolver *resolver, const struct hostname *name)
{
    struct entry **slot = &resolver->buckets[hash_bytes(reader_of(name->text, name->length)) % BUCKETS];

    while (*slot && !hostname_equal(&(*slot)->name, name))
        slot = &(*slot)->next_in_bucket;
    return slot;
}

static void free_entry(struct entry *entry)
{
    *find_slot(entry->resolver, &entry->name) = entry->next_in_bucket;
    ev_timer_stop(entry->resolver->loop, &entry->timer);
    list_remove(&entry->by_use);
    entry->resolver->entry_count--;
    free(entry);
}

static bool is_fetching(const struct entry *entry)
{
    return entry->questions > 0 || entry->unpublished;
}

static bool make_room(struct resolver *resolver)
{
    LIST_EACH (link, &resolver->by_use) {
        if (resolver->entry_count < RESOLVER_CACHE_MAX)
            break;
        if (!is_fetching(CONTAINER_OF(link, struct entry, by_use)))
            free_entry(CONTAINER_OF(link, struct entry, by_use));
    }
    return resolver->entry_count < RESOLVER_CACHE_MAX;
}

static struct entry *add_entry(struct resolver *resolver, const struct hostname *name)
{
    struct entry *entry = make_room(resolver) ? calloc(1, sizeof *entry) : NULL;

    if (!entry)
        return NULL;
    entry->resolver = resolver;
    entry->name = *name;
    list_init(&entry->waiters);
    list_append(&resolver->by_use, &entry->by_use);
    ev_timer_init(&entry->timer, on_entry_timer, 0, 0);
    *find_slot(resolver, name) = entry;
    resolver->entry_count++;
    return entry;
}

/* Whatever waited on the old channels is asked again on the new ones. */
static void reopen_channels(struct resolver *resolver)
{
    struct channel_source source = {true, resolver->resolv_conf.path, resolver->servers, resolver->server_count};

    channel_close(&resolver->hosts);
    channel_close(&resolver->dns);
    if (channel_open(&resolver->hosts, resolver->loop, &source)) {
        source.hosts_file = false;
        if (!channel_open(&resolver->dns, resolver->loop, &source))
            channel_close(&resolver->hosts);
    }
    LIST_EACH (link, &resolver->by_use) {
        struct entry *entry = CONTAINER_OF(link, struct entry, by_use);

        entry->answer.expires = 0;
        entry->unpublished = false;
        ev_timer_stop(resolver->loop, &entry->timer);
        if (!list_is_empty(&entry->waiters))
            fetch(entry);
    }
}

static void follow_configuration(struct resolver *resolver)
{
    if (resolv_conf_refresh(&resolver->resolv_conf) || !resolver->dns.ares)
        reopen_channels(resolver);
}

const struct resolution *resolver_find(struct resolver *resolver, const struct hostname *name, struct lookup *lookup)
{
    struct entry *entry = *find_slot(resolver, name);

    if (!entry && !(entry = add_entry(resolver, name)))
        return &failure;
    list_remove(&entry->by_use);
    list_append(&resolver->by_use, &entry->by_use);
    entry->uses++;
    if (clock_seconds() < entry->answer.expires)
        return &entry->answer;
    follow_configuration(resolver);
    if (entry->questions > 0 && entry->arriving.count > 0 && !entry->unpublished)
        return &entry->arriving;
    if (!is_fetching(entry)) {
        unsigned *in_flight = room_in_flight(resolver, lookup);

        if (!in_flight)
            return &failure;
        entry->in_flight = in_flight;
        fetch(entry);
    }
    list_append(&entry->waiters, &lookup->link);
    return NULL;
}

void resolver_await_rest(struct resolver *resolver, const struct hostname *name, struct lookup *lookup)
{
    struct entry *entry = *find_slot(resolver, name);

    if (entry && is_fetching(entry))
        list_append(&entry->waiters, &lookup->link);
}

static void free_query(struct query *query)
{
    ev_timer_stop(query->resolver->loop, &query->timer);
    list_remove(&query->link);
    query->resolver->query_count--;
    --*query->in_flight;
    buffer_free(&query->reply);
    free(query);
}

static void on_query_timer(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct query *query = CONTAINER_OF(timer, struct query, timer);
    struct lookup *lookup = next_waiter(&query->waiters);

    if (lookup)
        lookup->replied(lookup, buffer_reader(&query->reply));
    free_query(query);
}

static void on_query_reply(void *context, UNUSED int status, UNUSED int timeouts, unsigned char *reply, int length)
{
    struct query *query = context;

    if (reply)
        buffer_add(&query->reply, reply, (size_t)length);
    set_timer(query->resolver, &query->timer, 0);
}

bool resolver_query(struct resolver *resolver, const struct hostname *name, uint16_t type, struct lookup *lookup)
{
    follow_configuration(resolver);

    unsigned *in_flight = resolver->query_count < QUERIES_MAX ? room_in_flight(resolver, lookup) : NULL;
    struct query *query = resolver->dns.ares && in_flight ? calloc(1, sizeof *query) : NULL;
    if (!query)
        return false;
    query->in_flight = in_flight;
    ++*in_flight;
    query->resolver = resolver;
    resolver->query_count++;
    list_append(&resolver->queries, &query->link);
    list_init(&query->waiters);
    list_append(&query->waiters, &lookup->link);
    ev_timer_init(&query->timer, on_query_timer, 0, 0);
    ares_query(resolver->dns.ares, name->text, CLASS_INTERNET, type, on_query_reply, query);
    channel_set_timer(&resolver->dns);
    return true;
}

static struct address *find_address(struct resolution *resolution, const struct address *address)
{
    for (size_t i = 0; i < resolution->count; i++)
        if (address_equal(&resolution->addresses[i], address))
            return &resolution->addresses[i];
    return NULL;
}

void resolver_prefer(struct resolver *resolver, const struct hostname *name, const struct address *address)
{
    struct entry *entry = *find_slot(resolver, name);
    struct address *found = entry ? find_address(&entry->answer, address) : NULL;

    if (found) {
        *found = entry->answer.addresses[0];
        entry->answer.addresses[0] = *address;
    }
}

const struct hostname *resolver_name_of(const struct resolver *resolver, const struct address *address)
{
    for (struct list *link = resolver->by_use.previous; link != &resolver->by_use; link = link->previous) {
        struct entry *entry = CONTAINER_OF(link, struct entry, by_use);

        if (find_address(&entry->answer, address))
            return &entry->name;
    }
    return NULL;
}

struct resolver *resolver_new(struct ev_loop *loop)
{
    struct resolver *resolver = ares_library_init(ARES_LIB_INIT_ALL) == 0 ? calloc(1, sizeof *resolver) : NULL;

    if (resolver) {
        resolver->loop = loop;
        resolver->resolv_conf.copy = -1;
        list_init(&resolver->by_use);
        list_init(&resolver->queries);
    }
    return resolver;
}

void resolver_reset(struct resolver *resolver, const struct settings *settings)
{
    memcpy(resolver->servers, settings->dns_servers, sizeof resolver->servers);
    resolver->server_count = settings->dns_server_count;
    resolver->ttl_most = settings->dns_ttl_most_ms ? settings->dns_ttl_most_ms / 1e3 : TTL_MOST;
    resolv_conf_refresh(&resolver->resolv_conf);
    reopen_channels(resolver);
}

bool resolver_wants_copy(const struct resolver *resolver)
{
    return resolver->resolv_conf.forbidden;
}

void resolver_take_copy(struct resolver *resolver, int fd)
{
    resolv_conf_take_copy(&resolver->resolv_conf, fd);
    follow_configuration(resolver);
}

void resolver_free(struct resolver *resolver)
{
    if (!resolver)
        return;
    channel_close(&resolver->hosts);
    channel_close(&resolver->dns);
    LIST_EACH (link, &resolver->by_use)
        free_entry(CONTAINER_OF(link, struct entry, by_use));
    LIST_EACH (link, &resolver->queries)
        free_query(CONTAINER_OF(link, struct query, link));
    file_close(&resolver->resolv_conf.copy);
    free(resolver);
    ares_library_cleanup();
}
