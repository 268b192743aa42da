/* The session layer lasts while one of the project's gates runs. */
#include "state/project.h"

#include "base/memory.h"
#include "base/tree.h"
#include "policy/clash.h"
#include "state/control.h"
#include "state/lock.h"

#include <stdlib.h>
#include <unistd.h>

void project_clear_session(const struct project *project)
{
    static const char *const names[] = {POLICY_SESSION_FILE, CLASH_SESSION_FILE};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char *path = must_format("%s/%s", project_path(project, PROJECT_SESSION_FOLDER).text, names[i]);

        unlink(path);
        free(path);
    }
}

void project_expire_session(const struct project *project)
{
    struct string_list files = {0};
    struct error ignored;

    tree_list(project_path(project, PROJECT_SESSION_FOLDER).text, "", &files);
    /* Inside a sandbox the lock is out of reach, as are the gates' sockets. */
    int lock = files.count > 0 ? lock_take(project, LOCK_START, &ignored) : -1;

    if (lock >= 0 && !control_has_gates(project, &ignored))
        project_clear_session(project);
    file_close(&lock);
    string_list_free(&files);
}
