#include "setup/lookup.h"

#include "base/file.h"
#include "setup/client.h"
#include "setup/rules.h"

#include <sys/random.h>

#define SYSTEM_FILE_LIMIT (16 * MIB)
#define FIRST_START "/etc/snigate-first-start"

static bool is_in_word(uint8_t byte)
{
    return byte > ' ';
}

static bool next_word(struct reader *line, struct reader *word)
{
    *line = reader_trimmed(*line);
    *word = reader_while(line, is_in_word);
    return !reader_done(word);
}

/* Gives the next line's first word, and the rest of it up to any comment. */
static bool next_entry(struct reader *text, struct reader *first, struct reader *rest)
{
    struct reader line;

    while (reader_field(text, '\n', &line))
        if (reader_field(&line, '#', rest) && next_word(rest, first))
            return true;
    return false;
}

/* They are read once, and the services inherit the copies. */
static struct buffer hosts_file, resolver_file;

static void read_system_file(const char *path, struct buffer *text)
{
    struct error ignored;

    if (file_read(path, SYSTEM_FILE_LIMIT, text, &ignored) != FILE_OK)
        buffer_clear(text);
}

void lookup_read_files(void)
{
    read_system_file("/etc/hosts", &hosts_file);
    read_system_file("/etc/resolv.conf", &resolver_file);
}

static bool pin_file(const char *copy, struct buffer *text, struct error *error)
{
    struct buffer first = {0};
    enum file_status status = file_read(copy, SYSTEM_FILE_LIMIT, &first, error);

    if (status == FILE_MISSING)
        return file_replace(copy, buffer_reader(text), 0644, error);
    buffer_free(text);
    *text = first;
    return status == FILE_OK;
}

bool lookup_pin_files(struct error *error)
{
    return (file_make_folders(FIRST_START, 0755, error) && pin_file(FIRST_START "/hosts", &hosts_file, error) &&
            pin_file(FIRST_START "/resolv.conf", &resolver_file, error)) ||
           error_fix(error, "hold needs root, and an /etc that it can write");
}

void lookup_keep_nearby(struct addresses *addresses)
{
    struct addresses nearby = {0};

    for (size_t i = 0; i < addresses->count; i++) {
        struct route route = route_to(&addresses->items[i]);

        if (address_kind(&addresses->items[i]) != ADDRESS_PUBLIC || (route.interface && !route.gateway.length))
            addresses_add(&nearby, &addresses->items[i]);
    }
    *addresses = nearby;
}

void lookup_in_hosts_file(const struct hostname *name, struct addresses *addresses)
{
    struct reader text = buffer_reader(&hosts_file), first, rest, word;
    struct address address;

    while (next_entry(&text, &first, &rest))
        while (next_word(&rest, &word))
            if (reader_equals_nocase(word, name->text) && address_parse(&address, first))
                addresses_add(addresses, &address);
    lookup_keep_nearby(addresses);
}

struct address lookup_name_server(void)
{
    struct reader text = buffer_reader(&resolver_file), first, rest, word;
    struct address server = {0}, listed;
    struct links links;

    links_read(&links);
    while (!server.length && next_entry(&text, &first, &rest))
        if (reader_equals(first, "nameserver") && next_word(&rest, &word) && address_parse(&listed, word) &&
            listed.length == 4 && (!links_own(&links, &listed) || range_contains(&docker_resolver, &listed)))
            server = listed;
    return server;
}

bool lookup_means(const struct hostname *asked, const struct hostname *name)
{
    struct reader domain = reader_of_text(asked->text), first, rest, word;
    bool means = hostname_equal(asked, name);

    if (!reader_accept(&domain, name->text) || !reader_accept(&domain, "."))
        return means;

    struct reader text = buffer_reader(&resolver_file);
    while (next_entry(&text, &first, &rest))
        while (reader_equals(first, "search") && next_word(&rest, &word))
            means |= reader_equals_nocase(word, (const char *)domain.data);
    return means;
}

uint16_t lookup_new_id(void)
{
    uint16_t id = 0;

    return getrandom(&id, sizeof id, 0) == sizeof id ? id : 0;
}

bool lookup_ask(int fd, const struct address *server, const struct hostname *name, struct lookup_reply *reply)
{
    struct buffer query = {0}, answer = {0};
    uint16_t id = lookup_new_id();

    lookup_write_query(&query, id, name, DNS_TYPE_A);
    bool answered = client_exchange(fd, &(struct endpoint){*server, DNS_PORT}, buffer_reader(&query), &answer) &&
                    lookup_read_reply(buffer_reader(&answer), reply) && reply->id == id;
    buffer_free(&query);
    buffer_free(&answer);
    return answered;
}
