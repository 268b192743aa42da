/* The helper's two parsers: its settings, which must survive the memo, and a name server's reply. */
#include "setup/lookup.h"
#include "setup/settings.h"

#include <stdlib.h>

static void check_memo(const struct settings *settings)
{
    struct string_list lines = {0};
    struct settings again = {0};
    struct error error;

    settings_write_memo(settings, &lines);
    for (size_t i = 0; i < lines.count; i++)
        if (!settings_parse(&again, SETTINGS_MEMO, "memo", reader_of_text(lines.items[i]), &error))
            abort();
    if (!settings_same_direct(settings, &again) || !target_same_host(&settings->gate, &again.gate))
        abort();
    string_list_free(&lines);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct settings settings = {0};
    struct lookup_reply reply;
    struct error error;

    if (settings_parse(&settings, SETTINGS_CONFIG, "input", reader_of(data, size), &error))
        check_memo(&settings);
    if (lookup_read_reply(reader_of(data, size), &reply) && reply.addresses.count > ADDRESSES_MAX)
        abort();
    return 0;
}
