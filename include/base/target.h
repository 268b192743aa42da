/* What a client asks to reach: a name or an address, and a port. */
#pragma once

#include "base/address.h"
#include "base/hostname.h"

/* A name, an address, or neither (a hello without a name); never both. */
struct target {
    struct address address;
    uint16_t port;
    struct hostname name;
};

struct target_text {
    char text[HOSTNAME_MAX + sizeof "[]:65535"];
};

static inline bool target_is_name(const struct target *target)
{
    return target->name.length != 0;
}

static inline bool target_is_address(const struct target *target)
{
    return target->address.length != 0;
}

/* A name, or an address with or without brackets. */
MUST_USE bool target_parse_host(struct target *target, struct reader host, uint16_t port);
/* HOST or HOST:PORT, where IPv6 needs brackets to take a port. */
MUST_USE bool target_parse(struct target *target, struct reader text, uint16_t default_port);
bool target_same_host(const struct target *a, const struct target *b);
bool target_equal(const struct target *a, const struct target *b);

/* The host alone, without brackets. */
struct target_text target_format_host(const struct target *target);
/* HOST:PORT. */
struct target_text target_format(const struct target *target);
/* The rule that allows it: the host alone for ports 80 and 443, otherwise HOST:PORT. */
struct target_text target_format_rule(const struct target *target);
