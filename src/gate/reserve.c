#include "gate/reserve.h"

#include "base/common.h"

#include <stdlib.h>
#include <string.h>

struct block {
    _Alignas(max_align_t) size_t size;
    bool from_reserve;
};

/* Enough for libev's tables at 20,000 connections. Its pages cost nothing until they are used. */
static struct block reserve[8 * MIB / sizeof(struct block)];
static size_t reserve_used;

static struct block *allocate(size_t size)
{
    size_t count = 1 + (size + sizeof(struct block) - 1) / sizeof(struct block);
    struct block *block = malloc(count * sizeof *block);
    bool from_reserve = !block && count <= COUNT_OF(reserve) - reserve_used;

    if (from_reserve) {
        block = &reserve[reserve_used];
        reserve_used += count;
    }
    if (block)
        *block = (struct block){size, from_reserve};
    return block;
}

void *reserve_realloc(void *memory, long size)
{
    struct block *old = memory ? (struct block *)memory - 1 : NULL;
    struct block *block = size > 0 ? allocate((size_t)size) : NULL;

    if (old && block)
        memcpy(&block[1], memory, smaller_of(old->size, block->size));
    if (old && !old->from_reserve)
        free(old);
    return block ? &block[1] : NULL;
}
