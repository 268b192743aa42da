/* The log is read-only inside, so a hook there sends its decision to `run`, outside. An abstract socket belongs to its
 * network namespace, so each run has its own under the one name. */
#include "sandbox/linux.h"

#include "base/timestamp.h"
#include "state/decision.h"

#include <sys/un.h>
#include <unistd.h>

#define DECISION_MAX (64 * KIB)
/* Any process inside can send, and must not flood the log. */
#define PER_SECOND_MAX 100

static const union {
    struct sockaddr_un local;
    struct sockaddr any;
} address = {{AF_UNIX, "\0snigate-decisions"}};

int decisions_listen(void)
{
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd >= 0 && bind(fd, &address.any, sizeof address.local) != 0)
        file_close(&fd);
    return fd;
}

void sandbox_pass_decision(struct reader decision)
{
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 1}, sizeof(struct timeval)) == 0)
        sendto(fd, decision.data, decision.length, 0, &address.any, sizeof address.local);
    file_close(&fd);
}

bool decisions_take(struct decisions *decisions, const struct sandbox *sandbox)
{
    char bytes[DECISION_MAX];
    ssize_t length = recv(decisions->fd, bytes, sizeof bytes, 0);
    int64_t second = timestamp_now() / 1000;

    if (length < 0)
        return false;
    decisions->count = second == decisions->second ? decisions->count + 1 : 1;
    decisions->second = second;
    if (decisions->count <= PER_SECOND_MAX)
        decision_log(sandbox->project, sandbox->log, reader_of(bytes, (size_t)length));
    return true;
}
