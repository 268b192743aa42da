/* Whatever a log holds, it is shown as one line of text. */
#include "state/logline.h"
#include "base/timestamp.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct palette plain = {"", "", "", "", "", "", ""};
    struct buffer out = {0};
    struct logline line;
    int64_t span;

    logline_render(&out, reader_of(data, size), &plain);
    for (size_t i = 0; i < out.length; i++)
        if (((uint8_t)out.data[i] < ' ') != (i == out.length - 1))
            abort();
    buffer_free(&out);
    if (logline_parse(&line, reader_of(data, size)) && line.time_ms < -DAY_MS)
        abort();
    if (timestamp_parse_span(&span, reader_of(data, size)) && span < 0)
        abort();
    return 0;
}
