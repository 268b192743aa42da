#include "base/process.h"

#include <mach-o/dyld.h>
#include <stdlib.h>

bool process_own_path(char path[PATH_MAX], struct error *error)
{
    char as_started[PATH_MAX];
    uint32_t size = sizeof as_started;

    return (_NSGetExecutablePath(as_started, &size) == 0 && realpath(as_started, path)) ||
           error_set_errno(error, "cannot find snigate's own file");
}

/* macOS's allocator does so by itself. */
void process_map_large_blocks(void)
{
}
