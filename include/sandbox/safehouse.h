/* What `run` hands to Safehouse on macOS: two files and a command line. */
#pragma once

#include "sandbox/sandbox.h"

/* A shell file that points the proxy variables at the gate. */
void safehouse_environment(struct buffer *out, const struct sandbox *sandbox, uint16_t gate_port);
/* Seatbelt rules to follow Safehouse's own. */
void safehouse_profile(struct buffer *out, const struct sandbox *sandbox, uint16_t gate_port);
/* `environment` is the caller's. Remarks on what is not passed on are added to `notices`. */
void safehouse_command(struct string_list *words, const struct sandbox *sandbox, const char *environment_file,
                       const char *profile_file, char *const *environment, struct string_list *notices);
