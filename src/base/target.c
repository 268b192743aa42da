#include "base/target.h"

#include <stdio.h>
#include <string.h>

bool target_parse_host(struct target *target, struct reader host, uint16_t port)
{
    target->address = (struct address){0};
    target->port = port;
    if (hostname_parse(&target->name, host))
        return true;
    target->name.text[0] = '\0';
    if (reader_accept(&host, "["))
        return reader_accept_suffix(&host, "]") && reader_contains(host, ':') && address_parse(&target->address, host);
    return address_parse(&target->address, host);
}

bool target_parse(struct target *target, struct reader text, uint16_t default_port)
{
    struct reader rest = text, host;
    uint16_t port;

    if (target_parse_host(target, text, default_port))
        return true;
    if (reader_peek(&text) == '[' && !reader_until(&rest, ']', &host))
        return false;
    if (!reader_until(&rest, ':', &host) || !port_parse(&port, rest))
        return false;
    host = reader_consumed(text, rest);
    return reader_accept_suffix(&host, ":") && target_parse_host(target, host, port);
}

bool target_same_host(const struct target *a, const struct target *b)
{
    return hostname_equal(&a->name, &b->name) && address_equal(&a->address, &b->address);
}

bool target_equal(const struct target *a, const struct target *b)
{
    return target_same_host(a, b) && a->port == b->port;
}

struct target_text target_format_host(const struct target *target)
{
    struct address_text address = address_format(&target->address);
    struct target_text out;

    if (target_is_name(target))
        memcpy(out.text, target->name.text, (size_t)target->name.length + 1);
    else
        memcpy(out.text, address.text, sizeof address.text);
    return out;
}

struct target_text target_format(const struct target *target)
{
    struct target_text out;

    if (target_is_name(target))
        snprintf(out.text, sizeof out.text, "%s:%u", target->name.text, target->port);
    else
        snprintf(out.text, sizeof out.text, "%s",
                 endpoint_format(&(struct endpoint){target->address, target->port}).text);
    return out;
}

struct target_text target_format_rule(const struct target *target)
{
    return target->port == 80 || target->port == 443 ? target_format_host(target) : target_format(target);
}
