#include "base/path.h"

void path_use_stored_case(UNUSED struct buffer *path)
{
    /* File systems here tell cases apart. */
}
