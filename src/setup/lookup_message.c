/* The part of setup/lookup.h that only reads and writes bytes. */
#include "setup/lookup.h"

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
