/* Judges what an agent is about to do. A call is made of actions, and the strictest answer to any of them holds. */
#pragma once

#include "hook/shell.h"
#include "state/project.h"

/* From the most lenient to the strictest. */
enum answer {
    ANSWER_ALLOW,
    ANSWER_NONE, /* no objection: the agent's own rules decide */
    ANSWER_ASK,
    ANSWER_DENY,
};

enum action {
    ACTION_EXEC,
    ACTION_READ,
    ACTION_WRITE,
    ACTION_FETCH,
    ACTION_TOOL,
};

struct finding {
    enum answer answer;
    enum action action;
    const char *subject; /* a program, path, host or tool; never an argument or a URL, which may hold secrets */
    const char *reason;
    struct rule_origin rule;
};

/* The gate's policy. It can be large, so it is compiled only for a call that names a host. */
struct hosts {
    struct policy_sources sources;
    struct string_list *notices; /* may be NULL */
    struct policy *policy;       /* the owner frees it */
    bool broken;
    struct error error;
};

/* For when the judging is done: skims the policy unless it was compiled, to learn its settings and its faults. */
MUST_USE bool hosts_settle(struct hosts *hosts, struct error *error);

/* Zeroed but for the first three fields, which it borrows. judge_free frees the rest. */
struct judge {
    const struct project *project;
    const struct clash *clash;
    struct hosts *hosts;

    struct finding decision; /* its reason is NULL until something is judged */
    struct buffer subject, advice;
    struct buffer rewritten; /* the shell line with `snigate run` before its sandboxed commands; or empty */
    struct string_list guarded;
    size_t steps;
};

/* Where a relative path may start. The likeliest folder is the first; with none, the folder is not known. */
struct folders {
    struct string_list paths;
};

/* How much the policy's file rules say about an access. */
enum weight {
    WEIGHT_FULL,      /* a tool or a redirection: every rule, and the default */
    WEIGHT_OPERAND,   /* a known program's operand: exec rules allow it, and fs rules can only restrict */
    WEIGHT_POSSIBLE,  /* an access that may not happen: a deny becomes a question */
    WEIGHT_MENTIONED, /* an argument of any program: likewise, but only for rules that name their paths */
};

struct access {
    enum clash_operation operation; /* CLASH_WRITE turns into CLASH_CREATE for a new file */
    enum weight weight;
    bool recursive;
};

void judge_line(struct judge *judge, const char *folder, const char *text);
/* A path as a tool takes it: only a leading ~ is special. */
void judge_path(struct judge *judge, const char *folder, const char *path, struct access access);
void judge_word(struct judge *judge, const struct folders *folders, const struct clash_word *path,
                struct access access);
/* Adds the paths below `folder` that a shell's pattern matches. */
void judge_expand(struct judge *judge, const char *folder, struct reader pattern, struct string_list *paths);
/* The files named in the format of apply_patch. */
void judge_patch(struct judge *judge, const struct folders *folders, const char *patch);
void judge_url(struct judge *judge, struct reader url);
void judge_target(struct judge *judge, const struct target *target);
void judge_tool(struct judge *judge, const char *name);
void judge_free(struct judge *judge);

void judge_note(struct judge *judge, struct finding finding);
struct finding finding_of(struct clash_verdict verdict, enum action action, const char *subject);
/* Counts work. Past the limit it makes the call a question, and returns false. */
MUST_USE bool judge_spend(struct judge *judge, size_t steps);
/* A deny rule, or else an ask rule, for commands (with no operations) or for files; or NULL. */
const struct clash_rule *judge_restriction(const struct judge *judge, unsigned operations);

const char *answer_word(enum answer answer);

/* The decision as members of a JSON object, each after a comma: kind, subject, reason, and rule if there is one. */
void judge_add_json(const struct judge *judge, struct buffer *out);
/* The decision, for the agent and its user; escaped, and with no last newline. */
void judge_explain(const struct judge *judge, struct buffer *out);
