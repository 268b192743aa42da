/* Names to addresses, without the C library's resolver, which a static program cannot carry into every image. */
#pragma once

#include "base/address.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/hostname.h"
#include "wire/dns.h"

#define ADDRESSES_MAX 16
#define DNS_PORT 53

struct addresses {
    struct address items[ADDRESSES_MAX];
    size_t count;
};

/* Ignores a repeat, and what does not fit. */
void addresses_add(struct addresses *addresses, const struct address *address);

/* Call it once, before any lookup. */
void lookup_read_files(void);
/* For a sidecar. The engine shares /etc/hosts and /etc/resolv.conf with its workload, whose root can write them. So it
 * keeps copies from its first start, when no workload can have run, and from then on reads those. */
MUST_USE bool lookup_pin_files(struct error *error);
/* Drops the public addresses that are not on a link of ours. A name never opens those, whoever answers for it. */
void lookup_keep_nearby(struct addresses *addresses);
/* Gives nearby addresses alone. */
void lookup_in_hosts_file(const struct hostname *name, struct addresses *addresses);
/* The first IPv4 name server of /etc/resolv.conf that the workload cannot play: one on loopback must be Docker's. */
struct address lookup_name_server(void);
/* Whether `asked` is `name`, alone or with one of the search domains of /etc/resolv.conf. */
bool lookup_means(const struct hostname *asked, const struct hostname *name);

struct lookup_reply {
    uint16_t id;
    enum dns_code code;
    struct addresses addresses;
    struct address stand_in; /* the gate's, which is no address of the name's */
};

uint16_t lookup_new_id(void);
void lookup_write_query(struct buffer *out, uint16_t id, const struct hostname *name, enum dns_type type);
MUST_USE bool lookup_read_reply(struct reader message, struct lookup_reply *reply);
/* Asks for A records over the UDP socket `fd`. False if no answer came. */
MUST_USE bool lookup_ask(int fd, const struct address *server, const struct hostname *name, struct lookup_reply *reply);
