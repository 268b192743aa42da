#include "state/record.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct record_field field;
    struct reader fields;
    struct error error;

    if (!record_parse(reader_of(data, size), "approval", &fields, &error))
        return 0;
    while (record_next(&fields, &field))
        continue;
    if (!reader_done(&fields))
        abort();
    return 0;
}
