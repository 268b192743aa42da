/* What the gate itself says over HTTP: refusals, and the pages of snigate.internal. */
#pragma once

#include "gate/log.h"

#define PAGE_HOST "snigate.internal"
#define PAGE_ADDRESS ((struct address){4, {198, 18, 0, 1}})

bool page_is_target(const struct target *target);
/* These append a whole response, after which the connection closes. */
void page_write_refusal(struct buffer *out, const struct gate *gate, const struct attempt *attempt,
                        const struct verdict *verdict, const char *detail, bool with_body);
void page_write_status(struct buffer *out, const struct gate *gate, const struct client *client, struct reader method,
                       struct reader path);
