/* Landlock's system calls, which the C library does not wrap. Linux only. Each leaves errno set on failure. */
#pragma once

#include "base/common.h"

#include <linux/landlock.h>

/* The kernel's version of it, or -1. */
long landlock_version(void);
/* A ruleset that takes away these file rights and sets these scopes, or -1. */
MUST_USE int landlock_open(uint64_t handled, uint64_t scoped);
/* Gives rights back at and below what `fd` names. */
bool landlock_allow(int ruleset, int fd, uint64_t rights);
/* Restricts the calling process and its descendants for good. */
MUST_USE bool landlock_enforce(int ruleset);
