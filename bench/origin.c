/* origin ADDRESS:PORT...   the far end of every stream.
 *
 * It answers each HTTP request with "hello\n". To a TLS record it answers with a record that holds "hello\n", and
 * does no cryptography. The last byte of the next record then chooses: 'd' to send for ever, 'u' to take whatever
 * comes, and anything else to echo. */
#include "support.h"

#include "base/memory.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

struct peer {
    int fd;
    enum {
        LISTENING,
        GREETING,
        CHOOSING,
        ECHOING,
        POURING,
        DISCARDING,
    } state;
    struct buffer input;
};

static bool reply(const struct peer *peer, struct reader bytes)
{
    return send(peer->fd, bytes.data, bytes.length, 0) == (ssize_t)bytes.length;
}

static bool answer(int poller, struct peer *peer)
{
    static const char greeting[] = "\x17\x03\x03\x00\x06hello\n";
    struct reader all = buffer_reader(&peer->input), rest = all, record;

    if (reader_accept(&rest, "GET ")) {
        if (!reader_accept_suffix(&rest, "\r\n\r\n"))
            return true;
        buffer_clear(&peer->input);
        return reply(peer, reader_of_text("HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nhello\n"));
    }
    if (!reader_skip(&rest, 3) || !reader_vector16(&rest, &record))
        return true;

    bool sent = true;
    if (peer->state == GREETING) {
        peer->state = CHOOSING;
        sent = reply(peer, reader_of(greeting, sizeof greeting - 1));
    } else if (peer->state == CHOOSING && reader_accept_suffix(&record, "d")) {
        peer->state = POURING;
        watch(poller, EPOLL_CTL_MOD, peer->fd, EPOLLOUT, peer);
    } else {
        peer->state = peer->state == CHOOSING && reader_accept_suffix(&record, "u") ? DISCARDING : ECHOING;
        sent = reply(peer, all);
    }
    buffer_clear(&peer->input);
    return sent;
}

/* Returns false when the stream is over. */
static bool serve(int poller, struct peer *peer)
{
    uint8_t bytes[4 * KIB];
    ssize_t count = peer->state == POURING      ? pour(peer->fd)
                    : peer->state == DISCARDING ? discard(peer->fd)
                                                : recv(peer->fd, bytes, sizeof bytes, 0);

    if (count <= 0)
        return count < 0 && errno == EAGAIN;
    if (peer->state == POURING || peer->state == DISCARDING)
        return true;
    buffer_add(&peer->input, bytes, (size_t)count);
    return answer(poller, peer);
}

static struct peer *add_peer(int poller, int fd)
{
    struct peer *peer = must_allocate(1, sizeof *peer);

    *peer = (struct peer){.fd = fd, .state = GREETING};
    watch(poller, EPOLL_CTL_ADD, fd, EPOLLIN, peer);
    return peer;
}

static void listen_on(int poller, const char *text)
{
    union socket_address address;
    socklen_t length = address_argument(text, &address);
    int fd = checked(socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK, 0), "socket");

    checked(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)), "setsockopt");
    checked(bind(fd, &address.any, length), text);
    checked(listen(fd, SOMAXCONN), "listen");
    add_peer(poller, fd)->state = LISTENING;
}

static void handle(int poller, struct peer *peer)
{
    if (peer->state == LISTENING) {
        for (int fd; (fd = accept4(peer->fd, NULL, NULL, SOCK_NONBLOCK)) >= 0;)
            add_peer(poller, fd);
    } else if (!serve(poller, peer)) {
        close(peer->fd);
        buffer_free(&peer->input);
        free(peer);
    }
}

int main(int argc, char **argv)
{
    int poller = checked(epoll_create1(0), "epoll_create1");
    struct epoll_event events[256];

    signal(SIGPIPE, SIG_IGN);
    for (int i = 1; i < argc; i++)
        listen_on(poller, argv[i]);
    puts("ready");
    fflush(stdout);
    for (;;) {
        int count = epoll_wait(poller, events, COUNT_OF(events), -1);

        for (int i = 0; i < count; i++)
            handle(poller, events[i].data.ptr);
    }
}
