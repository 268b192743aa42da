/* FNV-1a. Stored state depends on its values, so it must never change. */
#pragma once

#include "base/reader.h"

static inline uint64_t hash_bytes(struct reader bytes)
{
    uint64_t hash = 0xcbf29ce484222325;

    for (size_t i = 0; i < bytes.length; i++)
        hash = (hash ^ bytes.data[i]) * 0x100000001b3;
    return hash;
}
