/* Follows /etc/resolv.conf. A VPN client may make it a link to where the confined gate cannot read, and then a copy
 * stands in for it. */
#pragma once

#include "base/common.h"

#define RESOLV_CONF "/etc/resolv.conf"
#define RESOLV_CONF_MAX MIB

struct resolv_conf {
    char path[32]; /* where to read it */
    uint64_t hash; /* of its text, which no coarse time stamp can hide */
    bool forbidden;
    int copy; /* or -1 */
};

/* Returns whether its text has changed. */
bool resolv_conf_refresh(struct resolv_conf *conf);
void resolv_conf_take_copy(struct resolv_conf *conf, int fd);
