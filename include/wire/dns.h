/* Reads the question of a DNS query, and writes replies to it (RFC 1035, RFC 6891). */
#pragma once

#include "base/address.h"
#include "base/buffer.h"
#include "base/hostname.h"

/* So a query's length prefix, over TCP, starts with a byte from 0 to 3. */
#define DNS_QUERY_MAX 1023
#define DNS_HEADER_SIZE 12

enum dns_type {
    DNS_TYPE_A = 1,
    DNS_TYPE_MX = 15,
    DNS_TYPE_TXT = 16,
    DNS_TYPE_AAAA = 28,
    DNS_TYPE_SRV = 33,
    DNS_TYPE_OPT = 41,
};

enum dns_code {
    DNS_OK = 0,
    DNS_FORMAT_ERROR = 1,
    DNS_SERVER_FAILURE = 2,
    DNS_NO_SUCH_NAME = 3,
    DNS_NOT_IMPLEMENTED = 4,
    DNS_REFUSED = 5,
};

/* A plain value, which borrows nothing from the message. */
struct dns_query {
    uint16_t id, flags, type;
    uint16_t reply_most; /* the largest reply that the client takes over UDP */
    bool has_edns;
    enum dns_code problem; /* if not DNS_OK, the only fit reply */
    struct hostname name;
    uint16_t question_length;
    uint8_t question[255 + 4]; /* as it was sent, since some clients check its case */
};

/* Fails for a message that deserves no reply at all. */
MUST_USE bool dns_read_query(struct reader message, struct dns_query *query);

/* Appends a reply that holds those of the addresses that are of the query's type. */
void dns_write_reply(struct buffer *out, const struct dns_query *query, enum dns_code code,
                     const struct address *addresses, size_t count, uint32_t ttl);
/* Appends a resolver's own reply to the same question, or a truncated one if that is over `most` bytes. */
void dns_write_passed_reply(struct buffer *out, const struct dns_query *query, struct reader reply, size_t most);
