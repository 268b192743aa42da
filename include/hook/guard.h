/* Whatever the policy says, an agent may not approve its own wishes or switch the hook off. */
#pragma once

#include "hook/judge_command.h"

#define GUARD_PATH_REASON "only the user may change snigate, its policy and state, or the hook's settings"

/* Whether a resolved path is guarded. */
bool guard_covers(struct judge *judge, const char *path);
/* Whether something guarded exists below the folder. */
bool guard_lies_below(struct judge *judge, const char *folder);
/* Whether text that is only partly known hints at something guarded. */
bool guard_suspects(const char *text);
/* Notes a call of snigate that would change the policy. Returns the command that `snigate run` would start, if any. */
struct words guard_command(struct judge *judge, struct words words, enum answer strictest);
