#include "support.h"

#include "base/target.h"

#include <err.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <time.h>
#include <unistd.h>

#define BULK_SIZE MIB

int64_t now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NANOSECONDS + now.tv_nsec;
}

int checked(long result, const char *what)
{
    if (result < 0)
        err(EXIT_REFUSED, "%s", what);
    return (int)result;
}

uint64_t number_argument(const char *text)
{
    uint64_t value;

    if (!reader_decimal(reader_of_text(text), UINT32_MAX, &value))
        errx(EXIT_USAGE, "%s is not a number", text);
    return value;
}

socklen_t address_argument(const char *text, union socket_address *address)
{
    struct target target;

    if (!target_parse(&target, reader_of_text(text), 0) || !target_is_address(&target))
        errx(EXIT_USAGE, "%s is not ADDRESS:PORT", text);
    return endpoint_to_socket(&(struct endpoint){target.address, target.port}, address);
}

ssize_t pour(int fd)
{
    static const uint8_t page[4 * KIB];
    static int source = -1;

    if (source < 0) {
        source = checked(memfd_create("bulk", 0), "memfd_create");
        for (size_t filled = 0; filled < BULK_SIZE; filled += sizeof page)
            checked(write(source, page, sizeof page), "write");
    }
    return sendfile(fd, source, &(off_t){0}, BULK_SIZE);
}

ssize_t discard(int fd)
{
    static uint8_t untouched[4 * BULK_SIZE];

    return recv(fd, untouched, sizeof untouched, MSG_TRUNC);
}

void watch(int poller, int operation, int fd, uint32_t events, void *context)
{
    checked(epoll_ctl(poller, operation, fd, &(struct epoll_event){events, {.ptr = context}}), "epoll_ctl");
}
