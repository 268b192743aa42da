/* How a dev container learns its gate. A committed mount cannot name this machine's state folder, so it names a folder
 * of the project, in which `snigate start` keeps a copy that git ignores. The container sees that folder only
 * read-only. It is a copy and not a link, because an engine would follow a link afresh at every restart. */
#pragma once

#include "base/reader.h"
#include "state/project.h"

#define HANDOFF_FOLDER ".devcontainer/snigate-host"
#define HANDOFF_FILE HANDOFF_FOLDER "/gate"
#define HANDOFF_MOUNT "/run/snigate-host"

/* Whether `snigate init` has set this project up, here or in another clone. */
bool handoff_is_wanted(const struct project *project);
/* Does nothing unless it is wanted. */
MUST_USE bool handoff_copy_to_project(const struct project *project, struct reader gate_file, struct error *error);
