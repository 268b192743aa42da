#include "base/process.h"

#include <stdlib.h>

bool process_own_path(char path[PATH_MAX], struct error *error)
{
    return realpath("/proc/self/exe", path) || error_set_errno(error, "cannot find snigate's own file");
}
