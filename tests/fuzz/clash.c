/* Any text as a Clash policy, for the gate and for the hook. */
#include "../unit/clash_memory.h"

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
    policy_free(load_from_memory((struct memory_file[]){{MEMORY_CLASH_FILE, reader_of(data, size)}, {0}}, &error));
    return 0;
}
