/* JSON with comments and trailing commas, as in devcontainer.json, edited in place.
 * Every edit leaves a comment that says what it did, so jsonc_undo needs nothing but the file, in any clone. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define JSONC_SIZE_MAX (256 * KIB)
#define JSONC_DEPTH_MAX 64
#define JSONC_MARKS_MAX 256

enum jsonc_type {
    JSONC_OBJECT,
    JSONC_ARRAY,
    JSONC_STRING,
    JSONC_LITERAL, /* a number, true, false or null */
};

struct jsonc_value {
    enum jsonc_type type;
    char *key;  /* of an object's member; otherwise NULL */
    char *text; /* a decoded string, or a literal as written; otherwise NULL */
    struct jsonc_value *parent, *first, *last, *previous, *next;
    /* Offsets in the text. An item starts at its key, and ends after its mark. `comma` is 0 if none follows. */
    size_t item_start, start, end, item_end, comma;
};

enum jsonc_mark_kind {
    JSONC_ADDED,
    JSONC_CREATED, /* a container, which an undo leaves if the user has since put something in it */
    JSONC_REPLACED,
    JSONC_REMOVED,
};

struct jsonc_mark {
    enum jsonc_mark_kind kind;
    size_t start, end;
    const struct jsonc_value *value; /* the one that it follows; NULL for JSONC_REMOVED */
};

struct jsonc {
    const char *name; /* borrowed, for messages */
    struct buffer text;
    struct jsonc_value *root; /* an object */
    struct jsonc_mark *marks;
    size_t mark_count;
    /* An edit that would break the file or pass a limit sets these, and later edits do nothing. */
    bool failed;
    struct error failure;
};

#define JSONC_EACH(item, container)                                                                                    \
    for (const struct jsonc_value *(item) = jsonc_first(container); (item); (item) = (item)->next)

/* How each kind of mark begins. */
extern const char *const jsonc_mark_openings[JSONC_REMOVED + 1];

/* Free the document whatever the result. */
MUST_USE bool jsonc_parse(struct jsonc *document, const char *name, struct reader text, struct error *error);
void jsonc_free(struct jsonc *document);

/* These take NULL, and give NULL or "" for what is absent or of another type. */
const struct jsonc_value *jsonc_first(const struct jsonc_value *container);
const struct jsonc_value *jsonc_member(const struct jsonc_value *object, const char *key);
const char *jsonc_text(const struct jsonc_value *value);
const struct jsonc_value *jsonc_top(const struct jsonc *document, const char *key);
/* A value as it is written. */
struct reader jsonc_source(const struct jsonc *document, const struct jsonc_value *value);

/* An edit makes every pointer into the document stale. `json` is written as it is, and `key` is NULL in an array. */
void jsonc_add(struct jsonc *document, const struct jsonc_value *container, const char *key, const char *json);
/* The top-level container of that name, which is created if it is absent. NULL once the document has failed. */
const struct jsonc_value *jsonc_ensure(struct jsonc *document, const char *key, enum jsonc_type type);
void jsonc_replace(struct jsonc *document, const struct jsonc_value *value, const char *json);
void jsonc_remove(struct jsonc *document, const struct jsonc_value *item);
/* Takes back every marked edit, and keeps all else. */
void jsonc_undo(struct jsonc *document);

/* `text` as a JSON string. The caller frees it. */
MUST_USE char *jsonc_quote(const char *text);
