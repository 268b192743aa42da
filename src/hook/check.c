#include "hook/check.h"

#include "base/escape.h"
#include "base/terminal.h"
#include "hook/judge.h"
#include "state/approval.h"

#include <stdio.h>
#include <unistd.h>

static void describe_as_json(const struct judge *judge, struct buffer *out)
{
    buffer_printf(out, "{\"verdict\":\"%s\"", answer_word(judge->decision.answer));
    judge_add_json(judge, out);
    if (judge->rewritten.length > 0) {
        buffer_add_text(out, ",\"runs\":");
        escape_json(out, buffer_reader(&judge->rewritten));
    }
    buffer_add_text(out, "}");
}

static void describe(const struct judge *judge, struct buffer *out)
{
    const struct palette *palette = terminal_palette(STDOUT_FILENO);
    const char *const colours[] = {[ANSWER_ALLOW] = palette->green,
                                   [ANSWER_NONE] = palette->dim,
                                   [ANSWER_ASK] = palette->yellow,
                                   [ANSWER_DENY] = palette->red};
    enum answer answer = judge->decision.answer;

    buffer_printf(out, "%s%s%s ", colours[answer], answer == ANSWER_NONE ? "no objection to" : answer_word(answer),
                  palette->reset);
    judge_explain(judge, out);
    buffer_add_text(out, judge->rewritten.length ? "\n  runs: " : "");
    escape_display(out, buffer_reader(&judge->rewritten));
}

static void ask(struct judge *judge, const char *folder, enum hook_question question, const char *subject)
{
    if (question == HOOK_EXEC)
        judge_line(judge, folder, subject);
    else
        judge_path(judge, folder, subject,
                   (struct access){.operation = question == HOOK_READ ? CLASH_READ : CLASH_WRITE});
}

static int report(const struct judge *judge, bool json)
{
    struct buffer out = {0};

    (json ? describe_as_json : describe)(judge, &out);
    must_be_whole(&out);
    puts(buffer_text(&out));
    buffer_free(&out);
    return judge->decision.answer < ANSWER_ASK ? EXIT_OK : EXIT_REFUSED;
}

int hook_check(const struct project *project, const struct policy_flags *flags, enum hook_question question,
               const char *subject, bool json, struct string_list *notices, struct error *error)
{
    struct policy_sources sources;
    char folder[PATH_MAX];

    if (!getcwd(folder, sizeof folder)) {
        error_set_errno(error, "cannot find the working folder");
        return EXIT_USAGE;
    }
    if (!approval_sources_open_as_written(&sources, project, error))
        return EXIT_USAGE;
    sources.flags = flags;
    sources.may_be_empty = true;
    struct clash *clash = clash_load(&sources, NULL, error);
    struct hosts hosts = {.sources = sources, .notices = notices};
    struct judge judge = {.project = project, .clash = clash, .hosts = &hosts};

    if (clash)
        ask(&judge, folder, question, subject);
    int status = clash && hosts_settle(&hosts, error) ? report(&judge, json) : EXIT_USAGE;
    judge_free(&judge);
    policy_free(hosts.policy);
    clash_free(clash);
    approval_sources_close(&sources);
    return status;
}
