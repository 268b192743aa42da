/* Any text as a shell line, a patch, a URL and a path. Nothing is run. */
#include "../unit/clash_memory.h"
#include "hook/judge.h"

static const char rules[] = "(policy \"main\" (deny (exec \"git\" \"push\" :has \"-f\")) (deny (fs \"secrets\" *))"
                            "(allow (exec \"cargo\" *) :sandbox (allow (net))))";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct project project = {.root = "/project", .folder = "/state"};
    static struct clash *clash;
    static struct hosts hosts;
    struct error error;
    char *text = must_copy(reader_of(data, size));

    clash = clash ? clash : load_clash_text(reader_of_text(rules), NULL, &error);
    if (!hosts.policy)
        hosts.policy = load_project_text(reader_of_text("proxy: {domains: [example.com]}"), &error);
    struct judge judge = {.project = &project, .clash = clash, .hosts = &hosts};

    judge_line(&judge, "/project", text);
    if (!judge.decision.reason)
        abort();
    judge_patch(&judge, &(struct folders){0}, text);
    judge_url(&judge, reader_of(data, size));
    judge_path(&judge, "/project", text, (struct access){.operation = CLASH_WRITE});
    judge_free(&judge);
    free(text);
    return 0;
}
