/* A YAML file as a stream of events, so that a million rules need no tree. Errors name the file, line and fix. */
#pragma once

#include "policy/builder.h"

#include <yaml.h>

#define DOCUMENT_DEPTH_MAX 64

struct document {
    yaml_parser_t parser;
    yaml_event_t event; /* the current one */
    struct reader text;
    struct place place;      /* of the current event */
    yaml_mark_t content_end; /* of the last event that has text of its own, as the end of a block has not */
    struct error *error;
};

/* Borrows its arguments. There is no current event until document_next. */
void document_open(struct document *document, struct reader text, const struct place *place, struct error *error);
void document_close(struct document *document);

MUST_USE bool document_next(struct document *document);
/* Moves to the last event of the node that starts at the current one. */
MUST_USE bool document_skip(struct document *document);

bool document_is(const struct document *document, yaml_event_type_t type);
/* Whether the current event is a value that was left out, or written as null. */
bool document_is_null(const struct document *document);
/* The current scalar, until the next event. Empty for any other event. */
struct reader document_scalar(const struct document *document);
/* Fails on an alias or a tag, whose meaning would be lost. */
MUST_USE bool document_check_literal(struct document *document);
/* Puts the current place before the error's message, and returns false. */
bool document_fail(struct document *document);
