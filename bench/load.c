/* load MODE ADDRESS:PORT STREAMS WARM_MS WINDOW_MS STEP...   the client.
 *
 * A step is SEND:START:END, in hex: what to send, and how the reply must start and end. Each stream goes through the
 * steps, and then MODE says what it does: see `modes`. Once all are that far, and have run for WARM_MS, this prints
 * "ready" and waits for a line. It then measures for WINDOW_MS, and prints the figures as JSON. */
#include "support.h"

#include "base/memory.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#define MILLISECOND_NS (NANOSECONDS / 1000)
#define OPENING_AT_ONCE 64
#define PATIENCE_NS (20 * NANOSECONDS)

enum mode {
    CHURN,    /* closes, and starts again */
    REPEAT,   /* repeats the last step */
    PACED,    /* the same, with a millisecond's pause */
    DATAGRAM, /* repeats the last step, over UDP */
    DOWNLOAD,
    UPLOAD,
};

static const char *const modes[] = {"churn", "repeat", "paced", "datagram", "download", "upload"};

struct step {
    struct buffer send, start, end;
};

struct stream {
    int fd;
    size_t step;
    bool connecting, waiting;
    int64_t began_ns;
    struct buffer reply;
};

struct load {
    enum mode mode;
    union socket_address address;
    socklen_t address_length;
    struct step *steps;
    struct stream *streams;
    size_t step_count, stream_count, opened;
    int poller;
    bool running;
    uint64_t bytes;
    int64_t *waits_ns; /* one for each finished round of steps */
    size_t finished;
};

static void send_step(const struct load *load, struct stream *stream)
{
    const struct buffer *bytes = &load->steps[stream->step].send;
    ssize_t count = send(stream->fd, bytes->data, bytes->length, 0);
    bool connecting = count < 0 && errno == EAGAIN;

    if (!connecting && checked(count, "send") != (int)bytes->length)
        errx(EXIT_REFUSED, "a short write");
    if (connecting != stream->connecting)
        watch(load->poller, EPOLL_CTL_MOD, stream->fd, connecting ? EPOLLOUT : EPOLLIN, stream);
    stream->connecting = connecting;
    stream->waiting = true;
}

static void open_stream(const struct load *load, struct stream *stream)
{
    int type = load->mode == DATAGRAM ? SOCK_DGRAM : SOCK_STREAM;

    stream->began_ns = now_ns();
    stream->step = 0;
    stream->fd = checked(socket(load->address.any.sa_family, type | SOCK_NONBLOCK, 0), "socket");
    if (type == SOCK_STREAM)
        checked(setsockopt(stream->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)), "setsockopt");
    if (connect(stream->fd, &load->address.any, load->address_length) != 0 && errno != EINPROGRESS)
        err(EXIT_REFUSED, "connect");
    watch(load->poller, EPOLL_CTL_ADD, stream->fd, EPOLLIN, stream);
    send_step(load, stream);
}

/* What a stream does once it is through its steps. */
static void carry_on(const struct load *load, struct stream *stream)
{
    if (load->mode == CHURN) {
        close(stream->fd);
        open_stream(load, stream);
    } else if (load->mode == DOWNLOAD || load->mode == UPLOAD) {
        watch(load->poller, EPOLL_CTL_MOD, stream->fd, load->mode == UPLOAD ? EPOLLOUT : EPOLLIN, stream);
    } else {
        if (load->mode == PACED)
            usleep(1000);
        stream->step = load->step_count - 1;
        stream->began_ns = now_ns();
        send_step(load, stream);
    }
}

static void note_wait(struct load *load, const struct stream *stream)
{
    load->waits_ns = must_grow(load->waits_ns, load->finished, sizeof *load->waits_ns);
    load->waits_ns[load->finished++] = now_ns() - stream->began_ns;
}

static void finish_step(struct load *load, struct stream *stream)
{
    buffer_clear(&stream->reply);
    stream->waiting = false;
    if (++stream->step < load->step_count) {
        send_step(load, stream);
        return;
    }
    note_wait(load, stream);
    if (load->running) {
        carry_on(load, stream);
        return;
    }
    /* It rests until all are open, though a download may have begun to arrive. */
    watch(load->poller, EPOLL_CTL_MOD, stream->fd, 0, stream);
    if (load->opened < load->stream_count)
        open_stream(load, &load->streams[load->opened++]);
}

static size_t moved(ssize_t count)
{
    if (count == 0)
        errx(EXIT_REFUSED, "a stream was closed");
    return count < 0 && errno == EAGAIN ? 0 : (size_t)checked(count, "a stream failed");
}

static void read_reply(struct load *load, struct stream *stream)
{
    const struct step *step = &load->steps[stream->step];
    struct buffer *reply = &stream->reply;
    uint8_t bytes[4 * KIB];

    buffer_add(reply, bytes, moved(recv(stream->fd, bytes, sizeof bytes, 0)));
    if (memcmp(buffer_text(reply), buffer_text(&step->start), smaller_of(reply->length, step->start.length)) != 0)
        errx(EXIT_REFUSED, "the wrong reply to step %zu", stream->step + 1);
    if (reply->length > 0 && reply->length >= step->start.length + step->end.length &&
        memcmp(&reply->data[reply->length - step->end.length], buffer_text(&step->end), step->end.length) == 0)
        finish_step(load, stream);
}

static void turn(struct load *load)
{
    struct epoll_event events[256];
    int count = checked(epoll_wait(load->poller, events, COUNT_OF(events), 10), "epoll_wait");

    for (int i = 0; i < count; i++) {
        struct stream *stream = events[i].data.ptr;

        if (stream->connecting)
            send_step(load, stream);
        else if (stream->waiting)
            read_reply(load, stream);
        else
            load->bytes += moved(load->mode == UPLOAD ? pour(stream->fd) : discard(stream->fd));
    }
}

static void open_all(struct load *load)
{
    int64_t deadline = now_ns() + PATIENCE_NS;

    while (load->opened < smaller_of(load->stream_count, OPENING_AT_ONCE))
        open_stream(load, &load->streams[load->opened++]);
    while (load->finished < load->stream_count) {
        if (now_ns() > deadline)
            errx(EXIT_REFUSED, "only %zu of %zu streams opened", load->finished, load->stream_count);
        turn(load);
    }
}

/* Returns the seconds that it took. */
static double run_for(struct load *load, uint64_t milliseconds)
{
    int64_t start = now_ns();

    load->bytes = load->finished = 0;
    for (size_t i = 0; !load->running && i < load->stream_count; i++) {
        watch(load->poller, EPOLL_CTL_MOD, load->streams[i].fd, EPOLLIN, &load->streams[i]);
        carry_on(load, &load->streams[i]);
    }
    load->running = true;
    /* With thousands of streams on a busy machine, the first reply can take longer than a short window. */
    while (now_ns() - start < (load->finished || load->bytes ? (int64_t)milliseconds * MILLISECOND_NS : PATIENCE_NS))
        turn(load);
    return (double)(now_ns() - start) / NANOSECONDS;
}

static int compare_waits(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

static void print_figures(struct load *load, double seconds)
{
    printf("{\"seconds\":%f,\"count\":%zu,\"bytes\":%" PRIu64, seconds, load->finished, load->bytes);
    /* A stream that is stuck must show in the longest wait. */
    for (size_t i = 0; i < load->stream_count; i++)
        if (load->streams[i].waiting)
            note_wait(load, &load->streams[i]);
    if (load->finished > 0) {
        size_t p99 = load->finished * 99 / 100;

        qsort(load->waits_ns, load->finished, sizeof *load->waits_ns, compare_waits);
        printf(",\"p99_ms\":%f,\"longest_ms\":%f", (double)load->waits_ns[p99] / 1e6,
               (double)load->waits_ns[load->finished - 1] / 1e6);
    }
    puts("}");
    fflush(stdout);
}

static void read_hex(struct reader *text, struct buffer *out)
{
    struct reader field;
    char digits[3] = "";

    if (reader_field(text, ':', &field))
        while (reader_copy(&field, digits, 2))
            buffer_add_byte(out, (uint8_t)strtoul(digits, NULL, 16));
}

static void read_steps(struct load *load, char **words, size_t count)
{
    load->step_count = count;
    load->steps = must_allocate(count, sizeof *load->steps);
    for (size_t i = 0; i < count; i++) {
        struct reader text = reader_of_text(words[i]);

        read_hex(&text, &load->steps[i].send);
        read_hex(&text, &load->steps[i].start);
        read_hex(&text, &load->steps[i].end);
    }
}

int main(int argc, char **argv)
{
    static struct load load;

    while (argc > 6 && load.mode < COUNT_OF(modes) && strcmp(argv[1], modes[load.mode]) != 0)
        load.mode++;
    if (argc <= 6 || load.mode == COUNT_OF(modes))
        errx(EXIT_USAGE, "usage: load MODE ADDRESS:PORT STREAMS WARM_MS WINDOW_MS STEP...");
    signal(SIGPIPE, SIG_IGN);
    load.address_length = address_argument(argv[2], &load.address);
    load.stream_count = number_argument(argv[3]);
    load.streams = must_allocate(load.stream_count, sizeof *load.streams);
    load.poller = checked(epoll_create1(0), "epoll_create1");
    read_steps(&load, &argv[6], (size_t)argc - 6);

    open_all(&load);
    if (number_argument(argv[4]) > 0)
        run_for(&load, number_argument(argv[4]));
    puts("ready");
    fflush(stdout);
    if (getchar() != EOF)
        print_figures(&load, run_for(&load, number_argument(argv[5])));
    return EXIT_OK;
}
