#include "gate/core.h"
#include "gate/dns.h"

#include <stdlib.h>

/* Past this, a client's queries are dropped, and it asks again. */
#define WAITING_A_CLIENT_MAX 256

struct udp_question {
    struct dns_question question;
    struct list link;
    int fd;
    struct datagram_path path;
};

static void drop(struct udp_question *udp)
{
    lookup_cancel(&udp->question.lookup);
    list_remove(&udp->link);
    udp->question.client->questions--;
    free(udp);
}

static void on_answered(struct dns_question *question, struct reader reply)
{
    struct udp_question *udp = CONTAINER_OF(question, struct udp_question, question);

    if (!reader_done(&reply))
        datagram_reply(udp->fd, &udp->path, reply);
    drop(udp);
}

void dns_udp_answer(struct gate *gate, struct client *client, int fd, const struct datagram_path *path,
                    struct reader message)
{
    struct udp_question *udp = client->questions < WAITING_A_CLIENT_MAX ? malloc(sizeof *udp) : NULL;

    if (!udp)
        return;
    *udp = (struct udp_question){
        .question = {.gate = gate, .client = client, .answered = on_answered}, .fd = fd, .path = *path};
    list_append(&gate->questions, &udp->link);
    client->questions++;
    if (dns_read_query(message, &udp->question.query))
        dns_answer(&udp->question);
    else
        drop(udp);
}

void dns_udp_drop_all(struct gate *gate)
{
    LIST_EACH (link, &gate->questions)
        drop(CONTAINER_OF(link, struct udp_question, link));
}

void dns_udp_withdraw_all(struct gate *gate)
{
    LIST_EACH (link, &gate->questions)
        lookup_cancel(&CONTAINER_OF(link, struct udp_question, link)->question.lookup);
}

void dns_udp_restart_all(struct gate *gate)
{
    LIST_EACH (link, &gate->questions)
        dns_answer(&CONTAINER_OF(link, struct udp_question, link)->question);
}
