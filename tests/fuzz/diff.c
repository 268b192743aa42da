#include "base/diff.h"

#include <stdlib.h>

/* A NUL parts the two texts. No byte of either may reach the terminal as a control character. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct palette plain = {"", "", "", "", "", "", ""};
    struct reader after = reader_of(data, size), before;
    bool has_before = reader_until(&after, '\0', &before);
    struct buffer out = {0};

    diff_format(&out, &plain, "file", has_before ? &before : NULL, &after);
    for (size_t i = 0; i < out.length; i++)
        if ((uint8_t)out.data[i] < ' ' && out.data[i] != '\n')
            abort();
    buffer_free(&out);
    return 0;
}
