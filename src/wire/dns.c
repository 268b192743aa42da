#include "wire/dns.h"

#include <string.h>

#define FLAG_RESPONSE 0x8000
#define FLAG_OPCODE 0x7800
#define FLAG_TRUNCATED 0x0200
#define FLAG_RECURSION_DESIRED 0x0100
#define FLAG_RECURSION_AVAILABLE 0x0080
#define CLASS_INTERNET 1
#define POINTER_TO_QUESTION (0xc000 | DNS_HEADER_SIZE)
#define UDP_PLAIN_MAX 512
#define UDP_EDNS_MAX 1232
#define OPT_RECORD_SIZE 11

/* A question is the message's first name, so it has nothing to point back to: a pointer is an error. */
static enum dns_code read_name(struct reader *message, struct hostname *name)
{
    char text[HOSTNAME_MAX + 1];
    size_t length = 0;
    bool has_dot = false;
    struct reader label;

    for (;;) {
        if (!reader_vector8(message, &label) || label.length > 63)
            return DNS_FORMAT_ERROR;
        if (label.length == 0)
            break;
        if (length + label.length >= sizeof text)
            return DNS_FORMAT_ERROR;
        has_dot |= reader_contains(label, '.');
        memcpy(&text[length], label.data, label.length);
        length += label.length;
        text[length++] = '.';
    }
    return length > 0 && !has_dot && hostname_parse(name, reader_of(text, length)) ? DNS_OK : DNS_NO_SUCH_NAME;
}

static void read_edns(struct reader additional, struct dns_query *query)
{
    uint16_t type, size;
    uint8_t root;

    query->has_edns = reader_u8(&additional, &root) && root == 0 && reader_u16(&additional, &type) &&
                      type == DNS_TYPE_OPT && reader_u16(&additional, &size);
    if (query->has_edns && size > UDP_PLAIN_MAX)
        query->reply_most = (uint16_t)smaller_of(size, UDP_EDNS_MAX);
}

static enum dns_code read_question(struct reader message, struct dns_query *query)
{
    struct reader rest = message;
    enum dns_code code = read_name(&rest, &query->name);
    uint16_t class;

    if (code == DNS_FORMAT_ERROR || !reader_u16(&rest, &query->type) || !reader_u16(&rest, &class))
        return DNS_FORMAT_ERROR;
    query->question_length = (uint16_t)reader_consumed(message, rest).length;
    memcpy(query->question, message.data, query->question_length);
    read_edns(rest, query);
    return class == CLASS_INTERNET ? code : DNS_REFUSED;
}

bool dns_read_query(struct reader message, struct dns_query *query)
{
    uint16_t questions;
    uint32_t other_records;

    *query = (struct dns_query){.reply_most = UDP_PLAIN_MAX};
    if (!reader_u16(&message, &query->id) || !reader_u16(&message, &query->flags) ||
        !reader_u16(&message, &questions) || !reader_u32(&message, &other_records) || !reader_skip(&message, 2) ||
        (query->flags & FLAG_RESPONSE))
        return false;
    if (query->flags & FLAG_OPCODE)
        query->problem = DNS_NOT_IMPLEMENTED;
    else if (questions != 1 || other_records != 0)
        query->problem = DNS_FORMAT_ERROR;
    else
        query->problem = read_question(message, query);
    return true;
}

static void add_words(struct buffer *out, const uint16_t *words, size_t count)
{
    char *room = buffer_reserve(out, 2 * count);

    if (!room)
        return;
    for (size_t i = 0; i < count; i++) {
        room[2 * i] = (char)(words[i] >> 8);
        room[2 * i + 1] = (char)words[i];
    }
    buffer_commit(out, 2 * count);
}

static void write_start(struct buffer *out, const struct dns_query *query, unsigned flags, size_t answers)
{
    flags |= FLAG_RESPONSE | FLAG_RECURSION_AVAILABLE | (query->flags & (FLAG_OPCODE | FLAG_RECURSION_DESIRED));
    const uint16_t header[] = {query->id, (uint16_t)flags, query->question_length > 0, (uint16_t)answers,
                               0,         query->has_edns};

    add_words(out, header, COUNT_OF(header));
    buffer_add(out, query->question, query->question_length);
}

static void write_end(struct buffer *out, const struct dns_query *query)
{
    static const uint8_t opt[OPT_RECORD_SIZE] = {0, 0, DNS_TYPE_OPT, UDP_EDNS_MAX >> 8, UDP_EDNS_MAX & 0xff};

    if (query->has_edns)
        buffer_add(out, opt, sizeof opt);
}

void dns_write_reply(struct buffer *out, const struct dns_query *query, enum dns_code code,
                     const struct address *addresses, size_t count, uint32_t ttl)
{
    uint16_t length = query->type == DNS_TYPE_A ? 4 : query->type == DNS_TYPE_AAAA ? 16 : 0;
    const uint16_t record[] = {POINTER_TO_QUESTION,   query->type,   CLASS_INTERNET,
                               (uint16_t)(ttl >> 16), (uint16_t)ttl, length};
    size_t room = query->reply_most - DNS_HEADER_SIZE - query->question_length - OPT_RECORD_SIZE, answers = 0;

    for (size_t i = 0; i < count; i++)
        answers += addresses[i].length == length;
    /* Any of the addresses will do, so those that do not fit need no second query. */
    answers = smaller_of(answers, room / (sizeof record + length));
    write_start(out, query, code, answers);
    for (size_t i = 0; answers > 0; i++) {
        if (addresses[i].length != length)
            continue;
        add_words(out, record, COUNT_OF(record));
        buffer_add(out, addresses[i].bytes, length);
        answers--;
    }
    write_end(out, query);
}

void dns_write_passed_reply(struct buffer *out, const struct dns_query *query, struct reader reply, size_t most)
{
    struct reader header;

    if (reply.length > most) {
        write_start(out, query, FLAG_TRUNCATED, 0);
        write_end(out, query);
    } else if (!reader_skip(&reply, 2) || !reader_take(&reply, DNS_HEADER_SIZE - 2, &header) ||
               !reader_skip(&reply, query->question_length)) {
        dns_write_reply(out, query, DNS_SERVER_FAILURE, NULL, 0, 0);
    } else {
        add_words(out, &query->id, 1);
        buffer_add_reader(out, header);
        buffer_add(out, query->question, query->question_length);
        buffer_add_reader(out, reply);
    }
}
