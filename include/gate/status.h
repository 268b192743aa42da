/* The gate's replies on its control socket. The caller owns them; they are NULL when memory runs out. */
#pragma once

#include "gate/core.h"

#include <jansson.h>

MUST_USE json_t *status_report(const struct gate *gate, const json_t *request);
MUST_USE json_t *status_reloaded(const struct gate *gate, size_t cut);
MUST_USE json_t *status_failure(const struct error *error);
