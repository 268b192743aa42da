/* A client's connection, until it becomes a stream or is refused.
 *
 *   session.c   its life: reading, deadlines, refusing
 *   entrance.c  from its first bytes to a target
 *   passage.c   from a target to a stream
 *   ask.c       waiting for the user's answer
 *
 * Any function here may free the session, so a call to one is its caller's last use of it. */
#pragma once

#include "gate/core.h"
#include "gate/dns.h"
#include "gate/route.h"
#include "wire/hello.h"
#include "wire/socks.h"

#define CUT_BY_RELOAD "cut by a reload"
/* A client has this long to name its target. */
#define SESSION_DEADLINE_SECONDS 10.0

/* What the next bytes from the client should be. */
enum stage {
    STAGE_FIRST_BYTE,
    STAGE_HELLO,
    STAGE_REQUEST,
    STAGE_SOCKS_GREETING,
    STAGE_SOCKS_REQUEST,
    STAGE_HELLO_OR_SSH,
    STAGE_DNS,
    STAGE_DISCARD,
};

/* How the client expects to hear of success or failure. */
enum manner {
    MANNER_RESET,
    MANNER_TLS,
    MANNER_HTTP,
    MANNER_CONNECT,
    MANNER_SOCKS,
};

/* What stays true of a connection while it passes between sessions and streams. */
struct terms {
    bool proxy_only;
    bool tunnelled; /* it has been granted a tunnel, and may name no other host */
    bool approved;  /* the user said yes to its target */
};

struct session {
    struct gate *gate;
    struct list link, unfinished_link, ask_link;
    ev_io client_watcher, origin_watcher; /* the session owns both descriptors; the origin's may be -1 */
    ev_timer timer;

    enum stage stage;
    enum manner manner;
    struct terms terms;
    struct attempt attempt;
    struct buffer input;
    struct hello_progress hello_progress;
    size_t head_searched;
    enum socks_reply socks_objection;
    bool is_head;    /* the request is a HEAD, whose response has no body */
    bool replayable; /* the input is a hello that can be sent twice */
    uint64_t ask_id;

    struct route route;
    struct dns_question question;
};

/* Takes over a socket, which is counted as the client's. Without memory, resets it and returns NULL. */
MUST_USE struct session *session_new(struct gate *gate, struct client *client, int fd);
void session_accept(struct gate *gate, struct client *client, int fd, enum listener_kind kind);
/* Goes on with the input in hand, and reads more as needed, within the deadline. */
void session_expect(struct session *session, enum stage stage);
/* Stops reading and the deadline: it is now the gate's turn. */
void session_hold(struct session *session);
void session_set_timer(struct session *session, double seconds, void (*expired)(struct ev_loop *, ev_timer *, int));
void session_drop_origin(struct session *session);
/* Reports the verdict and tells the client. `detail` may be NULL. */
void session_refuse(struct session *session, const struct verdict *verdict, const char *detail);
void session_refuse_for(struct session *session, enum reason reason);
/* Sends a last message, and closes once the client has had time to read it. */
void session_finish(struct session *session, struct reader message);
void session_close(struct session *session);
/* Frees a session whose descriptors a stream has taken. */
void session_hand_over(struct session *session);
/* Drops the oldest unfinished session of the client that has the most. Fails if there is none. */
bool sessions_evict_one(struct gate *gate);

/* Returns true if the input holds nothing to act on yet. Otherwise the session has moved on, and may be gone. */
MUST_USE bool entrance_needs_more(struct session *session);
void entrance_begin_transparent(struct session *session);

/* Judges the attempt's target and, if it is allowed, connects and starts the stream. */
void passage_begin(struct session *session);
/* The verdict on a target, with the user's answer counted in. */
MUST_USE struct verdict passage_judge(const struct gate *gate, const struct attempt *attempt, bool approved);
/* The same, for one that is connected already: its address is vetted again too. */
MUST_USE struct verdict passage_judge_connected(const struct gate *gate, const struct attempt *attempt, bool approved);
/* Refuses the session if its client, or the origin that it holds, is no longer allowed. */
bool passage_survives_reload(struct session *session);

void ask_hold(struct session *session);
void ask_withdraw(struct session *session);
void asks_answer(struct gate *gate, uint64_t id, bool allow);
/* After a reload, or when the last who could answer has left. */
void asks_reconsider(struct gate *gate);
/* Appends a line for each held session. */
void asks_describe(struct buffer *out, const struct gate *gate);
