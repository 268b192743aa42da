/* Any bytes as a project's policy, as its host file, and as the user's file. */
#include "../unit/policy_memory.h"
#include "policy/rule.h"

/* A rule that was read can be read again, and a deny refuses what it names. */
static void check_rules(const struct policy *policy)
{
    for (size_t i = 0; i < policy_rule_count(policy); i++) {
        struct policy_rule listed = policy_rule_at(policy, i);
        struct error error;
        struct rule rule;

        if (!rule_parse(&rule, reader_of_text(listed.origin.text), &error))
            abort();

        struct target example = rule_example(&rule);
        struct verdict verdict = policy_judge(policy, &example);
        if (listed.effect == EFFECT_DENY && rule.kind != RULE_BELOW && verdict.effect != EFFECT_DENY &&
            !verdict.would_deny)
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader input = reader_of(data, size);
    struct memory_file setups[][3] = {
        {{MEMORY_PROJECT_FILE, input}},
        {{"/project/.humanconfig.yaml", input}},
        {{MEMORY_PROJECT_FILE, reader_of_text("proxy: {mode: blocklist, files: hosts}")}, {"/project/hosts", input}},
        {{MEMORY_USER_FILE, input}},
    };
    /* That key reads from the real disk. */
    size_t count = COUNT_OF(setups) - (memmem(data, size, "_file", strlen("_file")) != NULL);

    for (size_t i = 0; i < count; i++) {
        struct error error;
        struct policy *policy = load_from_memory(setups[i], &error);

        if (policy)
            check_rules(policy);
        policy_free(policy);
    }
    return 0;
}
