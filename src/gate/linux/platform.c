#include "gate/platform.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

int platform_memory_file(void)
{
    return memfd_create("snigate-policy", MFD_CLOEXEC);
}

void platform_close_from(int first)
{
    closefrom(first);
}

void platform_trim_memory(void)
{
    malloc_trim(0);
}
