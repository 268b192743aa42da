#include "cli/draft.h"
#include "cli/logsource.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define RULE_WIDTH 38
#define LEFT_OUT_SHOWN 20

static const struct {
    enum standing standing;
    const char *word, *why;
} left_out[] = {
    {STANDING_NOT_PUBLIC, "not-public", "their addresses are not public, and would need `private` too"},
    {STANDING_BARRED, "barred", "a deny or ask rule, the ceiling or an answer has decided on these"},
    {STANDING_UNRESOLVED, "unresolved", "these names did not resolve"},
    {STANDING_FAILED, "failed", "no connection to these worked"},
    {STANDING_LOOKED_UP, "looked-up",
     "looked up, never connected to. A name can carry data out: allow only those you know"},
};

static struct target_text rule_of(const struct draft_entry *entry)
{
    return entry->target.port ? target_format_rule(&entry->target) : target_format_host(&entry->target);
}

/* YAML gives a meaning to brackets, to a leading dash and to words such as "null". */
static int print_item(const char *before, const struct draft_entry *entry)
{
    struct target_text rule = rule_of(entry);
    const char *quote = rule.text[0] == '[' || rule.text[0] == '-' || !strchr(rule.text, '.') ? "\"" : "";

    return printf("%s- %s%s%s", before, quote, rule.text, quote);
}

static size_t count_standing(const struct draft *draft, enum standing standing)
{
    size_t count = 0;

    for (size_t i = 0; i < draft->entry_count; i++)
        count += draft->entries[i].standing == standing;
    return count;
}

static void print_presets(const struct draft *draft)
{
    fputs(draft->preset_count > 0 ? "  presets:\n" : "", stdout);
    for (size_t i = 0; i < draft->preset_count; i++) {
        const struct draft_preset *chosen = &draft->presets[i];

        printf("    - %-*s # used %zu of its %zu rules%s\n", RULE_WIDTH - 6, chosen->preset->name, chosen->rules_used,
               chosen->rules, chosen->shared ? "; has shared hosts" : "");
    }
}

static void print_domains(const struct draft *draft)
{
    puts(count_standing(draft, STANDING_USED) > 0 ? "  domains:" : "  domains: []");
    for (size_t i = 0; i < draft->entry_count; i++) {
        const struct draft_entry *entry = &draft->entries[i];

        if (entry->standing != STANDING_USED)
            continue;
        int width = print_item("    ", entry);
        uint64_t count = entry->passed ? entry->passed : entry->refused;
        printf("%*s # %s %" PRIu64 " time%s%s\n", width < RULE_WIDTH ? RULE_WIDTH - width : 0, "",
               entry->passed ? "used" : "REFUSED", count, count == 1 ? "" : "s",
               entry->shared ? "; a shared host" : "");
    }
}

static void print_left_out(const struct draft *draft, enum standing standing, const char *why)
{
    size_t count = count_standing(draft, standing), shown = 0;

    if (count > 0)
        printf("\n    # Left out: %s.\n", why);
    for (size_t i = 0; i < draft->entry_count && shown < LEFT_OUT_SHOWN; i++) {
        if (draft->entries[i].standing == standing) {
            print_item("    # ", &draft->entries[i]);
            putchar('\n');
            shown++;
        }
    }
    if (count > shown)
        printf("    # and %zu more, which --json lists\n", count - shown);
}

static void print_yaml(const struct draft *draft, uint64_t missing)
{
    puts("# Drafted from the log. The workload chose these hosts: read each one before you approve it.\n"
         "# Any deny, ask and private lists that you have are not repeated here.");
    if (missing > 0)
        printf("# It may lack hosts: %" PRIu64 " lines were too many, or too fast, to count by host.\n", missing);
    puts("proxy:\n  mode: allowlist");
    print_presets(draft);
    print_domains(draft);
    for (size_t i = 0; i < COUNT_OF(left_out); i++)
        print_left_out(draft, left_out[i].standing, left_out[i].why);
}

static json_t *rules_standing(const struct draft *draft, enum standing standing)
{
    json_t *rules = json_array();

    for (size_t i = 0; i < draft->entry_count; i++)
        if (draft->entries[i].standing == standing)
            must_have_succeeded(json_array_append_new(rules, json_string(rule_of(&draft->entries[i]).text)) == 0);
    return rules;
}

static void print_json(const struct draft *draft, uint64_t missing)
{
    json_t *names = json_array(), *rest = json_object();

    for (size_t i = 0; i < draft->preset_count; i++)
        must_have_succeeded(json_array_append_new(names, json_string(draft->presets[i].preset->name)) == 0);
    for (size_t i = 0; i < COUNT_OF(left_out); i++)
        must_have_succeeded(!json_object_set_new(rest, left_out[i].word, rules_standing(draft, left_out[i].standing)));

    json_t *all = json_pack("{sososo sI}", "presets", names, "domains", rules_standing(draft, STANDING_USED),
                            "left_out", rest, "uncounted", (json_int_t)missing);
    must_have_succeeded(all != NULL);
    json_dumpf(all, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(all);
}

static bool print_draft(const struct log_source *source, const struct log_summary *summary, bool json,
                        struct error *error)
{
    uint64_t missing = summary->tally.crowded_out + summary->suppressed + summary->lost;
    struct draft draft;

    if (summary->tally.count == 0) {
        error_set(error, "the log holds no traffic to draft a policy from");
        return error_fix(error, "set `enforce: false` under `proxy:`, start the gate, and do your usual work");
    }
    struct policy *policy = log_source_policy(source);
    draft_make(&draft, &summary->tally, policy);
    (json ? print_json : print_yaml)(&draft, missing);
    draft_free(&draft);
    if (policy)
        policy_free(policy);
    return true;
}

static int run(int argc, char **argv)
{
    struct log_summary summary = {0};
    struct log_flags flags = {0};
    struct log_sources sources;
    struct error error;
    bool json = false;
    int status = EXIT_OK;
    const struct cli_option options[] = {LOG_OPTIONS(flags), {"json", .flag = &json}, {0}};

    cli_parse(&command_suggest, argc, argv, options, 0, 0);
    if (!log_sources_open(&sources, &flags, &error))
        status = cli_fail(EXIT_USAGE, &error);
    else if (!log_source_summarise(sources.items, true, &summary, &error) ||
             !print_draft(sources.items, &summary, json, &error))
        status = cli_fail(EXIT_REFUSED, &error);
    tally_free(&summary.tally);
    log_sources_close(&sources);
    return status;
}

const struct command command_suggest = {
    .name = "suggest",
    .usage = "[--since WHEN] [--json]",
    .summary = "draft a policy from the log",
    .options = LOG_OPTIONS_HELP "  --json               the same as JSON\n",
    .examples = "  snigate suggest --since 7d       after a week with `enforce: false`\n"
                "  snigate suggest > draft.yaml     read it, and merge it into .snigate.yaml\n",
    .run = run,
};
