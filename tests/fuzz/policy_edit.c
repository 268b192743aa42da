/* An edit of a sound policy either fails, or gives a sound policy with one rule more. */
#include "../unit/policy_memory.h"
#include "policy/edit.h"

static void check_edit(const struct policy *before, struct reader text, const char *key, const char *item)
{
    struct buffer edited = {0};
    struct error error;

    if (edit_add_item("file", text, key, item, &edited, &error) && before) {
        struct policy *after = load_project_text(buffer_reader(&edited), &error);

        if (!after || policy_rule_count(after) != policy_rule_count(before) + (edited.length != text.length))
            abort();
        policy_free(after);
    }
    buffer_free(&edited);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error;
    struct policy *before = load_project_text(reader_of(data, size), &error);

    check_edit(before, reader_of(data, size), "domains", "*.new.test");
    check_edit(before, reader_of(data, size), "deny", "fd00::");
    policy_free(before);
    return 0;
}
