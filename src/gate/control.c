#include "gate/control.h"

#include "base/socket.h"
#include "gate/reload.h"
#include "gate/session.h"
#include "gate/status.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define REQUEST_MAX (4 * KIB)

struct connection {
    struct list link;
    struct gate *gate;
    ev_io watcher;
    struct buffer input;
    struct outlet output;
    uint64_t awaited_reload;
    bool watches, answers;
};

static void drop(struct connection *connection)
{
    struct gate *gate = connection->gate;

    gate->control.watchers -= connection->watches;
    gate->control.answerers -= connection->answers;
    ev_io_stop(gate->loop, &connection->watcher);
    outlet_free(&connection->output);
    buffer_free(&connection->input);
    close(connection->watcher.fd);
    list_remove(&connection->link);
    free(connection);
}

static void send_text(struct connection *connection, struct reader text)
{
    /* A client must never wait for what was dropped. */
    if (!outlet_add(&connection->output, text) && connection->output.waiting.length == 0)
        shutdown(connection->watcher.fd, SHUT_RDWR);
    if (!ev_is_active(&connection->output.watcher))
        outlet_flush(&connection->output);
}

/* Takes over the reply, which is NULL if memory ran out. */
static void send_reply(struct connection *connection, json_t *reply)
{
    char *text = reply ? json_dumps(reply, JSON_COMPACT) : NULL;
    struct buffer line = {0};

    buffer_printf(&line, "%s\n", text ? text : "");
    send_text(connection,
              text && !line.failed
                  ? buffer_reader(&line)
                  : reader_of_text("{\"ok\":false,\"error\":\"the gate is out of memory\",\"fix\":\"\"}\n"));
    buffer_free(&line);
    free(text);
    json_decref(reply);
}

static void do_status(struct connection *connection, const json_t *request)
{
    send_reply(connection, status_report(connection->gate, request));
}

static void do_reload(struct connection *connection, UNUSED const json_t *request)
{
    connection->awaited_reload = connection->gate->reloads_begun + 1;
    reload_request(connection->gate);
}

static void do_stop(struct connection *connection, UNUSED const json_t *request)
{
    send_reply(connection, json_pack("{sb}", "ok", true));
    ev_break(connection->gate->loop, EVBREAK_ALL);
}

static void do_watch(struct connection *connection, const json_t *request)
{
    struct gate *gate = connection->gate;
    struct buffer held = {0};

    if (connection->watches)
        return;
    connection->watches = true;
    connection->answers = json_is_true(json_object_get(request, "answers"));
    gate->control.watchers++;
    gate->control.answerers += connection->answers;
    send_reply(connection, json_pack("{sb}", "ok", true));
    asks_describe(&held, gate);
    if (!held.failed)
        send_text(connection, buffer_reader(&held));
    buffer_free(&held);
}

static void do_answer(struct connection *connection, const json_t *request)
{
    asks_answer(connection->gate, (uint64_t)json_integer_value(json_object_get(request, "id")),
                json_is_true(json_object_get(request, "allow")));
}

static void obey(struct connection *connection, struct reader line)
{
    static const struct {
        const char *name;
        void (*run)(struct connection *connection, const json_t *request);
    } commands[] = {
        {"status", do_status}, {"reload", do_reload}, {"stop", do_stop}, {"watch", do_watch}, {"answer", do_answer},
    };
    json_t *request = json_loadb((const char *)line.data, line.length, 0, NULL);
    const char *name = json_string_value(json_object_get(request, "command"));
    size_t i = 0;

    while (i < COUNT_OF(commands) && (!name || strcmp(name, commands[i].name) != 0))
        i++;
    if (i < COUNT_OF(commands))
        commands[i].run(connection, request);
    else
        send_reply(connection, status_failure(&(struct error){"the gate does not know this request",
                                                              "if snigate was upgraded, run: snigate restart"}));
    json_decref(request);
}

static void on_readable(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct connection *connection = CONTAINER_OF(watcher, struct connection, watcher);
    struct gate *gate = connection->gate;
    char chunk[REQUEST_MAX];
    ssize_t count = recv(watcher->fd, chunk, sizeof chunk, 0);

    if (count < 0 && socket_would_block())
        return;
    buffer_add(&connection->input, chunk, count > 0 ? (size_t)count : 0);

    struct reader rest = buffer_reader(&connection->input), line;
    while (reader_until(&rest, '\n', &line))
        obey(connection, line);
    buffer_drop_front(&connection->input, connection->input.length - rest.length);
    if (count <= 0 || connection->input.failed || connection->input.length > REQUEST_MAX) {
        drop(connection);
        asks_reconsider(gate);
    }
}

static void on_connection(struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    struct gate *gate = CONTAINER_OF(watcher, struct gate, control.listener);
    struct endpoint unused;
    int fd = socket_accept(watcher->fd, &unused);

    /* Out of descriptors: the next tick tries again. */
    if (fd < 0 && !socket_would_block() && !sessions_evict_one(gate))
        ev_io_stop(loop, watcher);

    struct connection *connection = fd < 0 ? NULL : calloc(1, sizeof *connection);
    if (!connection) {
        file_close(&fd);
        return;
    }
    connection->gate = gate;
    outlet_init(&connection->output, loop, fd);
    ev_io_init(&connection->watcher, on_readable, fd, EV_READ);
    ev_io_start(loop, &connection->watcher);
    list_append(&gate->control.connections, &connection->link);
}

struct project_path control_path(const struct gate *gate)
{
    return project_socket(gate->options->project, gate_is_private(gate) ? (unsigned)getpid() : 0);
}

bool control_open(struct gate *gate, struct error *error)
{
    struct project_path path = control_path(gate);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket_open(AF_UNIX, SOCK_STREAM);

    memcpy(address.sun_path, path.text, smaller_of(strlen(path.text), sizeof address.sun_path - 1));
    /* We hold the lock, so what is there was left by a gate that died. */
    unlink(path.text);

    mode_t mask = umask(0177);
    bool bound = fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, SOMAXCONN) == 0;
    umask(mask);
    if (!bound) {
        error_set_errno(error, "cannot open the control socket %s", path.text);
        file_close(&fd);
        return false;
    }
    ev_io_init(&gate->control.listener, on_connection, fd, EV_READ);
    ev_io_start(gate->loop, &gate->control.listener);
    return true;
}

void control_close(struct gate *gate)
{
    LIST_EACH (link, &gate->control.connections)
        drop(CONTAINER_OF(link, struct connection, link));
    if (ev_cb(&gate->control.listener)) {
        ev_io_stop(gate->loop, &gate->control.listener);
        close(gate->control.listener.fd);
    }
}

void control_tick(struct gate *gate)
{
    ev_io_start(gate->loop, &gate->control.listener);
}

void control_broadcast(struct gate *gate, struct reader line)
{
    if (gate->control.watchers == 0)
        return;
    LIST_EACH (link, &gate->control.connections)
        if (CONTAINER_OF(link, struct connection, link)->watches)
            send_text(CONTAINER_OF(link, struct connection, link), line);
}

void control_reloaded(struct gate *gate, size_t cut, const struct error *error)
{
    LIST_EACH (link, &gate->control.connections) {
        struct connection *connection = CONTAINER_OF(link, struct connection, link);

        if (connection->awaited_reload == gate->reloads_done)
            send_reply(connection, error ? status_failure(error) : status_reloaded(gate, cut));
    }
}
