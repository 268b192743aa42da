/* Verdicts on commands, some of whose words may not be known. */
#include "base/path.h"
#include "policy/clash_document.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

struct call {
    const struct clash_word *program, *arguments;
    size_t count;
    bool short_options[256]; /* the letters of all words such as -rf */
};

/* A word, and the rule's view of it. */
struct subject {
    const struct call *call;
    const struct clash_word *word;
    bool restricts;
};

static bool is_short_options(const char *text)
{
    return text[0] == '-' && text[1] != '\0' && text[1 + strspn(text + 1, LETTERS)] == '\0';
}

static enum clash_match test_word(const struct clash_pattern *leaf, const void *context, bool negated)
{
    const struct clash_word *word = ((const struct subject *)context)->word;

    if (word->known)
        return clash_leaf_matches(leaf, word->text, negated);
    return leaf->kind == CLASH_TEXT && !word->splits && fnmatch(word->text, leaf->text, 0) == FNM_NOMATCH ? MATCH_NO
                                                                                                          : MATCH_MAYBE;
}

/* Also takes -fr and `-r -f` for what may be -rf, and --force=yes for what may be --force. */
static enum clash_match test_word_loosely(const struct clash_pattern *leaf, const void *context, bool negated)
{
    const struct subject *subject = context;
    const char *text = subject->word->text;
    enum clash_match match = test_word(leaf, context, negated);

    if (match != MATCH_NO || negated || leaf->kind != CLASH_TEXT || leaf->text[0] != '-')
        return match;
    if (strncmp(text, leaf->text, strlen(leaf->text)) == 0 && text[strlen(leaf->text)] == '=')
        return MATCH_MAYBE;
    if (!is_short_options(leaf->text) || !is_short_options(text))
        return MATCH_NO;
    for (const char *letter = leaf->text + 1; *letter; letter++)
        if (!subject->call->short_options[(uint8_t)*letter])
            return MATCH_NO;
    return MATCH_MAYBE;
}

bool clash_is_system_program(const char *path)
{
    static const char *const folders[] = {"/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/usr/local/bin/"};
    struct reader folder = reader_of(path, (size_t)(path_last_name(path) - path));

    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (reader_equals(folder, folders[i]))
            return true;
    return false;
}

/* A deny of "git" covers a git in any folder. An allow covers only the system's, since ./git could be anything. */
static enum clash_match test_program(const struct clash_pattern *leaf, const void *context, bool negated)
{
    const struct subject *subject = context;
    const struct clash_word *word = subject->word;
    bool restricts = subject->restricts != negated;
    struct clash_word name = {.text = (char *)path_last_name(word->text), .known = word->known};
    struct clash_pattern leaf_name = *leaf;
    enum clash_match whole = test_word(leaf, subject, negated);

    if (whole == MATCH_YES || !(restricts || clash_is_system_program(word->text)))
        return whole;
    if (!word->known && strchr(name.text, '*'))
        return MATCH_MAYBE; /* the unknown part may hold a slash */
    if (restricts && leaf->kind == CLASH_TEXT)
        leaf_name.text = (char *)path_last_name(leaf->text);
    enum clash_match by_name = test_word(&leaf_name, &(struct subject){.word = &name}, negated);
    return by_name > whole ? by_name : whole;
}

static enum clash_match test_argument(const struct call *call, size_t index, const struct clash_pattern *pattern,
                                      clash_leaf_test *test)
{
    return clash_pattern_test(pattern, test, &(struct subject){.call = call, .word = &call->arguments[index]});
}

/* Whether each pattern after :has matches an argument from `first` on. */
static bool has_all(const struct clash_rule *rule, const struct call *call, size_t first, enum clash_match needed)
{
    for (size_t i = rule->positional; i < rule->argument_count; i++) {
        size_t at = first;

        while (at < call->count && test_argument(call, at, &rule->arguments[i], test_word_loosely) < needed)
            at++;
        if (at >= call->count)
            return false;
    }
    return true;
}

static bool surely_matches(const struct clash_rule *rule, const struct call *call)
{
    if (call->count < rule->positional || (!rule->open_ended && call->count != rule->positional))
        return false;
    for (size_t i = 0; i < rule->positional; i++)
        if (call->arguments[i].several || test_argument(call, i, &rule->arguments[i], test_word) != MATCH_YES)
            return false;
    return has_all(rule, call, rule->positional, MATCH_YES);
}

/* Marks the places that can be reached by passing over options, their values, and words that may vanish. */
static void pass_over_options(const struct call *call, bool *reached)
{
    for (size_t i = 0; i < call->count; i++) {
        const struct clash_word *word = &call->arguments[i];
        bool option = word->text[0] && strchr(word->known ? "-+" : "-+*?[", word->text[0]);

        if (reached[i] && (option || word->several))
            reached[i + 1] = true;
        if (reached[i] && option && !strchr(word->text, '=') && i + 2 <= call->count)
            reached[i + 2] = true;
    }
}

/* Whether some reading of the line matches, as `git -C . push` and `git $VERB` do "git" "push".
 * reached[i] says that the patterns so far can account for the first i arguments. */
static bool possibly_matches(const struct clash_rule *rule, const struct call *call)
{
    bool *reached = must_allocate(call->count + 1, sizeof *reached);
    size_t first = 0;

    reached[0] = true;
    for (size_t next = 0; next < rule->positional; next++) {
        pass_over_options(call, reached);
        reached[call->count] = false;
        for (size_t i = call->count; i-- > 0;) {
            bool matches = reached[i] && test_argument(call, i, &rule->arguments[next], test_word_loosely) != MATCH_NO;

            reached[i + 1] |= matches;
            reached[i] = matches && call->arguments[i].several;
        }
    }
    pass_over_options(call, reached);
    while (first <= call->count && !reached[first])
        first++;
    bool matches = rule->open_ended ? first <= call->count : reached[call->count];
    /* An option that was passed over may itself be what :has looks for. */
    matches = matches && has_all(rule, call, 0, MATCH_MAYBE);
    free(reached);
    return matches;
}

static enum clash_match match_rule(const struct clash_rule *rule, const struct call *call)
{
    struct subject program = {call, call->program, rule->effect != EFFECT_ALLOW};
    enum clash_match match = clash_pattern_test(&rule->subject, test_program, &program);

    if (match == MATCH_YES && (!call->program->several || rule->argument_count == 0) && surely_matches(rule, call))
        return MATCH_YES;
    if (match == MATCH_NO || (rule->effect == EFFECT_ALLOW && !rule->sandbox))
        return MATCH_NO;
    return call->program->several || possibly_matches(rule, call) ? MATCH_MAYBE : MATCH_NO;
}

/* The program counts first, then the arguments, then a fixed number of them. */
static uint64_t rank_rule(const struct clash_rule *rule)
{
    uint64_t rank = (uint64_t)clash_pattern_rank(&rule->subject, NULL) << 32;

    for (size_t i = 0; i < rule->argument_count; i++)
        rank += 2 * (uint64_t)clash_pattern_rank(&rule->arguments[i], NULL);
    return rank + !rule->open_ended;
}

struct clash_verdict clash_judge_command(const struct clash *clash, const struct clash_word *words, size_t count)
{
    struct call call = {.program = words, .arguments = words + 1, .count = count - 1};
    struct clash_contest sure = {.verdict = clash->fallback}, possible = sure;

    for (size_t i = 1; i < count; i++)
        for (const char *letter = is_short_options(words[i].text) ? words[i].text : ""; *letter; letter++)
            call.short_options[(uint8_t)*letter] = true;
    for (size_t i = 0; i < clash->rule_count; i++) {
        const struct clash_rule *rule = clash->rules[i];
        enum clash_match match = rule->domain == CLASH_EXEC ? match_rule(rule, &call) : MATCH_NO;

        if (match == MATCH_YES)
            clash_contest_enter(&sure, rule, rank_rule(rule));
        if (match != MATCH_NO)
            clash_contest_enter(&possible, rule, rank_rule(rule));
    }
    if (possible.verdict.rule == sure.verdict.rule || (sure.verdict.decided && sure.verdict.effect == EFFECT_DENY))
        return sure.verdict;
    /* If the user says yes, the rule that surely applies still has its sandbox. */
    return (struct clash_verdict){.decided = true,
                                  .effect = EFFECT_ASK,
                                  .rule = sure.verdict.rule,
                                  .origin = possible.verdict.origin,
                                  .doubtful = true};
}
