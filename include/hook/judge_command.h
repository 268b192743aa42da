/* What the judges of a shell line share. */
#pragma once

#include "hook/judge.h"

struct words {
    const struct clash_word *items;
    size_t count;
};

extern const struct clash_word this_folder;

/* The whole line. */
struct line_context {
    const char *text, *folder;
    struct string_list variables;
    size_t copied;       /* how much of the text judge->rewritten holds */
    const char *sandbox; /* that of the outermost command now being judged */
    bool begun;          /* whether any command but `cd` came before */
};

/* Where a command stands. */
struct setting {
    struct judge *judge;
    struct line_context *line;
    struct folders *folders; /* of the shell that runs it */
    const struct shell_words *input;
    bool uncertain;
    unsigned depth;
};

/* The words are a program and its arguments; there may be none. */
void judge_command(struct setting setting, struct words words);
/* A line inside the line. Unless `same_shell`, its changes of folder end with it. */
void judge_script(struct setting setting, const struct clash_word *script, bool same_shell);
/* Commands that the line does not show. */
void judge_hidden(struct setting setting, const char *program);
/* A transparent program needs no rule of its own, since only what it runs counts. */
void judge_program(struct setting setting, struct words words, bool transparent);
/* No list of wrappers or of their options is complete: `uv run git push` may well push. */
void judge_embedded(struct setting setting, struct words words);
/* Nor of the programs that take a shell line as one argument, as `nix-shell --run 'git push'` does. */
void judge_quoted(struct setting setting, struct words words);
void judge_assignment(struct setting setting, const struct clash_word *assignment);

/* Each returns false for a program that it does not know well enough to judge in full. */
MUST_USE bool judge_wrapper(struct setting setting, struct words words);
MUST_USE bool judge_file_command(struct setting setting, struct words words);

enum mention {
    MENTION_READS,
    MENTION_WRITES,
    MENTION_PATHS, /* it may write, and even a bare word is a path */
};

/* The paths that any other program is given, and the folder that the line moved it to. */
void judge_mentions(struct setting setting, struct words arguments, enum mention mention);

static inline struct words words_after(struct words words, size_t count)
{
    count = smaller_of(count, words.count);
    return (struct words){words.items + count, words.count - count};
}

/* `names` is a list with a space between each two. */
bool name_is_among(const char *name, const char *names);
/* The program's name without its folder; empty if it is not known. */
const char *program_name(struct words words);

struct option {
    size_t length;           /* in words; 0 if the first word is no option */
    struct reader letters;   /* of short options, up to one that takes a value */
    struct reader name;      /* of a long option */
    struct clash_word value; /* borrowed; its text is NULL if there is none */
};

/* `valued` names the options that take a value: their letters, and then each long name after a space. */
struct option option_read(struct words words, const char *valued);
/* Whether it is one of the options named, in the same form. NULL names none. */
bool option_has(const struct option *option, const char *names);
