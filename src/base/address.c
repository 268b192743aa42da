#include "base/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

/* clang-format off */
#define V4(prefix, ...) {{4, {__VA_ARGS__}}, prefix}
#define V6(prefix, ...) {{16, {__VA_ARGS__}}, prefix}
/* clang-format on */

static const struct range placeholders = V4(15, 198, 18);
static const struct range nat64 = V6(96, 0x00, 0x64, 0xff, 0x9b);
static const struct range v4_mapped = V6(96, [10] = 0xff, 0xff);

/* From IANA's registries of special-purpose addresses. The first match counts. */
static const struct {
    struct range range;
    enum address_kind kind;
} special_ranges[] = {
    {V4(8, 0), ADDRESS_RESERVED},
    {V4(8, 10), ADDRESS_PRIVATE},
    {V4(10, 100, 64), ADDRESS_PRIVATE},
    {V4(8, 127), ADDRESS_LOOPBACK},
    {V4(16, 169, 254), ADDRESS_LINK_LOCAL},
    {V4(12, 172, 16), ADDRESS_PRIVATE},
    {V4(24, 192, 0, 0), ADDRESS_RESERVED},
    {V4(24, 192, 0, 2), ADDRESS_RESERVED},
    {V4(24, 192, 88, 99), ADDRESS_RESERVED},
    {V4(16, 192, 168), ADDRESS_PRIVATE},
    {V4(15, 198, 18), ADDRESS_RESERVED},
    {V4(24, 198, 51, 100), ADDRESS_RESERVED},
    {V4(24, 203, 0, 113), ADDRESS_RESERVED},
    {V4(3, 224), ADDRESS_RESERVED},
    {V6(128, [15] = 1), ADDRESS_LOOPBACK},
    {V6(96, 0), ADDRESS_RESERVED},
    {V6(96, [10] = 0xff, 0xff), ADDRESS_RESERVED},
    {V6(48, 0x00, 0x64, 0xff, 0x9b, 0x00, 0x01), ADDRESS_RESERVED},
    {V6(64, 0x01, 0x00), ADDRESS_RESERVED},
    {V6(23, 0x20, 0x01), ADDRESS_RESERVED},
    {V6(32, 0x20, 0x01, 0x0d, 0xb8), ADDRESS_RESERVED},
    {V6(16, 0x20, 0x02), ADDRESS_RESERVED},
    {V6(20, 0x3f, 0xff), ADDRESS_RESERVED},
    {V6(7, 0xfc), ADDRESS_PRIVATE},
    {V6(10, 0xfe, 0x80), ADDRESS_LINK_LOCAL},
    {V6(10, 0xfe, 0xc0), ADDRESS_RESERVED},
    {V6(8, 0xff), ADDRESS_RESERVED},
};

struct address address_of(const void *bytes, size_t length)
{
    struct address address = {.length = (uint8_t)smaller_of(length, sizeof address.bytes)};

    memcpy(address.bytes, bytes, address.length);
    return address;
}

bool address_parse(struct address *address, struct reader text)
{
    char copy[INET6_ADDRSTRLEN] = "";
    bool v6 = reader_contains(text, ':');
    struct address parsed = {.length = v6 ? 16 : 4};

    *address = (struct address){0};
    if (text.length >= sizeof copy || reader_contains(text, '\0') || reader_contains(text, '%') ||
        !reader_copy(&text, copy, text.length) || inet_pton(address_family(&parsed), copy, parsed.bytes) != 1)
        return false;
    *address = parsed;
    return true;
}

/* Every log line holds addresses, and the C library formats them slowly. */
static char *write_decimal(char *out, unsigned value)
{
    unsigned unit = 1;

    while (value / unit >= 10)
        unit *= 10;
    for (; unit > 0; unit /= 10)
        *out++ = (char)('0' + value / unit % 10);
    return out;
}

struct address_text address_format(const struct address *address)
{
    struct address_text out = {""};
    char *end = out.text;

    if (address->length == 16)
        inet_ntop(AF_INET6, address->bytes, out.text, sizeof out.text);
    for (size_t i = 0; address->length == 4 && i < 4; i++) {
        end = write_decimal(end, address->bytes[i]);
        *end++ = i < 3 ? '.' : '\0';
    }
    return out;
}

bool address_equal(const struct address *a, const struct address *b)
{
    return a->length == b->length && memcmp(a->bytes, b->bytes, a->length) == 0;
}

int address_family(const struct address *address)
{
    return address->length == 16 ? AF_INET6 : AF_INET;
}

bool address_is_wildcard(const struct address *address)
{
    static const uint8_t zeros[sizeof address->bytes];

    return memcmp(address->bytes, zeros, sizeof zeros) == 0;
}

struct address address_unwrapped(const struct address *address)
{
    if (range_contains(&nat64, address) || range_contains(&v4_mapped, address))
        return address_of(&address->bytes[12], 4);
    return *address;
}

enum address_kind address_kind(const struct address *address)
{
    struct address judged = range_contains(&nat64, address) ? address_unwrapped(address) : *address;

    for (size_t i = 0; i < COUNT_OF(special_ranges); i++)
        if (range_contains(&special_ranges[i].range, &judged))
            return special_ranges[i].kind;
    return address->length ? ADDRESS_PUBLIC : ADDRESS_RESERVED;
}

bool address_is_placeholder(const struct address *address)
{
    return range_contains(&placeholders, address);
}

bool range_parse(struct range *range, struct reader text)
{
    struct reader base = text;
    bool has_prefix = reader_until(&text, '/', &base);

    if (!address_parse(&range->base, base))
        return false;
    uint64_t prefix = (uint64_t)range->base.length * 8;
    if (has_prefix && !reader_decimal(text, prefix, &prefix))
        return false;
    range->prefix = (uint8_t)prefix;
    return true;
}

bool range_contains(const struct range *range, const struct address *address)
{
    size_t whole = range->prefix / 8;
    unsigned extra = range->prefix % 8;

    return range->base.length == address->length && memcmp(range->base.bytes, address->bytes, whole) == 0 &&
           (extra == 0 || (range->base.bytes[whole] ^ address->bytes[whole]) >> (8 - extra) == 0);
}

bool port_parse(uint16_t *port, struct reader text)
{
    uint64_t value;

    if (!reader_decimal(text, UINT16_MAX, &value) || value == 0)
        return false;
    *port = (uint16_t)value;
    return true;
}

struct address_text endpoint_format(const struct endpoint *endpoint)
{
    struct address_text out = {""}, address = address_format(&endpoint->address);
    bool v6 = endpoint->address.length == 16;
    char *end = stpcpy(stpcpy(stpcpy(out.text, v6 ? "[" : ""), address.text), v6 ? "]:" : ":");

    write_decimal(end, endpoint->port);
    return out;
}

socklen_t endpoint_to_socket(const struct endpoint *endpoint, union socket_address *out)
{
    memset(out, 0, sizeof *out);
    if (endpoint->address.length == 16) {
        out->v6.sin6_family = AF_INET6;
        out->v6.sin6_port = htons(endpoint->port);
        memcpy(&out->v6.sin6_addr, endpoint->address.bytes, 16);
        return sizeof out->v6;
    }
    out->v4.sin_family = AF_INET;
    out->v4.sin_port = htons(endpoint->port);
    memcpy(&out->v4.sin_addr, endpoint->address.bytes, 4);
    return sizeof out->v4;
}

struct endpoint endpoint_from_socket(const struct sockaddr *socket_address)
{
    struct endpoint endpoint = {0};
    union socket_address copy;

    if (socket_address->sa_family == AF_INET) {
        memcpy(&copy, socket_address, sizeof copy.v4);
        endpoint = (struct endpoint){address_of(&copy.v4.sin_addr, 4), ntohs(copy.v4.sin_port)};
    } else if (socket_address->sa_family == AF_INET6) {
        memcpy(&copy, socket_address, sizeof copy.v6);
        endpoint = (struct endpoint){address_of(&copy.v6.sin6_addr, 16), ntohs(copy.v6.sin6_port)};
    }
    if (range_contains(&v4_mapped, &endpoint.address))
        endpoint.address = address_unwrapped(&endpoint.address);
    return endpoint;
}
