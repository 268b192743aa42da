/* A hook's decisions in the log. */
#pragma once

#include "state/project.h"

/* `decision` is a JSON object with the fields of a "hook" line, and may come from a workload: nothing else of it is
 * kept. `chosen` is the policy's `log`. A decision that cannot be logged is dropped. */
void decision_log(const struct project *project, const char *chosen, struct reader decision);
