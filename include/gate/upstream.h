/* Speaks to the company's proxy. */
#pragma once

#include "gate/route.h"

/* Appends the Proxy-Authorization line, if there are credentials. */
void upstream_add_login(struct buffer *out, const struct settings *settings);
/* Asks the proxy on `fd`, which it now owns, for a tunnel to the route's target, and ends the route. */
void upstream_open_tunnel(struct route *route, int fd);
void upstream_cancel(struct route *route);
