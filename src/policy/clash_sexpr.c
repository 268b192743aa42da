#include "policy/clash_sexpr.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

#define QUOTED_MAX 60

struct scanner {
    struct reader rest;
    size_t length; /* of the whole text */
    uint32_t line, column;
    size_t forms;
    struct error *error;
};

static bool fail_at(struct error *error, uint32_t line, uint32_t column, const char *problem, const char *fix)
{
    error_set(error, "%u:%u: %s", line, column, problem);
    return error_fix(error, "%s", fix);
}

static bool fail(const struct scanner *scanner, const char *problem, const char *fix)
{
    return fail_at(scanner->error, scanner->line, scanner->column, problem, fix);
}

static int peek(const struct scanner *scanner)
{
    return reader_peek(&scanner->rest);
}

/* Columns count characters, not the bytes that continue one. */
static uint8_t advance(struct scanner *scanner)
{
    uint8_t byte = 0;

    if (!reader_u8(&scanner->rest, &byte))
        return 0;
    if (byte == '\n' || (byte == '\r' && peek(scanner) != '\n')) {
        scanner->line++;
        scanner->column = 1;
    } else if ((byte & 0xc0) != 0x80) {
        scanner->column++;
    }
    return byte;
}

static bool at_any(const struct scanner *scanner, const char *bytes)
{
    return peek(scanner) > 0 && strchr(bytes, peek(scanner));
}

static bool at_line_end(const struct scanner *scanner)
{
    return peek(scanner) < 0 || at_any(scanner, "\r\n");
}

static bool at_token_end(const struct scanner *scanner)
{
    return at_line_end(scanner) || at_any(scanner, " \t();\"");
}

static void skip_blanks(struct scanner *scanner)
{
    while (at_any(scanner, " \t\r\n;"))
        if (advance(scanner) == ';')
            while (!at_line_end(scanner))
                advance(scanner);
}

static bool read_delimited(struct scanner *scanner, const struct sexpr *form, struct buffer *text)
{
    uint8_t delimiter = advance(scanner);

    while (!at_line_end(scanner)) {
        uint8_t byte = advance(scanner);

        if (byte == delimiter)
            return true;
        if (byte == '\\' && form->kind == SEXPR_STRING && !at_any(scanner, "\"\\"))
            return fail(scanner, "a string knows only the escapes \\\" and \\\\", "write a backslash as \\\\");
        if (byte == '\\' && form->kind == SEXPR_REGEX)
            buffer_add_byte(text, byte);
        buffer_add_byte(text, byte == '\\' && !at_line_end(scanner) ? advance(scanner) : byte);
    }
    if (form->kind == SEXPR_STRING)
        return fail_at(scanner->error, form->line, form->column, "this string never ends", "close it with \"");
    return fail_at(scanner->error, form->line, form->column, "this regex never ends",
                   "close it with /, or put a path in double quotes");
}

/* Text from a web page or a word processor looks right, so a message that only quoted it would not help. */
static bool read_atom(struct scanner *scanner, struct buffer *text)
{
    while (!at_token_end(scanner)) {
        if (peek(scanner) < ' ' || peek(scanner) > '~')
            return fail(scanner, "this character is not plain ASCII, and may be a curly quote or an invisible one",
                        "type it again, with straight double quotes and plain spaces");
        buffer_add_byte(text, advance(scanner));
    }
    return true;
}

static bool read_token(struct scanner *scanner, struct sexpr *form)
{
    struct buffer text = {0};

    form->kind = peek(scanner) == '"' ? SEXPR_STRING : peek(scanner) == '/' ? SEXPR_REGEX : SEXPR_ATOM;
    bool read = form->kind == SEXPR_ATOM ? read_atom(scanner, &text) : read_delimited(scanner, form, &text);

    if (read && form->kind == SEXPR_REGEX && !at_token_end(scanner))
        read = fail(scanner, "text follows the end of a regex",
                    "put a path in double quotes, or write a slash inside a regex as \\/");
    must_be_whole(&text);
    form->text = must_copy(buffer_reader(&text));
    buffer_free(&text);
    return read;
}

static bool read_items(struct scanner *scanner, struct sexpr *list, unsigned depth);

static bool read_list(struct scanner *scanner, struct sexpr *list, unsigned depth)
{
    if (depth > SEXPR_DEPTH_MAX)
        return fail(scanner, "forms nest deeper than the limit of 32", "flatten the rule, or look for a missing )");
    advance(scanner);
    if (!read_items(scanner, list, depth))
        return false;
    list->closing = (uint32_t)(scanner->length - scanner->rest.length);
    return advance(scanner) == ')' ||
           fail_at(scanner->error, list->line, list->column, "this ( is never closed", "add the missing )");
}

static bool read_items(struct scanner *scanner, struct sexpr *list, unsigned depth)
{
    for (skip_blanks(scanner); peek(scanner) >= 0 && peek(scanner) != ')'; skip_blanks(scanner)) {
        if (++scanner->forms > SEXPR_FORMS_MAX)
            return fail(scanner, "the file has more forms than the limit of 500000",
                        "keep long lists of hosts in a file under `files:` in .snigate.yaml");
        list->items = must_grow(list->items, list->count, sizeof *list->items);
        struct sexpr *item = &list->items[list->count++];

        *item = (struct sexpr){.kind = SEXPR_LIST, .line = scanner->line, .column = scanner->column};
        if (!(peek(scanner) == '(' ? read_list(scanner, item, depth + 1) : read_token(scanner, item)))
            return false;
    }
    return true;
}

bool sexpr_read(struct reader text, struct sexpr *document, struct error *error)
{
    struct scanner scanner = {.rest = text, .length = text.length, .line = 1, .column = 1, .error = error};

    *document = (struct sexpr){.kind = SEXPR_LIST, .line = 1, .column = 1};
    if (reader_contains(text, '\0'))
        return fail(&scanner, "the file holds NUL bytes, as UTF-16 does", "save it as UTF-8");
    reader_accept(&scanner.rest, "\xef\xbb\xbf");
    return read_items(&scanner, document, 0) &&
           (reader_done(&scanner.rest) || fail(&scanner, "this ) closes nothing", "remove it"));
}

void sexpr_free(struct sexpr *form)
{
    for (size_t i = 0; i < form->count; i++)
        sexpr_free(&form->items[i]);
    free(form->items);
    free(form->text);
}

void sexpr_print(struct buffer *out, const struct sexpr *form)
{
    static const char *const marks[][2] = {
        [SEXPR_LIST] = {"(", ")"}, [SEXPR_ATOM] = {"", ""}, [SEXPR_STRING] = {"\"", "\""}, [SEXPR_REGEX] = {"/", "/"}};

    buffer_add_text(out, marks[form->kind][0]);
    for (size_t i = 0; i < form->count; i++) {
        buffer_add_text(out, i ? " " : "");
        sexpr_print(out, &form->items[i]);
    }
    for (const char *next = form->text; next && *next; next++) {
        if (form->kind == SEXPR_STRING && strchr("\"\\", *next))
            buffer_add_byte(out, '\\');
        buffer_add_byte(out, (uint8_t)*next);
    }
    buffer_add_text(out, marks[form->kind][1]);
}

bool sexpr_is_atom(const struct sexpr *form, const char *text)
{
    return form->kind == SEXPR_ATOM && strcmp(form->text, text) == 0;
}

bool sexpr_is_call(const struct sexpr *form, const char *head)
{
    return form->count > 0 && sexpr_is_atom(&form->items[0], head);
}

bool sexpr_reject(const struct sexpr *form, const char *problem, const char *fix, struct error *error)
{
    struct buffer text = {0};

    sexpr_print(&text, form);
    error_set(error, "%u:%u: %.*s%s %s", form->line, form->column, QUOTED_MAX, buffer_text(&text),
              text.length > QUOTED_MAX ? "..." : "", problem);
    buffer_free(&text);
    return error_fix(error, "%s", fix);
}
