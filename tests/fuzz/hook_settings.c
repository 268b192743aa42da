/* Settings that can be read can still be read once the hook is added. */
#include "hook/json_text.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    struct buffer edited = {0};
    json_t *before = json_text_load(reader_of(data, size), &error), *after = NULL;

    json_text_comment_line(reader_of(data, size));
    if (before && json_text_append(&edited, reader_of(data, size), "hooks", "Event", json_true(), &error)) {
        after = json_text_load(buffer_reader(&edited), &error);
        if (json_array_size(json_object_get(json_object_get(after, "hooks"), "Event")) == 0)
            abort();
    }
    json_decref(after);
    json_decref(before);
    buffer_free(&edited);
    return 0;
}
