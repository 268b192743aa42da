#include "base/relay_pool.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct relay_pool *relay_pool_new(struct ev_loop *loop)
{
    struct relay_pool *pool = malloc(sizeof *pool);
    const char *choice = getenv("SNIGATE_RELAY");

    if (pool) {
        /* The scratch pages stay untouched, and so cost nothing, until they are needed. */
        memset(pool, 0, offsetof(struct relay_pool, scratch));
        pool->loop = loop;
        pool->may_splice = !choice || strcmp(choice, "copy") != 0;
    }
    return pool;
}

void relay_pool_discard(struct relay_pool *pool, struct splice_pipe pipe)
{
    close(pipe.out);
    close(pipe.in);
    pool->open_pipes--;
}

void relay_pool_trim(struct relay_pool *pool)
{
    while (pool->idle_count > 0)
        relay_pool_discard(pool, pool->idle[--pool->idle_count]);
    pool->pipes_refused = false;
}

void relay_pool_free(struct relay_pool *pool)
{
    if (pool)
        relay_pool_trim(pool);
    free(pool);
}

bool relay_pool_borrow(struct relay_pool *pool, struct splice_pipe *pipe)
{
    if (pool->idle_count > 0) {
        *pipe = pool->idle[--pool->idle_count];
        return true;
    }
    if (!pool->may_splice || pool->pipes_refused || pool->open_pipes == RELAY_PIPES_MAX)
        return false;
    pool->pipes_refused = !splice_pipe_open(pipe);
    pool->open_pipes += !pool->pipes_refused;
    return !pool->pipes_refused;
}

void relay_pool_return(struct relay_pool *pool, struct splice_pipe pipe)
{
    pool->idle[pool->idle_count++] = pipe;
}
