/* Any text as a Clash policy, for the gate and for the hook. */
#include "../unit/clash_memory.h"

/* A rule that is added is found again, in a file that can still be read. */
static void edit(struct reader text)
{
    struct buffer once = {0}, twice = {0};
    struct error error;

    if (clash_edit_add_rule("a", text, "(deny (tool))", &once, &error) &&
        (!clash_edit_add_rule("a", buffer_reader(&once), "(deny (tool))", &twice, &error) ||
         once.length != twice.length))
        abort();
    buffer_free(&twice);
    buffer_free(&once);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct clash_word words[] = {{.text = (char *)"git", .known = true},
                                              {.text = (char *)"-C", .known = true},
                                              {.text = (char *)"p*", .several = true}};
    struct error error;
    struct clash *clash = load_clash_text(reader_of(data, size), size % 2 ? NULL : "box", &error);

    if (!clash && !error.fix[0])
        abort();
    if (clash) {
        UNUSED struct clash_verdict verdicts[] = {clash_judge_command(clash, words, COUNT_OF(words)),
                                                  clash_judge_path(clash, "/project/src/a", CLASH_WRITE),
                                                  clash_judge_tool(clash, "Task")};
    }
    clash_free(clash);
    edit(reader_of(data, size));
    policy_free(load_from_memory((struct memory_file[]){{MEMORY_CLASH_FILE, reader_of(data, size)}, {0}}, &error));
    return 0;
}
