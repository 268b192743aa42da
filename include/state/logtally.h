/* A log's verdicts, counted by kind, in bounded memory. For commands: it exits when memory runs out.
 *
 * Past TALLY_ROWS_MAX kinds, the earliest half stay and the rest give way, longest unseen first. So a flood of
 * made-up names hides neither what came before it nor what came after. */
#pragma once

#include "base/list.h"
#include "base/target.h"
#include "policy/reason.h"
#include "state/logline.h"

#include <jansson.h>

#define TALLY_ROWS_MAX 16384

/* The lines that agree in verdict, host, port and reason. Texts are fields of the latest, for logline_decode. */
struct tally_row {
    enum log_verdict verdict;
    uint16_t port;
    bool lookup;   /* DNS queries, not connections */
    unsigned vias; /* bit N for tally_vias[N] */
    uint64_t count;
    int64_t first_ms, last_ms;
    char host[HOSTNAME_MAX + 1], reason[32], address[48], client[56], rule[384], detail[160];
    struct list link;
};

/* A zeroed tally is empty. */
struct tally {
    struct tally_row *rows;
    size_t count;
    uint64_t crowded_out; /* lines whose row gave way */
    json_t *index;
    struct list replaceable;
};

/* Ends with NULL. */
extern const char *const tally_vias[];

void tally_add(struct tally *tally, const struct logline *line);
/* Puts the rows of a host together, and related hosts side by side. Nothing may be added afterwards. */
void tally_sort(struct tally *tally);
void tally_free(struct tally *tally);

/* Fails if the row names no valid host; the target is then empty. */
bool tally_target(const struct tally_row *row, struct target *target);
/* REASON_COUNT for a reason of a later release. */
enum reason tally_reason(const struct tally_row *row);
