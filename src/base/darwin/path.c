#include "base/path.h"

#include <limits.h>
#include <stdlib.h>

void path_use_stored_case(struct buffer *path)
{
    char stored[PATH_MAX];

    if (!realpath(buffer_text(path), stored))
        return;
    buffer_clear(path);
    buffer_add_text(path, stored);
}
