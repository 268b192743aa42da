/* Compose files, read into JSON values. Variables are left as they are written. */
#pragma once

#include "base/error.h"
#include "base/memory.h"

#include <jansson.h>

#define COMPOSE_SIZE_MAX (1 * MIB)
#define COMPOSE_DEPTH_MAX 32
/* Of a file with its aliases written out: a value counts 16, and a byte of text 1. */
#define COMPOSE_WEIGHT_MAX (4 * MIB)

/* Lays a file over `model`, an object, as compose does: mappings merge, lists join, !reset and !override replace. */
MUST_USE bool compose_merge_text(json_t *model, const char *name, struct reader text, struct error *error);
/* The same for files below a root, in order. The caller owns the result, which is NULL on failure. */
MUST_USE json_t *compose_read(const char *root, const struct string_list *files, struct error *error);
/* An object's member as text; "" unless it is a string. */
const char *compose_text(const json_t *object, const char *key);
