/* Two lines in the agent's instructions, so that it explains a refusal and does not fight it. */
#include "container/plan.h"

#include <string.h>

#define NOTE_FILE_MAX (4 * MIB)

static const char *const note[] = {
    "Network access here is limited to the hosts that snigate allows; do not try to get round a refusal.",
    "When a connection fails, run `curl -s http://snigate.internal/` and tell the user what it says to run.",
};

/* The first is made if there is none. */
static const char *const instruction_files[] = {"AGENTS.md", "CLAUDE.md", "GEMINI.md",
                                                ".github/copilot-instructions.md"};

static void add_note(struct change *file)
{
    const char *line_end = strstr(buffer_text(&file->before), "\r\n") ? "\r\n" : "\n";
    struct reader text = buffer_reader(&file->before);
    bool ends_line = text.length == 0 || reader_accept_suffix(&text, "\n");

    if (strstr(buffer_text(&file->before), "snigate.internal"))
        return;
    /* It ends as the file did, with a line end or without, so that removing it gives back the same bytes. */
    buffer_printf(&file->after, "%s%s%s%s%s%s", ends_line ? "" : line_end, file->before.length > 0 ? line_end : "",
                  note[0], line_end, note[1], ends_line ? line_end : "");
    must_be_whole(&file->after);
    file->exists = true;
}

static bool accept_line_end(struct reader *text)
{
    return reader_accept(text, "\r\n") || reader_accept(text, "\n");
}

static bool drop_line_end(struct reader *text)
{
    return reader_accept_suffix(text, "\r\n") || reader_accept_suffix(text, "\n");
}

static void remove_note(struct change *file)
{
    struct reader after = buffer_reader(&file->before), before;
    const char *text = buffer_text(&file->before), *start = strstr(text, note[0]);

    if (!start || !reader_take(&after, (size_t)(start - text), &before) || !reader_accept(&after, note[0]) ||
        !accept_line_end(&after) || !reader_accept(&after, note[1]))
        return;
    if (!accept_line_end(&after))
        drop_line_end(&before);
    drop_line_end(&before);
    change_write(file, before);
    buffer_add_reader(&file->after, after);
    must_be_whole(&file->after);
    if (file->after.length == 0)
        change_remove(file);
}

/* A link is passed over: it usually leads to another of these files. */
bool plan_edit_notes(struct plan *plan, bool wanted, struct error *error)
{
    const char *root = plan->changes.project->root;
    bool any = false;

    for (size_t i = COUNT_OF(instruction_files); i-- > 0;) {
        enum tree_kind kind = tree_kind(root, instruction_files[i]);

        if (kind != TREE_FILE && (i > 0 || any || kind != TREE_MISSING || !wanted))
            continue;
        struct change *file = changes_open(&plan->changes, instruction_files[i], NOTE_FILE_MAX, error);
        if (!file)
            return false;
        (wanted ? add_note : remove_note)(file);
        any = true;
    }
    return true;
}
