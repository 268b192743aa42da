/* The environment that sends a program's traffic to an explicit proxy. */
#pragma once

#include "base/address.h"
#include "base/memory.h"

/* Adds a "NAME=value" for each variable. A proxy that listens on every address is named by loopback. */
void proxy_variables(struct string_list *assignments, const struct endpoint *proxy);
