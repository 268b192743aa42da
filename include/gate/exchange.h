/* Follows the requests and responses on a plain HTTP stream, one at a time, so that each request is judged. */
#pragma once

#include "gate/stream.h"

MUST_USE struct exchange *exchange_new(struct stream *stream, bool to_upstream);
void exchange_free(struct exchange *exchange);
/* The upstream proxy or its login may have changed, so the next request for it takes a new connection. */
void exchange_note_reload(struct exchange *exchange);

/* The relay's `inspect` and `drained`. */
bool exchange_inspect(struct relay *relay, enum relay_end from, struct reader bytes);
bool exchange_drained(struct relay *relay, enum relay_end from);
