/* The gate's DNS. No query leaves it for a name that is not allowed. */
#pragma once

#include "gate/log.h"
#include "net/datagram.h"
#include "net/resolver.h"
#include "wire/dns.h"

struct dns_question {
    struct gate *gate;
    struct client *client;
    struct dns_query query;
    bool over_tcp;
    /* Runs once, perhaps inside dns_answer. The reply is in the gate's scratch buffer. */
    void (*answered)(struct dns_question *question, struct reader reply);
    struct lookup lookup;
};

/* To give up on it, cancel its lookup. */
void dns_answer(struct dns_question *question);

/* Answers one datagram from an admitted client. */
void dns_udp_answer(struct gate *gate, struct client *client, int fd, const struct datagram_path *path,
                    struct reader message);
void dns_udp_drop_all(struct gate *gate);
/* Around a reload: takes the waiting queries from the resolver, and then judges them anew. */
void dns_udp_withdraw_all(struct gate *gate);
void dns_udp_restart_all(struct gate *gate);
