#include "policy/regex.h"

#include "policy/image.h"

#include <stdlib.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* The workload chooses the name, and the gate's one loop waits for the match. */
#define MATCH_STEPS_MAX 100000
#define MATCH_HEAP_MAX_KIB 1024

struct regexes {
    pcre2_match_context *limits;
    pcre2_match_data *scratch;
    size_t count;
    pcre2_code *codes[POLICY_REGEXES_MAX];
};

static struct regexes *create(void)
{
    struct regexes *regexes = calloc(1, sizeof *regexes);

    if (!regexes)
        return NULL;
    regexes->limits = pcre2_match_context_create(NULL);
    regexes->scratch = pcre2_match_data_create(1, NULL);
    if (!regexes->limits || !regexes->scratch) {
        regexes_free(regexes);
        return NULL;
    }
    pcre2_set_match_limit(regexes->limits, MATCH_STEPS_MAX);
    pcre2_set_heap_limit(regexes->limits, MATCH_HEAP_MAX_KIB);
    return regexes;
}

bool regexes_add(struct regexes **regexes, struct reader pattern, struct error *error)
{
    PCRE2_UCHAR problem[256];
    PCRE2_SIZE offset;
    int code;

    if (!*regexes)
        *regexes = create();
    if (!*regexes)
        return error_set(error, "out of memory");
    if ((*regexes)->count == POLICY_REGEXES_MAX || pattern.length > POLICY_REGEX_LENGTH_MAX) {
        error_set(error, "the limit is %d patterns for names, each of %zu KiB", POLICY_REGEXES_MAX,
                  POLICY_REGEX_LENGTH_MAX / KIB);
        return error_fix(error, "list the names themselves, or use wildcards in .snigate.yaml");
    }
    if (reader_contains(pattern, '\0'))
        return error_set(error, "the pattern holds a NUL byte");

    pcre2_code *compiled = pcre2_compile(pattern.data, pattern.length,
                                         PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_CASELESS, &code, &offset, NULL);
    if (!compiled) {
        pcre2_get_error_message(code, problem, sizeof problem);
        return error_set(error, "the regular expression is not valid: %s", (const char *)problem);
    }
    (*regexes)->codes[(*regexes)->count++] = compiled;
    return true;
}

enum regex_result regexes_match(struct regexes *regexes, size_t index, const struct hostname *name)
{
    int result = pcre2_match(regexes->codes[index], (PCRE2_SPTR)name->text, name->length, 0, 0, regexes->scratch,
                             regexes->limits);

    return result >= 0 ? REGEX_MATCH : result == PCRE2_ERROR_NOMATCH ? REGEX_NO_MATCH : REGEX_GAVE_UP;
}

void regexes_free(struct regexes *regexes)
{
    if (!regexes)
        return;
    for (size_t i = 0; i < regexes->count; i++)
        pcre2_code_free(regexes->codes[i]);
    pcre2_match_data_free(regexes->scratch);
    pcre2_match_context_free(regexes->limits);
    free(regexes);
}
