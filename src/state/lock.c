#include "state/lock.h"

#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>

static const struct {
    const char *name;
    bool shared;
} locks[] = {
    [LOCK_GATE] = {"gate", false},      [LOCK_START] = {"start", false}, [LOCK_APPROVAL] = {"approval", false},
    [LOCK_RECORDS] = {"records", true}, [LOCK_EDITS] = {"edits", true},
};

struct project_path lock_folder(const struct project *project)
{
    return project_shared_folder(project, "locks");
}

int lock_open(const struct project *project, enum lock lock, struct error *error)
{
    const char *owner = locks[lock].shared ? "all" : project->id;
    char *path = must_format("%s/%s.%s", lock_folder(project).text, owner, locks[lock].name);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

    if (fd < 0)
        error_set_errno(error, "cannot open %s", path);
    free(path);
    return fd;
}

int lock_take(const struct project *project, enum lock lock, struct error *error)
{
    int fd = lock_open(project, lock, error);

    while (fd >= 0 && flock(fd, LOCK_EX) != 0)
        if (errno != EINTR) {
            error_set_errno(error, "cannot lock a file in %s", lock_folder(project).text);
            file_close(&fd);
        }
    return fd;
}
