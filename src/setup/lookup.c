#include "setup/lookup.h"

#include "base/file.h"
#include "setup/client.h"
#include "setup/rules.h"

#include <sys/random.h>

#define SYSTEM_FILE_LIMIT (16 * MIB)
#define FLAG_RESPONSE 0x8000
#define FLAG_RECURSION_DESIRED 0x0100
#define CODE_BITS 0x000f
#define CLASS_INTERNET 1
#define POINTER_BITS 0xc0

void addresses_add(struct addresses *addresses, const struct address *address)
{
    for (size_t i = 0; i < addresses->count; i++)
        if (address_equal(&addresses->items[i], address))
            return;
    if (addresses->count < ADDRESSES_MAX)
        addresses->items[addresses->count++] = *address;
}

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

static struct reader read_system_file(const char *path, struct buffer *text)
{
    struct error ignored;

    if (file_read(path, SYSTEM_FILE_LIMIT, text, &ignored) != FILE_OK)
        buffer_clear(text);
    return buffer_reader(text);
}

void lookup_in_hosts_file(const struct hostname *name, struct addresses *addresses)
{
    struct buffer file = {0};
    struct reader text = read_system_file("/etc/hosts", &file), first, rest, word;
    struct address address;

    while (next_entry(&text, &first, &rest))
        while (next_word(&rest, &word))
            if (reader_equals_nocase(word, name->text) && address_parse(&address, first))
                addresses_add(addresses, &address);
    buffer_free(&file);
}

struct address lookup_name_server(void)
{
    struct buffer file = {0};
    struct reader text = read_system_file("/etc/resolv.conf", &file), first, rest, word;
    struct address server = {0}, listed;
    struct links links;

    links_read(&links);
    while (!server.length && next_entry(&text, &first, &rest))
        if (reader_equals(first, "nameserver") && next_word(&rest, &word) && address_parse(&listed, word) &&
            listed.length == 4 && (!links_own(&links, &listed) || range_contains(&docker_resolver, &listed)))
            server = listed;
    buffer_free(&file);
    return server;
}

bool lookup_means(const struct hostname *asked, const struct hostname *name)
{
    struct reader domain = reader_of_text(asked->text), first, rest, word;
    bool means = hostname_equal(asked, name);

    if (!reader_accept(&domain, name->text) || !reader_accept(&domain, "."))
        return means;

    struct buffer file = {0};
    struct reader text = read_system_file("/etc/resolv.conf", &file);
    while (next_entry(&text, &first, &rest))
        while (reader_equals(first, "search") && next_word(&rest, &word))
            means |= reader_equals_nocase(word, (const char *)domain.data);
    buffer_free(&file);
    return means;
}

static void add_u16(struct buffer *out, uint16_t value)
{
    buffer_add(out, &(uint16_t){htons(value)}, sizeof value);
}

void lookup_write_query(struct buffer *out, uint16_t id, const struct hostname *name, enum dns_type type)
{
    const uint16_t header[] = {id, FLAG_RECURSION_DESIRED, 1, 0, 0, 0};
    struct reader labels = reader_of_text(name->text), label;

    for (size_t i = 0; i < COUNT_OF(header); i++)
        add_u16(out, header[i]);
    while (reader_field(&labels, '.', &label)) {
        buffer_add_byte(out, (uint8_t)label.length);
        buffer_add_reader(out, label);
    }
    buffer_add_byte(out, 0);
    add_u16(out, (uint16_t)type);
    add_u16(out, CLASS_INTERNET);
}

static bool skip_name(struct reader *message)
{
    struct reader label;

    do {
        if (reader_peek(message) >= POINTER_BITS)
            return reader_skip(message, 2);
        if (!reader_vector8(message, &label))
            return false;
    } while (!reader_done(&label));
    return true;
}

static bool read_answer(struct reader *message, struct lookup_reply *reply)
{
    const size_t class_and_ttl = 6;
    struct reader data;
    uint16_t type;

    if (!skip_name(message) || !reader_u16(message, &type) || !reader_skip(message, class_and_ttl) ||
        !reader_vector16(message, &data))
        return false;
    struct address address = address_of(data.data, data.length);
    if (address_is_placeholder(&address))
        reply->stand_in = address;
    else if ((type == DNS_TYPE_A && data.length == 4) || (type == DNS_TYPE_AAAA && data.length == 16))
        addresses_add(&reply->addresses, &address);
    return true;
}

bool lookup_read_reply(struct reader message, struct lookup_reply *reply)
{
    const size_t other_counts = 4, type_and_class = 4;
    uint16_t flags, questions, answers;

    *reply = (struct lookup_reply){0};
    if (!reader_u16(&message, &reply->id) || !reader_u16(&message, &flags) || !(flags & FLAG_RESPONSE) ||
        !reader_u16(&message, &questions) || !reader_u16(&message, &answers) || !reader_skip(&message, other_counts))
        return false;
    reply->code = flags & CODE_BITS;
    for (; questions > 0; questions--)
        if (!skip_name(&message) || !reader_skip(&message, type_and_class))
            return false;
    for (; answers > 0; answers--)
        if (!read_answer(&message, reply))
            return false;
    return true;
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
