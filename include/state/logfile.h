/* The log on disk: one JSON object a line, in PATH, and before that in PATH.1 and PATH.kept.
 *
 * A verdict:  {"time":"2027-01-05T17:36:22.123Z", "verdict", "host", "port", "address", "via", "client", "reason",
 *              "rule":"TEXT (FILE:LINE)", "detail", "count"}
 * A field that has no value is left out. "count" says that the line stands for that many like it.
 * Other lines have an "event" in place of the verdict:
 *   "end"           host, port, address, via, client, bytes_out (from the client), bytes_in, duration_ms
 *   "policy"        reason ("start" or "reload"), mode, enforce, rules, digest
 *   "policy-error"  detail; the old policy stays in force
 *   "suppressed"    client, count: refusals past the client's rate, which have no line of their own
 *   "hook"          agent, tool, decision ("allow", "deny", "ask", "none"), kind ("exec", "read", "write", "fetch",
 *                   "tool"), subject (a program, path, host or tool), reason (a phrase), rule
 *   "lost"          count: lines that could not be written */
#pragma once

#include "base/error.h"

#define LOGFILE_SIZE_MAX (64 * MIB)
/* A full PATH.kept takes no more until its lines grow too old. */
#define LOGFILE_KEPT_MAX (8 * MIB)
#define LOGFILE_KEPT_DAYS 30

/* Opens PATH for appending, mode 0600. Returns -1 on failure. */
MUST_USE int logfile_open(const char *path, struct error *error);
/* If PATH is full, moves it to PATH.1. The first refusal of each kind in the old PATH.1 goes on living in PATH.kept,
 * so that no flood pushes it out. Several gates may share a log, and call this at once. */
MUST_USE bool logfile_rotate(const char *path, struct error *error);
