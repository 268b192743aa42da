/* The last step of compiling a policy. */
#pragma once

#include "policy/image.h"

/* The number of slots for a table of so many rules. */
size_t index_slot_count(size_t rule_count);
/* Fills the empty table of an image that is otherwise whole, links its chains, and notes the ports in use. */
MUST_USE bool index_rules(struct buffer *image, struct error *error);
