/* Output that never blocks the loop: what a descriptor cannot take yet waits in a buffer. */
#pragma once

#include "base/buffer.h"

#include <ev.h>

/* Past this much waiting output, more is dropped. */
#define OUTLET_WAITING_MAX (4 * MIB)

struct outlet {
    struct ev_loop *loop;
    ev_io watcher;  /* its descriptor is borrowed, and -1 for none */
    bool may_block; /* a terminal or a pipe that others share, so we leave it blocking */
    struct buffer waiting;
};

void outlet_init(struct outlet *outlet, struct ev_loop *loop, int fd);
/* What waits will go to this descriptor instead. */
void outlet_redirect(struct outlet *outlet, int fd);
/* Takes all of the bytes or none. */
bool outlet_add(struct outlet *outlet, struct reader bytes);
/* After an error, such as a full disk, the bytes go on waiting for the next call. */
void outlet_flush(struct outlet *outlet);
void outlet_free(struct outlet *outlet);
