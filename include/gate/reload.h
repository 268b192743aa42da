/* Puts a newly compiled policy in force. */
#pragma once

#include "gate/core.h"

/* The next reload to begin meets the request. */
void reload_request(struct gate *gate);
/* Takes the keeper's result: a descriptor to own, or -1. */
void reload_finish(struct gate *gate, int image_fd);
