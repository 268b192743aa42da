#include "wire/socks.h"

#define METHOD_NO_LOGIN 0
#define COMMAND_CONNECT 1

enum address_type {
    TYPE_IPV4 = 1,
    TYPE_NAME = 3,
    TYPE_IPV6 = 4,
};

enum wire_status socks_read_greeting(struct reader *bytes, bool *acceptable)
{
    struct reader rest = *bytes, methods;
    uint8_t version;

    if (!reader_u8(&rest, &version) || !reader_vector8(&rest, &methods))
        return WIRE_INCOMPLETE;
    if (version != SOCKS_VERSION)
        return WIRE_MALFORMED;
    *acceptable = reader_contains(methods, METHOD_NO_LOGIN);
    *bytes = rest;
    return WIRE_OK;
}

enum wire_status socks_read_request(struct reader *bytes, struct target *target, enum socks_reply *objection)
{
    struct reader rest = *bytes, host;
    uint8_t version, command, reserved, type;
    uint16_t port;

    if (!reader_u8(&rest, &version) || !reader_u8(&rest, &command) || !reader_u8(&rest, &reserved) ||
        !reader_u8(&rest, &type))
        return WIRE_INCOMPLETE;
    if (version != SOCKS_VERSION || reserved != 0)
        return WIRE_MALFORMED;
    if (type != TYPE_IPV4 && type != TYPE_NAME && type != TYPE_IPV6) {
        *target = (struct target){0};
        *objection = SOCKS_ADDRESS_UNSUPPORTED;
        *bytes = rest;
        return WIRE_OK;
    }
    if (!(type == TYPE_NAME ? reader_vector8(&rest, &host) : reader_take(&rest, type == TYPE_IPV4 ? 4 : 16, &host)) ||
        !reader_u16(&rest, &port))
        return WIRE_INCOMPLETE;

    *objection = command == COMMAND_CONNECT ? SOCKS_SUCCEEDED : SOCKS_COMMAND_UNSUPPORTED;
    if (type != TYPE_NAME)
        *target = (struct target){.address = address_of(host.data, host.length), .port = port};
    else if (!target_parse_host(target, host, port))
        return WIRE_MALFORMED;
    if (command == COMMAND_CONNECT && port == 0)
        return WIRE_MALFORMED;
    *bytes = rest;
    return WIRE_OK;
}

struct reader socks_greeting_reply(bool acceptable)
{
    return reader_of(acceptable ? "\x05\x00" : "\x05\xff", 2);
}

void socks_write_reply(struct buffer *out, enum socks_reply reply)
{
    /* The bound address stays zero: it would tell the client about the host's network. */
    const uint8_t message[10] = {SOCKS_VERSION, (uint8_t)reply, 0, TYPE_IPV4};

    buffer_add(out, message, sizeof message);
}
