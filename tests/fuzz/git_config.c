/* A value is never empty, nor longer than the file that it came from. */
#include "sandbox/access.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct string_list values = {0};

    git_config_values(reader_of(data, size), "core", "hooksPath", &values);
    for (size_t i = 0; i < values.count; i++)
        if (!values.items[i][0] || strlen(values.items[i]) >= size)
            abort();
    string_list_free(&values);
    return 0;
}
