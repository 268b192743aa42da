/* What the shell_* sources share. A function that returns false has set the line's problem. */
#pragma once

#include "hook/shell.h"

/* A word is first read into a draft, in which a backslash comes before each byte that must stay as it is,
 * and these marks stand for what is not text. */
enum draft_mark {
    MARK_UNKNOWN = 1, /* a quoted expansion */
    MARK_SPLIT = 2,   /* an expansion that is split into words */
    MARK_QUOTED = 3,  /* nothing, but it keeps an empty word */
};

#define HERE_DOCUMENTS_MAX 16

struct here_document {
    struct shell_command *command;
    char *delimiter;
    bool literal, strips_tabs;
};

/* One for the line, and one for each substitution in it. */
struct shell_parser {
    struct reader rest;
    const uint8_t *start; /* of the line; NULL when `rest` is a copy of a part of it */
    unsigned depth;
    bool in_substitution;
    struct here_document pending[HERE_DOCUMENTS_MAX]; /* their text starts after the next newline */
    size_t pending_count;
    struct shell_result *result;
};

struct shell_result {
    struct shell_line line;
    const struct string_list *variables;
    size_t words, expanded_bytes;
};

bool shell_fail(struct shell_parser *parser, const char *problem);
/* These pass over a backslash before a newline, as the shell does even inside an operator. */
int shell_peek(struct shell_parser *parser);
bool shell_at_any(struct shell_parser *parser, const char *bytes);
bool shell_accept(struct shell_parser *parser, const char *text);
bool shell_at(struct shell_parser *parser, const char *text);
uint8_t shell_next(struct shell_parser *parser);
/* Spaces, tabs and a comment. */
void shell_skip_blanks(struct shell_parser *parser);
bool shell_at_word(struct shell_parser *parser);
bool shell_is_name_byte(uint8_t byte);
/* These pass over blanks first. */
bool shell_accept_keyword(struct shell_parser *parser, const char *keyword);
bool shell_accept_operator(struct shell_parser *parser, const char *text);
MUST_USE bool shell_expect_close(struct shell_parser *parser);
/* And the here-documents that follow them. */
MUST_USE bool shell_skip_newlines(struct shell_parser *parser);

struct shell_command *shell_new_command(enum shell_step step);
/* The line takes it over. */
void shell_add_command(struct shell_parser *parser, struct shell_command *command);
/* Marks the line's commands from `first` on. */
void shell_mark_uncertain(struct shell_parser *parser, size_t first, bool repeats);

MUST_USE bool shell_read_list(struct shell_parser *parser);
MUST_USE bool shell_read_command(struct shell_parser *parser);
MUST_USE bool shell_read_simple(struct shell_parser *parser, bool takes_words);
/* A list, without its parentheses. */
MUST_USE bool shell_read_subshell(struct shell_parser *parser);
MUST_USE bool shell_read_function_body(struct shell_parser *parser);
/* Only the commands inside them count. */
MUST_USE bool shell_skip_words(struct shell_parser *parser);

/* Reads commands up to and including the closing parenthesis. */
MUST_USE bool shell_read_substitution(struct shell_parser *parser);
/* Reads the commands in text that came from between backquotes. */
MUST_USE bool shell_read_copy(struct shell_parser *parser, struct reader text);

MUST_USE bool shell_read_draft(struct shell_parser *parser, struct buffer *draft);
/* Reads what remains as the text of a here-document. */
MUST_USE bool shell_read_expanding(struct shell_parser *parser, struct buffer *draft);
/* Reads up to and including the two closing parentheses. */
MUST_USE bool shell_read_arithmetic(struct shell_parser *parser);
/* Adds the words that the next one becomes. With NULL, only the commands inside it count. */
MUST_USE bool shell_read_word(struct shell_parser *parser, struct shell_words *words);

void draft_add_literal(struct buffer *draft, struct reader text);
/* The word that a draft stands for, with its braces left alone. */
struct clash_word draft_finish(struct reader draft);
/* Expands braces and a tilde. */
MUST_USE bool draft_expand(struct shell_parser *parser, struct reader draft, struct shell_words *words);
/* NULL unless the variable's value is known. */
const char *shell_variable(const struct shell_parser *parser, struct reader name);

bool shell_at_redirection(struct shell_parser *parser);
MUST_USE bool shell_read_redirection(struct shell_parser *parser, struct shell_command *command);
MUST_USE bool shell_read_here_documents(struct shell_parser *parser);
