/* A shell line as the flat list of the commands in it, wherever they nest. It follows Bash, and runs nothing. */
#pragma once

#include "policy/clash.h"

#define SHELL_LINE_MAX MIB
#define SHELL_DEPTH_MAX 32
#define SHELL_WORDS_MAX 50000
#define SHELL_NO_OFFSET SIZE_MAX

struct shell_words {
    struct clash_word *items;
    size_t count;
};

enum shell_step {
    SHELL_COMMAND,
    SHELL_ENTER, /* a subshell, whose working folder ends with it */
    SHELL_LEAVE,
};

struct shell_command {
    enum shell_step step;
    struct shell_words assignments, words;
    struct shell_words reads, writes; /* the files of its redirections */
    struct shell_words input;         /* its here-documents and here-strings */
    size_t offset;  /* of its first word in the line; there is none inside backquotes or a here-document */
    bool uncertain; /* it may be skipped, or run in a process of its own */
    bool repeats;   /* it is in a loop or a function */
};

struct shell_line {
    struct shell_command **commands;
    size_t count;
    /* Arithmetic and some ${...} run any $(...) that they find in a value. */
    bool evaluates, quotes_commands;
    const char *problem; /* why the rest could not be read, or NULL */
};

/* `variables` holds NAME=VALUE for those that the line cannot have changed. The caller frees the result. */
struct shell_line shell_parse(struct reader text, const struct string_list *variables);
void shell_line_free(struct shell_line *line);
void shell_words_add(struct shell_words *words, struct clash_word word);
void shell_words_free(struct shell_words *words);
