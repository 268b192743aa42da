/* libev aborts when an allocation fails. This allocator falls back on a reserve, so that the gate lives on. */
#pragma once

void *reserve_realloc(void *memory, long size);
