#include "setup/client.h"

#include "base/socket.h"
#include "wire/http.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

#define REPLY_MAX (4 * KIB)

const struct endpoint gate_by_redirect = {{4, {198, 18, 0, 1}}, 80};

int client_socket(const struct address *like, int type)
{
    const struct timeval patience = {.tv_sec = CLIENT_PATIENCE_SECONDS};
    int fd = socket(address_family(like), type | SOCK_CLOEXEC, 0);

    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    return fd;
}

bool client_connect(int fd, const struct endpoint *endpoint)
{
    union socket_address address;
    socklen_t length = endpoint_to_socket(endpoint, &address);

    return fd >= 0 && connect(fd, &address.any, length) == 0;
}

bool client_bind(int fd, const struct endpoint *endpoint)
{
    union socket_address address;
    socklen_t length = endpoint_to_socket(endpoint, &address);

    return fd >= 0 && bind(fd, &address.any, length) == 0;
}

bool client_timed_out(void)
{
    return errno == EINPROGRESS || errno == EAGAIN;
}

bool client_exchange(int fd, const struct endpoint *endpoint, struct reader request, struct buffer *reply)
{
    char *room = buffer_reserve(reply, REPLY_MAX);

    if (!room || !client_connect(fd, endpoint) || !socket_send_whole(fd, request))
        return false;
    ssize_t count = recv(fd, room, REPLY_MAX, MSG_WAITALL);
    if (count == 0)
        errno = ECONNRESET;
    if (count > 0)
        buffer_commit(reply, (size_t)count);
    return count > 0;
}

static void copy_value(char *field, size_t size, struct reader value)
{
    snprintf(field, size, "%.*s", READER_PRINTF(value));
}

static bool read_identity(struct reader reply, struct gate_identity *identity)
{
    struct http_response response;
    struct reader line, key;

    *identity = (struct gate_identity){0};
    if (http_read_response(&(size_t){0}, reply, &response) != WIRE_OK || response.status != 200 ||
        !reader_skip(&reply, response.head.length))
        return false;
    while (reader_field(&reply, '\n', &line) && reader_until(&line, '=', &key)) {
        if (reader_equals(key, "snigate"))
            copy_value(identity->version, sizeof identity->version, line);
        else if (reader_equals(key, "project"))
            copy_value(identity->project, sizeof identity->project, line);
        else if (reader_equals(key, "name"))
            copy_value(identity->name, sizeof identity->name, line);
        else if (reader_equals(key, "enforce"))
            identity->enforces = reader_equals(line, "true");
        else if (reader_equals(key, "mode"))
            identity->allowlist = reader_equals(line, "allowlist");
    }
    return identity->version[0] != '\0';
}

static enum gate_answer explain(bool heard, const char *where, struct error *error)
{
    if (heard) {
        error_set(error, "what answers %s is not a gate, or does not serve this container", where);
        error_fix(error, "on the host, stop the program that holds the port, and run: snigate start");
        return GATE_STRANGER;
    }
    if (client_timed_out()) {
        error_set(error, "no gate answers %s: timed out", where);
        error_fix(error, "the host's firewall may drop what containers send it; on the host, run: snigate doctor");
        return GATE_SILENT;
    }
    error_set_errno(error, "no gate answers %s", where);
    error_fix(error, "in the project's folder on the host, run: snigate start");
    return GATE_DOWN;
}

enum gate_answer gate_identify(int fd, const struct endpoint *gate, struct gate_identity *identity, struct error *error)
{
    static const char request[] = "GET /id HTTP/1.1\r\nHost: snigate.internal\r\nConnection: close\r\n\r\n";
    char where[sizeof(struct address_text) + sizeof "at "] = "behind the rules";
    struct buffer reply = {0};

    if (!address_is_placeholder(&gate->address))
        snprintf(where, sizeof where, "at %s", endpoint_format(gate).text);
    bool heard = client_exchange(fd, gate, reader_of_text(request), &reply);
    enum gate_answer answer =
        heard && read_identity(buffer_reader(&reply), identity) ? GATE_ANSWERED : explain(heard, where, error);
    buffer_free(&reply);
    return answer;
}

bool gate_serves(const struct gate_identity *identity, const char *project, struct error *error)
{
    if (!project[0] || strcmp(identity->project, project) == 0)
        return true;
    error_set(error, "the gate is another project's (%s, id %s), not that of %s", identity->name, identity->project,
              project);
    return error_fix(error, "on the host, stop that gate, and in this project's folder run: snigate start");
}
