/* What the gate needs from its operating system. */
#pragma once

#include "base/error.h"

/* A file with no name, or -1. */
MUST_USE int platform_memory_file(void);
/* Closes every descriptor from `first` up. */
void platform_close_from(int first);
/* For good: no exec, no new Unix socket, no writing but to open files, no reading but the resolver's configuration.
 * Fails only where the kernel offers the means and then refuses them. */
MUST_USE bool platform_confine(struct error *error);
/* Gives freed memory back to the kernel. */
void platform_trim_memory(void);
