/* What the benchmark's programs share. They run on Linux alone, and exit at the first thing that goes wrong. */
#pragma once

#include "base/address.h"

#define NANOSECONDS INT64_C(1000000000)

int64_t now_ns(void);
/* Exits with errno's text if `result` is negative. */
int checked(long result, const char *what);
uint64_t number_argument(const char *text);
socklen_t address_argument(const char *text, union socket_address *address);

/* These move bulk without copying it, so that the two ends cost far less than the proxy between them.
 * They return what send and recv would. */
ssize_t pour(int fd);
ssize_t discard(int fd);
void watch(int poller, int operation, int fd, uint32_t events, void *context);
