#include "base/process.h"

#include <malloc.h>
#include <stdlib.h>

bool process_own_path(char path[PATH_MAX], struct error *error)
{
    return realpath("/proc/self/exe", path) || error_set_errno(error, "cannot find snigate's own file");
}

/* Left alone, glibc raises this threshold to the size of the largest block that was freed. */
void process_map_large_blocks(void)
{
    mallopt(M_MMAP_THRESHOLD, (int)MIB);
}
