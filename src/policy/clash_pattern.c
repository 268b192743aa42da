/* Patterns: how they are written, what they match, and how specific they are. */
#include "policy/clash_document.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* The agent chooses the subject, so a regex that backtracks must give up in time. */
#define REGEX_STEPS_MAX 100000

static bool compile_regex(const struct sexpr *form, struct clash_pattern *pattern, struct error *error)
{
    PCRE2_UCHAR cause[200];
    PCRE2_SIZE offset;
    int code;

    pattern->regex = pcre2_compile((PCRE2_SPTR)form->text, PCRE2_ZERO_TERMINATED, PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY,
                                   &code, &offset, NULL);
    if (pattern->regex)
        return true;
    pcre2_get_error_message(code, cause, sizeof cause);
    sexpr_reject(form, "is not a valid regex", "", error);
    return error_fix(error, "mend it at offset %zu: %s", (size_t)offset, (const char *)cause);
}

bool clash_pattern_branch(const struct sexpr *form, struct clash_pattern *pattern, struct error *error)
{
    pattern->kind = sexpr_is_call(form, "or") ? CLASH_OR : CLASH_NOT;
    if (pattern->kind == CLASH_OR && form->count < 2)
        return sexpr_reject(form, "lists nothing", "write: (or \"a\" \"b\")", error);
    if (pattern->kind == CLASH_NOT && form->count != 2)
        return sexpr_reject(form, "must hold one pattern", "write: (not \"a\") or (not (or \"a\" \"b\"))", error);
    pattern->count = form->count - 1;
    pattern->children = must_allocate(pattern->count, sizeof *pattern->children);
    return true;
}

bool clash_pattern_parse(const struct sexpr *form, struct clash_pattern *pattern, struct error *error)
{
    if (sexpr_is_atom(form, "*"))
        return true;
    if (form->kind == SEXPR_STRING || form->kind == SEXPR_REGEX) {
        pattern->kind = form->kind == SEXPR_STRING ? CLASH_TEXT : CLASH_REGEX;
        pattern->text = must_format("%s", form->text);
        return form->kind == SEXPR_STRING || compile_regex(form, pattern, error);
    }
    if (!sexpr_is_call(form, "or") && !sexpr_is_call(form, "not"))
        return sexpr_reject(form, "is not a pattern",
                            "write \"text\" in plain double quotes, *, /regex/, (or ...) or (not ...)", error);
    if (!clash_pattern_branch(form, pattern, error))
        return false;
    for (size_t i = 0; i < pattern->count; i++)
        if (!clash_pattern_parse(&form->items[i + 1], &pattern->children[i], error))
            return false;
    return true;
}

void clash_pattern_free(struct clash_pattern *pattern)
{
    for (size_t i = 0; i < pattern->count; i++)
        clash_pattern_free(&pattern->children[i]);
    free(pattern->children);
    free(pattern->text);
    free(pattern->written);
    pcre2_code_free(pattern->regex);
}

static enum clash_match regex_matches(const pcre2_code *regex, const char *text)
{
    pcre2_match_data *data = pcre2_match_data_create(1, NULL);
    pcre2_match_context *context = pcre2_match_context_create(NULL);
    int result = PCRE2_ERROR_NOMEMORY;

    if (data && context && pcre2_set_match_limit(context, REGEX_STEPS_MAX) == 0)
        result = pcre2_match(regex, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, 0, data, context);
    pcre2_match_context_free(context);
    pcre2_match_data_free(data);
    return result >= 0 ? MATCH_YES : result == PCRE2_ERROR_NOMATCH ? MATCH_NO : MATCH_MAYBE;
}

enum clash_match clash_leaf_matches(const struct clash_pattern *leaf, const void *text, UNUSED bool negated)
{
    if (leaf->kind == CLASH_REGEX)
        return regex_matches(leaf->regex, text);
    bool matches = leaf->kind == CLASH_SUBPATH ? path_is_within(text, leaf->text) : strcmp(text, leaf->text) == 0;
    return matches ? MATCH_YES : MATCH_NO;
}

static enum clash_match test_tree(const struct clash_pattern *pattern, clash_leaf_test *test, const void *subject,
                                  bool negated)
{
    enum clash_match best = MATCH_NO;

    if (pattern->kind == CLASH_ANY)
        return MATCH_YES;
    if (pattern->kind == CLASH_NOT)
        return MATCH_YES - test_tree(pattern->children, test, subject, !negated);
    if (pattern->kind != CLASH_OR)
        return test(pattern, subject, negated);
    for (size_t i = 0; i < pattern->count && best != MATCH_YES; i++) {
        enum clash_match match = test_tree(&pattern->children[i], test, subject, negated);

        best = match > best ? match : best;
    }
    return best;
}

enum clash_match clash_pattern_test(const struct clash_pattern *pattern, clash_leaf_test *test, const void *subject)
{
    return test_tree(pattern, test, subject, false);
}

bool clash_pattern_matches(const struct clash_pattern *pattern, const char *text)
{
    return clash_pattern_test(pattern, clash_leaf_matches, text) != MATCH_NO;
}

uint32_t clash_pattern_rank(const struct clash_pattern *pattern, const char *text)
{
    static const uint32_t ranks[] = {
        [CLASH_ANY] = 0,     [CLASH_OR] = 0,           [CLASH_NOT] = 1,
        [CLASH_SUBPATH] = 1, [CLASH_REGEX] = PATH_MAX, [CLASH_TEXT] = 2 * PATH_MAX,
    };
    uint32_t rank = ranks[pattern->kind] + (pattern->kind == CLASH_SUBPATH ? (uint32_t)strlen(pattern->text) : 0);

    for (size_t i = 0; pattern->kind == CLASH_OR && i < pattern->count; i++) {
        const struct clash_pattern *child = &pattern->children[i];
        uint32_t child_rank = !text || clash_pattern_matches(child, text) ? clash_pattern_rank(child, text) : 0;

        rank = child_rank > rank ? child_rank : rank;
    }
    return rank;
}
