/* The client's side of a gate's control socket, which carries one JSON object a line.
 *
 *   {"command":"status"}   {"ok":true, "version", "pid", "project", "root", "started" (Unix time), "listen",
 *                           "proxy_listen", "log", "mode", "enforce", "rules" (a count), "waiting":[file],
 *                           "counters":{"allow","deny","would-deny","error"}, "open" (a count), "notices":[text],
 *                           "streams":[{"host","port","address","via","client","bytes_out","bytes_in","duration_ms"}]}
 *                          Streams are listed only with "streams":true in the request. "listen" may be
 *                          "*:PORT", and "proxy_listen" null.
 *                          With "rules":true it adds "rule_list":[{"effect","rule","file","line"}]. Each list
 *                          holds the first 1000.
 *   {"command":"reload"}   once the new policy is in force: {"ok":true, "rules", "waiting":[file], "cut" (streams),
 *                          "notices":[text]}
 *   {"command":"stop"}     {"ok":true}; the socket closes when the gate has let go of its ports and its lock
 *   {"command":"watch"}    {"ok":true}, then each line of the log as it is written, and for held streams
 *                          {"event":"ask","id","host","port","client","rule"} and {"event":"settled","id"}.
 *                          Only a watch with "answers":true counts as somebody who can be asked.
 *   {"command":"answer", "id", "allow"}   on a watching connection; it has no reply
 *
 * A failure is {"ok":false, "error", "fix"}. */
#pragma once

#include "state/project.h"

#include <jansson.h>

enum control_status {
    CONTROL_OK,
    CONTROL_NOT_RUNNING,
    CONTROL_FAILED, /* no reply in time, or one that says "ok":false */
};

/* One request and its reply. Takes over the request; on CONTROL_OK the caller owns the reply. */
MUST_USE enum control_status control_request(const struct project *project, json_t *request, json_t **reply,
                                             struct error *error);
/* A connected, blocking socket, for a longer conversation. */
MUST_USE enum control_status control_connect(const struct project *project, int *fd, struct error *error);
/* Asks the gate to stop, and waits until it has let go of its ports and its lock. */
MUST_USE enum control_status control_stop(const struct project *project, struct error *error);
/* The port in a status reply's "listen" or "proxy_listen", or 0. */
uint16_t control_port(const json_t *status, const char *key);
/* Reloads the project's gate and each of its private gates. It is CONTROL_FAILED if any of them fails, and
 * CONTROL_NOT_RUNNING if there is none. The reply is that of the project's own gate, if that runs. */
MUST_USE enum control_status control_reload(const struct project *project, json_t **reply, struct error *error);
/* A field of a reply; empty, or 0, if it has none. */
const char *control_text(const json_t *object, const char *key);
long long control_number(const json_t *object, const char *key);
/* Whether the project's gate or a private one may be running. The error is set if not. */
bool control_has_gates(const struct project *project, struct error *error);
