/* FNV-1a. Stored state depends on its values, so it must never change. */
#pragma once

#include "base/reader.h"

#define HASH_START 0xcbf29ce484222325u

static inline uint64_t hash_step(uint64_t hash, uint8_t byte)
{
    return (hash ^ byte) * 0x100000001b3u;
}

static inline uint64_t hash_bytes(struct reader bytes)
{
    uint64_t hash = HASH_START;

    for (size_t i = 0; i < bytes.length; i++)
        hash = hash_step(hash, bytes.data[i]);
    return hash;
}
