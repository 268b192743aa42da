/* The s-expressions that a Clash policy is written in. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define SEXPR_DEPTH_MAX 32
#define SEXPR_FORMS_MAX 500000

enum sexpr_kind {
    SEXPR_LIST,
    SEXPR_ATOM,
    SEXPR_STRING,
    SEXPR_REGEX,
};

struct sexpr {
    enum sexpr_kind kind;
    uint32_t line, column;
    uint32_t closing; /* of a list: the offset of its ) */
    char *text;       /* without quotes, slashes or a string's escapes; NULL in a list */
    struct sexpr *items;
    size_t count;
};

/* Reads a document as one list of its forms, which the caller frees even on failure.
 * An error starts with "LINE:COLUMN: ". */
MUST_USE bool sexpr_read(struct reader text, struct sexpr *document, struct error *error);
void sexpr_free(struct sexpr *form);
/* On one line, as sexpr_read would take it. */
void sexpr_print(struct buffer *out, const struct sexpr *form);

bool sexpr_is_atom(const struct sexpr *form, const char *text);
/* Whether the form is a list that starts with this atom. */
bool sexpr_is_call(const struct sexpr *form, const char *head);
/* Sets an error at the form's place, which quotes the form before `problem`, and returns false. */
bool sexpr_reject(const struct sexpr *form, const char *problem, const char *fix, struct error *error);
