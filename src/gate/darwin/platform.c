#include "gate/platform.h"

#include <stdio.h>
#include <unistd.h>

int platform_memory_file(void)
{
    FILE *file = tmpfile();

    if (!file)
        return -1;
    int fd = dup(fileno(file));
    fclose(file);
    return fd;
}

void platform_close_from(int first)
{
    for (int fd = first, end = getdtablesize(); fd < end; fd++)
        close(fd);
}

/* macOS has no supported way for a process to confine itself. */
bool platform_confine(UNUSED struct error *error)
{
    return true;
}

void platform_trim_memory(void)
{
}
