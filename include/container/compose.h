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
/* The other service whose network this one joins by `network_mode: service:NAME`, or NULL. */
const char *compose_joined_service(const json_t *model, const json_t *service);
/* That service's definition, or else this one's. */
const json_t *compose_network_owner(const json_t *model, const json_t *service);
/* An object's member as text; "" unless it is a string. */
const char *compose_text(const json_t *object, const char *key);

/* The named service, or NULL and an error that lists those there are. */
MUST_USE const json_t *compose_find_service(const json_t *model, const char *service, struct error *error);
/* Every name that the other services answer to, separated by commas. The caller frees them. */
MUST_USE char *compose_siblings(const json_t *model, const char *service);
