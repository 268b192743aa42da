#include "state/control.h"

#include "base/address.h"
#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

/* Long enough for a reload of the largest policy on a busy machine. */
#define PATIENCE_MS 30000
/* For a question that only improves a message. */
#define SHORT_PATIENCE_MS 1000
#define REPLY_MAX (256 * MIB)

static enum control_status not_running(const struct project *project, struct error *error)
{
    error_set(error, "the gate is not running for %s", project_label(project));
    error_fix(error, "run: snigate start");
    return CONTROL_NOT_RUNNING;
}

static enum control_status connect_to(const struct project *project, unsigned pid, int *fd, struct error *error)
{
    struct project_path path = project_socket(project, pid);
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    *fd = -1;
    if (!project_socket_is_private(project))
        return not_running(project, error);
    memcpy(address.sun_path, path.text, strlen(path.text));
    *fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (*fd >= 0 && fcntl(*fd, F_SETFD, FD_CLOEXEC) == 0 &&
        connect(*fd, (struct sockaddr *)&address, sizeof address) == 0)
        return CONTROL_OK;

    bool nobody = errno == ENOENT || errno == ENOTDIR || errno == ECONNREFUSED;
    error_set_errno(error, "cannot reach the gate at %s", path.text);
    file_close(fd);
    return nobody ? not_running(project, error) : CONTROL_FAILED;
}

enum control_status control_connect(const struct project *project, int *fd, struct error *error)
{
    return connect_to(project, 0, fd, error);
}

static bool send_line(int fd, const json_t *request)
{
    char *text = json_dumps(request, JSON_COMPACT);
    size_t length = text ? strlen(text) + 1 : 0;

    if (text)
        text[length - 1] = '\n';
    bool sent = text && send(fd, text, length, MSG_NOSIGNAL) == (ssize_t)length;
    free(text);
    return sent;
}

/* Returns the count of new bytes: 0 when the gate hung up, and -1 when it is silent. */
static ssize_t receive(int fd, int patience_ms, struct buffer *in)
{
    struct pollfd readable = {.fd = fd, .events = POLLIN};
    char *room = in->length < REPLY_MAX ? buffer_reserve(in, 64 * KIB) : NULL;
    int ready;

    do
        ready = poll(&readable, 1, patience_ms);
    while (ready < 0 && errno == EINTR);
    if (ready <= 0 || !room)
        return -1;
    ssize_t count = read(fd, room, 64 * KIB);
    if (count <= 0)
        return 0;
    buffer_commit(in, (size_t)count);
    return count;
}

static enum control_status silent(struct error *error)
{
    error_set(error, "the gate does not answer");
    error_fix(error, "if its process was suspended, let it continue; otherwise end it, and run: snigate start");
    return CONTROL_FAILED;
}

static enum control_status read_reply(struct reader line, json_t **reply, struct error *error)
{
    json_t *object = json_loadb((const char *)line.data, line.length, JSON_DISABLE_EOF_CHECK, NULL);
    const char *message = json_string_value(json_object_get(object, "error"));
    const char *fix = json_string_value(json_object_get(object, "fix"));

    if (json_is_true(json_object_get(object, "ok"))) {
        *reply = object;
        return CONTROL_OK;
    }
    error_set(error, "%s", message ? message : "the gate's reply makes no sense");
    error_fix(error, "%s", fix ? fix : "");
    json_decref(object);
    return CONTROL_FAILED;
}

struct exchange {
    int patience_ms;
    bool until_closed;
    unsigned private_gate;
};

static enum control_status converse(const struct project *project, json_t *request, struct exchange exchange,
                                    json_t **reply, struct error *error)
{
    struct buffer in = {0};
    int fd;
    enum control_status status = connect_to(project, exchange.private_gate, &fd, error);

    *reply = NULL;
    if (status == CONTROL_OK) {
        ssize_t count = send_line(fd, request) ? 1 : 0;

        while (count > 0 && (exchange.until_closed || in.length == 0 || in.data[in.length - 1] != '\n'))
            count = receive(fd, exchange.patience_ms, &in);
        if (count < 0)
            status = silent(error);
        else /* A gate that hangs up without a word was on its way out. */
            status = in.length ? read_reply(buffer_reader(&in), reply, error) : not_running(project, error);
    }
    buffer_free(&in);
    file_close(&fd);
    json_decref(request);
    return status;
}

enum control_status control_request(const struct project *project, json_t *request, json_t **reply, struct error *error)
{
    return converse(project, request, (struct exchange){.patience_ms = PATIENCE_MS}, reply, error);
}

enum control_status control_stop(const struct project *project, struct error *error)
{
    json_t *reply;
    enum control_status status = converse(project, json_pack("{ss}", "command", "stop"),
                                          (struct exchange){PATIENCE_MS, .until_closed = true}, &reply, error);

    json_decref(reply);
    return status;
}

/* The process whose socket has this name, if it is one of this project's private gates; otherwise 0. */
static unsigned private_gate_named(const struct project *project, const char *name)
{
    const char *dash = strchr(name, '-');
    uint64_t pid;

    if (!dash || !reader_decimal(reader_of_text(dash + 1), INT_MAX, &pid))
        return 0;
    struct project_path path = project_socket(project, (unsigned)pid);
    return strcmp(strrchr(path.text, '/') + 1, name) == 0 ? (unsigned)pid : 0;
}

/* Folds one gate's answer into that of those before it. */
static enum control_status reload_one(const struct project *project, unsigned pid, enum control_status so_far,
                                      json_t **reply, struct error *error)
{
    struct exchange exchange = {PATIENCE_MS, .private_gate = pid};
    struct error own_error;
    json_t *own_reply;
    enum control_status status =
        converse(project, json_pack("{ss}", "command", "reload"), exchange, &own_reply, &own_error);

    if (status == CONTROL_NOT_RUNNING || so_far == CONTROL_FAILED || status == so_far) {
        json_decref(own_reply);
        return so_far;
    }
    json_decref(*reply);
    *reply = own_reply;
    if (status == CONTROL_FAILED)
        *error = own_error;
    return status;
}

/* The next of the project's private gates that left a socket, or 0 at the end. */
static unsigned next_private_gate(const struct project *project, DIR *sockets)
{
    unsigned pid = 0;

    for (const struct dirent *entry; !pid && sockets && (entry = readdir(sockets));)
        pid = private_gate_named(project, entry->d_name);
    return pid;
}

enum control_status control_reload(const struct project *project, json_t **reply, struct error *error)
{
    DIR *sockets = opendir(project_socket_folder(project).text);
    enum control_status status = not_running(project, error);
    unsigned pid = 0;

    *reply = NULL;
    do
        status = reload_one(project, pid, status, reply, error);
    while ((pid = next_private_gate(project, sockets)));
    if (sockets)
        closedir(sockets);
    return status;
}

bool control_has_gates(const struct project *project, struct error *error)
{
    DIR *sockets = opendir(project_socket_folder(project).text);
    unsigned pid = 0;
    bool found;
    int fd;

    do {
        found = connect_to(project, pid, &fd, error) != CONTROL_NOT_RUNNING;
        file_close(&fd);
    } while (!found && (pid = next_private_gate(project, sockets)));
    if (sockets)
        closedir(sockets);
    return found;
}

const char *control_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));

    return text ? text : "";
}

long long control_number(const json_t *object, const char *key)
{
    return (long long)json_number_value(json_object_get(object, key));
}

uint16_t control_port(const json_t *status, const char *key)
{
    const char *colon = strrchr(control_text(status, key), ':');
    uint16_t port;

    return colon && port_parse(&port, reader_of_text(colon + 1)) ? port : 0;
}

static bool listens_on(const struct project *project, uint16_t port)
{
    struct exchange exchange = {.patience_ms = SHORT_PATIENCE_MS};
    struct error ignored;
    json_t *status;
    bool listens =
        converse(project, json_pack("{ss}", "command", "status"), exchange, &status, &ignored) == CONTROL_OK &&
        (control_port(status, "listen") == port || control_port(status, "proxy_listen") == port);

    json_decref(status);
    return listens;
}

bool project_holding_port(uint16_t port, struct project *holder)
{
    struct project *projects;
    struct error ignored;
    size_t count, i = 0;

    if (!project_list(&projects, &count, &ignored))
        return false;
    while (i < count && !listens_on(&projects[i], port))
        i++;
    if (i < count)
        *holder = projects[i];
    free(projects);
    return i < count;
}
