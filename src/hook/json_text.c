#include "hook/json_text.h"

#include "base/memory.h"
#include "hook/spelling.h"

#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\r\n"

/* A copy with spaces in place of comments, so that offsets hold for both. */
static char *without_comments(struct reader text)
{
    char *copy = must_copy(text);

    for (char *at = copy; *at; at += *at != '\0') {
        const char *close = strncmp(at, "/*", 2) == 0 ? strstr(at + 2, "*/") : NULL;
        size_t length = close ? (size_t)(close + 2 - at) : strncmp(at, "//", 2) == 0 ? strcspn(at, "\n") : 0;

        if (!close && strncmp(at, "/*", 2) == 0)
            break;
        for (size_t i = 0; i < length; i++)
            at[i] = at[i] == '\n' ? '\n' : ' ';
        if (*at == '"')
            for (at++; *at && *at != '"'; at++)
                at += at[0] == '\\' && at[1];
    }
    return copy;
}

unsigned json_text_comment_line(struct reader text)
{
    char *plain = without_comments(text);
    unsigned line = 1;

    for (const char *at = plain; *at && reader_accept(&text, (char[]){*at, '\0'}); at++)
        line += *at == '\n';
    free(plain);
    return reader_done(&text) ? 0 : line;
}

/* jansson says what it expected, which does not tell a person what to mend. */
static const char *cause_of(const json_error_t *fault, const char *plain, size_t length)
{
    struct reader read = reader_of(plain, smaller_of((size_t)fault->position, length));

    if (json_error_code(fault) == json_error_invalid_utf8 || strlen(plain) < length)
        return "the file is not plain UTF-8 text";
    if (reader_accept_suffix(&read, "“") || reader_accept_suffix(&read, "”"))
        return "JSON needs straight double quotes, and this one is curly";
    if (!reader_accept_suffix(&read, "}") && !reader_accept_suffix(&read, "]"))
        return fault->text;
    read = spelling_trimmed(read);
    return reader_accept_suffix(&read, ",") ? "JSON allows no comma before a closing bracket" : fault->text;
}

json_t *json_text_load(struct reader text, struct error *error)
{
    char *plain = without_comments(text);
    json_error_t fault = {0};
    json_t *value = strspn(plain, BLANKS) == text.length
                        ? json_object()
                        : json_loadb(plain, text.length, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &fault);

    /* jansson lets a NUL end a number. */
    if (value && strlen(plain) < text.length) {
        json_decref(value);
        value = NULL;
        fault = (json_error_t){.line = 1};
    }
    if (!value)
        error_set(error, "%d: %s", fault.line, cause_of(&fault, plain, text.length));
    free(plain);
    if (!value || json_is_object(value))
        return value;
    error_set(error, "1: the settings are not a JSON object");
    json_decref(value);
    return NULL;
}

/* Reads the value at `*at`, and moves past it and the blanks after it. */
static json_t *next_value(const char *plain, size_t length, size_t *at)
{
    json_error_t end;
    json_t *value =
        json_loadb(plain + *at, length - *at, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL, &end);

    *at += (size_t)end.position;
    *at += strspn(plain + *at, BLANKS);
    return value;
}

/* Moves from an object's brace to the value of one member, if it has that member. */
static bool enter(const char *plain, size_t length, size_t *object, const char *name)
{
    size_t at = *object + 1 + strspn(plain + *object + 1, BLANKS);

    while (plain[at] == '"') {
        json_t *key = next_value(plain, length, &at);
        bool found = key && strcmp(json_string_value(key), name) == 0;

        json_decref(key);
        at += strspn(plain + at, ":" BLANKS);
        if (found) {
            *object = at;
            return true;
        }
        json_decref(next_value(plain, length, &at));
        at += strspn(plain + at, "," BLANKS);
    }
    return false;
}

/* Adds the members or items of `addition` to the end of the object or array at `start`, which is `depth` deep. */
static void insert(struct buffer *out, struct reader text, const char *plain, size_t start, size_t depth,
                   const json_t *addition)
{
    const char *newline = strstr(plain, "\r\n") ? "\r\n" : "\n";
    char *dumped = json_dumps(addition, JSON_INDENT(2) | JSON_EMBED);
    struct reader lines = reader_of_text(dumped ? dumped : ""), line, head = text;
    size_t end = start;

    json_decref(next_value(plain, text.length, &end));
    while (strchr(BLANKS, plain[--end]))
        continue;
    while (strchr(BLANKS, plain[end - 1]))
        end--;
    out->failed |= !dumped || !reader_take(&text, end, &head);
    buffer_add_reader(out, head);
    buffer_add_text(out, end == start + 1 ? "" : ",");
    while (reader_field(&lines, '\n', &line))
        if (line.length > 0)
            buffer_printf(out, "%s%*s%.*s", newline, (int)depth * 2, "", READER_PRINTF(line));
    if (!strchr(BLANKS, reader_peek(&text)))
        buffer_printf(out, "%s%*s", newline, (int)depth * 2, "");
    buffer_add_reader(out, text);
    free(dumped);
}

bool json_text_append(struct buffer *out, struct reader text, const char *outer, const char *inner, json_t *item,
                      struct error *error)
{
    char *plain = without_comments(text);
    size_t at = strspn(plain, BLANKS), depth = 0;

    if (at == text.length) {
        free(plain);
        buffer_add_reader(out, text);
        buffer_add_text(out, text.length ? "\n" : "");
        return json_text_append(out, reader_of_text("{}\n"), outer, inner, item, error);
    }
    depth += enter(plain, text.length, &at, outer);
    depth += depth == 1 && plain[at] == '{' && enter(plain, text.length, &at, inner);
    json_t *addition = depth == 0   ? json_pack("{s:{s:[O]}}", outer, inner, item)
                       : depth == 1 ? json_pack("{s:[O]}", inner, item)
                                    : json_pack("[O]", item);
    bool fits = plain[at] == (depth == 2 ? '[' : '{');

    if (fits)
        insert(out, text, plain, at, depth, addition);
    json_decref(addition);
    free(plain);
    return fits || error_set(error, " \"%s\" must be an object, and \"%s\" in it a list", outer, inner);
}
