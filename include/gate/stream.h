/* An allowed connection, being relayed. There may be very many, so a stream is kept small. */
#pragma once

#include "base/relay.h"
#include "gate/session.h"

struct stream {
    struct relay relay;
    struct list link;
    struct gate *gate;
    struct client *client;
    struct exchange *exchange; /* for plain HTTP, which is read to the end */
    double began;
    uint32_t bytes_at_tick, idle_ticks;
    uint16_t port;
    struct address address;
    uint8_t via;
    bool kept_alive;
    struct terms terms;
    char name[]; /* empty if the target is the address */
};

/* Takes over the session and its sockets. Its input goes to the origin, unless `input_sent`. */
void stream_start(struct session *session, bool input_sent);
struct attempt stream_attempt(const struct stream *stream);
void stream_close(struct stream *stream, bool reset);
/* Ends the stream, and gives its client's socket to a new session; NULL without memory. */
MUST_USE struct session *stream_to_session(struct stream *stream);

/* Cuts those that the policy now refuses, and returns their number. */
size_t streams_reconsider(struct gate *gate);
/* Once a second. */
void streams_tick(struct gate *gate, uint64_t tick);
