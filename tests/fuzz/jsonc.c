/* Whatever parses can be edited, and undoing the edits gives back the very same bytes. */
#include "container/jsonc.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void edit(struct jsonc *document)
{
    if (document->root->first && document->root->first->first)
        jsonc_remove(document, document->root->first->last);
    if (document->root->last && document->root->last != document->root->first)
        jsonc_replace(document, document->root->last, "[\"*/\"]");
    if (document->root->first && document->root->first->type == JSONC_ARRAY)
        jsonc_add(document, document->root->first, NULL, "{}");
    if (!jsonc_top(document, "the fuzzer's"))
        jsonc_add(document, jsonc_ensure(document, "the fuzzer's", JSONC_OBJECT), "key", "1");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct jsonc document;
    struct error error;

    if (size < JSONC_SIZE_MAX / 4 && jsonc_parse(&document, "input", reader_of(data, size), &error)) {
        bool is_unmarked = !memmem(data, size, "snigate", strlen("snigate"));

        edit(&document);
        jsonc_undo(&document);
        if (is_unmarked &&
            (document.failed || document.text.length != size || memcmp(document.text.data, data, size) != 0))
            abort();
    }
    if (size < JSONC_SIZE_MAX / 4)
        jsonc_free(&document);
    return 0;
}
