#include "net/resolv_conf.h"

#include "base/file.h"
#include "base/hash.h"

#include <errno.h>
#include <stdio.h>

/* Leaves errno set if the file cannot be opened. */
static bool read_hash(struct resolv_conf *conf)
{
    struct buffer text = {0};
    struct error ignored;
    bool read = file_read(conf->path, RESOLV_CONF_MAX, &text, &ignored) == FILE_OK;

    conf->hash = read ? hash_bytes(buffer_reader(&text)) : 0;
    buffer_free(&text);
    return read;
}

bool resolv_conf_refresh(struct resolv_conf *conf)
{
    uint64_t before = conf->hash;

    snprintf(conf->path, sizeof conf->path, "%s", RESOLV_CONF);
    conf->forbidden = !read_hash(conf) && errno == EACCES;
    if (conf->forbidden && conf->copy >= 0) {
        snprintf(conf->path, sizeof conf->path, "/proc/self/fd/%d", conf->copy);
        read_hash(conf);
    }
    return conf->hash != before;
}

void resolv_conf_take_copy(struct resolv_conf *conf, int fd)
{
    if (fd < 0)
        return;
    file_close(&conf->copy);
    conf->copy = fd;
}
