/* The container engine, through its own command line: `docker`, or what SNIGATE_ENGINE names, such as `podman`. */
#pragma once

#include "base/process.h"

#include <jansson.h>

bool engine_is_podman(void);
/* Adds the engine's name and then these words, which end with NULL. */
__attribute__((sentinel)) void engine_command(struct string_list *words, ...);
/* Runs a command and frees its words. If it fails, the error quotes the engine. `input` and `output` may be NULL. */
MUST_USE bool engine_run(struct string_list *words, const struct buffer *input, struct buffer *output,
                         struct error *error);
/* What the engine knows of a "container" or an "image", or NULL if it does not say. The caller owns it. */
MUST_USE json_t *engine_inspect(const char *kind, const char *name);
/* Of what engine_inspect gave; "" if there is no such label. */
const char *engine_label(const json_t *inspected, const char *name);
bool engine_is_running(const json_t *inspected);
