/* IP addresses, ranges of them, and addresses with a port. All are plain values. */
#pragma once

#include "base/reader.h"

#include <netinet/in.h>
#include <sys/socket.h>

struct address {
    uint8_t length;    /* 4, 16, or 0 for none */
    uint8_t bytes[16]; /* zero past the length */
};

struct range {
    struct address base;
    uint8_t prefix;
};

struct endpoint {
    struct address address;
    uint16_t port;
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Returned by value, so that a call can stand in an argument list. */
struct address_text {
    char text[INET6_ADDRSTRLEN + sizeof "[]:65535"];
};

enum address_kind {
    ADDRESS_PUBLIC,
    ADDRESS_PRIVATE, /* RFC 1918, CGNAT, ULA */
    ADDRESS_LOOPBACK,
    ADDRESS_LINK_LOCAL,
    ADDRESS_RESERVED,
};

struct address address_of(const void *bytes, size_t length);
/* Dotted IPv4, or IPv6 without brackets. */
MUST_USE bool address_parse(struct address *address, struct reader text);
struct address_text address_format(const struct address *address);
bool address_equal(const struct address *a, const struct address *b);
int address_family(const struct address *address);
bool address_is_wildcard(const struct address *address);
/* The IPv4 address inside one of 64:ff9b::/96 or ::ffff:0:0/96; any other address as it is. */
struct address address_unwrapped(const struct address *address);
enum address_kind address_kind(const struct address *address);
/* Whether it is in 198.18/15, from which the gate's DNS gives out stand-ins for names. */
bool address_is_placeholder(const struct address *address);

/* ADDRESS or ADDRESS/PREFIX. Bits past the prefix are kept as written. */
MUST_USE bool range_parse(struct range *range, struct reader text);
bool range_contains(const struct range *range, const struct address *address);

/* 1 to 65535. */
MUST_USE bool port_parse(uint16_t *port, struct reader text);

struct address_text endpoint_format(const struct endpoint *endpoint);
socklen_t endpoint_to_socket(const struct endpoint *endpoint, union socket_address *out);
/* An IPv4-mapped address comes out as IPv4. */
struct endpoint endpoint_from_socket(const struct sockaddr *socket_address);
