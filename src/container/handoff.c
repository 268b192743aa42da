#include "container/handoff.h"

#include "base/tree.h"

/* Even a link counts, so that one in the folder's place stops the start and is never mounted. */
bool handoff_is_wanted(const struct project *project)
{
    if (!project->root[0])
        return false;
    return tree_kind(project->root, ".devcontainer") == TREE_FOLDER &&
           tree_kind(project->root, HANDOFF_FOLDER) != TREE_MISSING;
}

bool handoff_copy_to_project(const struct project *project, struct reader gate_file, struct error *error)
{
    return !handoff_is_wanted(project) || tree_write(project->root, HANDOFF_FILE, gate_file, 0644, error);
}
