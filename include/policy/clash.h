/* Clash's s-expression policies: rules for commands, files, hosts and an agent's tools.
 * A struct clash holds the rules in force from every layer, and owns all that these functions return. */
#pragma once

#include "policy/load.h"

#define CLASH_FILE_MAX (4 * MIB)
#define CLASH_PROJECT_FILE ".clash/policy.sexpr"
#define CLASH_SESSION_FILE "session.sexpr"

struct clash;
struct builder;

enum clash_domain {
    CLASH_EXEC,
    CLASH_FS,
    CLASH_NET,
    CLASH_TOOL,
};

/* In a rule, `write` stands for CLASH_CHANGE. */
enum clash_operation {
    CLASH_READ = 1,
    CLASH_WRITE = 2,
    CLASH_CREATE = 4,
    CLASH_DELETE = 8,
    CLASH_CHANGE = CLASH_WRITE | CLASH_CREATE | CLASH_DELETE,
};

enum clash_pattern_kind {
    CLASH_ANY,
    CLASH_TEXT,    /* this word, or this path alone */
    CLASH_SUBPATH, /* this path and all below it */
    CLASH_REGEX,
    CLASH_OR,
    CLASH_NOT, /* of its one child */
};

struct clash_pattern {
    enum clash_pattern_kind kind;
    /* A path is absolute, with `..` and links resolved; it need not exist. The workload can make links in the project,
     * so those are not followed where that would allow more: such a path holds a link, and matches nothing. */
    char *text;
    char *written; /* a path made absolute, but with its links; or NULL */
    struct clash_pattern *children;
    size_t count;
    void *regex;
};

struct clash_rule {
    enum effect effect;
    enum clash_domain domain;
    enum layer layer;
    struct rule_origin origin;
    struct clash_pattern subject; /* the program, path, host or tool */
    unsigned operations;          /* of an fs rule: a set of enum clash_operation */

    /* Of an exec rule. The first `positional` arguments match by position, and the others came after :has. */
    struct clash_pattern *arguments;
    size_t argument_count, positional;
    bool open_ended;
    char *sandbox; /* a name for `snigate run --sandbox`, or NULL */
};

struct clash_verdict {
    bool decided; /* false when no rule matches and no layer has a default */
    enum effect effect;
    const struct clash_rule *rule; /* NULL when the default decided */
    struct rule_origin origin;     /* the rule's, or the default's */
    bool doubtful;                 /* an ask, because the rule may apply and the call does not show whether it does */
};

/* A word of a command, as far as a shell line shows it. */
struct clash_word {
    char *text; /* unless `known`, an fnmatch pattern of what it may be */
    bool known;
    bool several; /* it may turn into any number of words */
    bool splits;  /* and those need not match the pattern, since a value is split at its spaces */
    bool glob;    /* only wildcards make it unknown, so the files on disk say what it is */
};

/* Reads the user's, the project's and the session's file, or else a `--config` that ends in .sexpr. With no file the
 * result has no rules. With `flags->sandbox` it has that sandbox's rules, the policy's denies, and a default of deny.
 */
MUST_USE struct clash *clash_load(const struct policy_sources *sources, struct string_list *notices,
                                  struct error *error);
void clash_free(struct clash *clash);
/* Whether any layer has a file. */
bool clash_is_present(const struct clash *clash);
bool clash_is_file_name(const char *path);
/* Fails if a layer's only policy is in Starlark, for callers that cannot show a notice. */
MUST_USE bool clash_check_readable(const struct clash *clash, struct error *error);

size_t clash_rule_count(const struct clash *clash);
const struct clash_rule *clash_rule_at(const struct clash *clash, size_t index);
/* The strictest of the layers' defaults. */
struct clash_verdict clash_default(const struct clash *clash);

/* Deny always wins, then the more specific rule, then ask, then the default. `path` is absolute and resolved. */
MUST_USE struct clash_verdict clash_judge_path(const struct clash *clash, const char *path,
                                               enum clash_operation operation);
/* `words` starts with the program. */
MUST_USE struct clash_verdict clash_judge_command(const struct clash *clash, const struct clash_word *words,
                                                  size_t count);
MUST_USE struct clash_verdict clash_judge_tool(const struct clash *clash, const char *name);
MUST_USE bool clash_pattern_matches(const struct clash_pattern *pattern, const char *text);
/* Whether the path names a file in /usr/bin or the like, where the workload cannot put one. */
bool clash_is_system_program(const char *path);

/* Appends the allow or deny rule for an exec, fs or tool matcher that the user typed. */
MUST_USE bool clash_edit_spell_rule(struct buffer *rule, enum effect effect, const char *matcher, struct error *error);
/* Appends a file's text, with such a rule in the policy that is in use, unless it is there already. */
MUST_USE bool clash_edit_add_rule(const char *path, struct reader before, const char *rule, struct buffer *after,
                                  struct error *error);

/* Adds the `net` rules, and what the default means for hosts, to the gate's policy. */
MUST_USE bool clash_feed(const struct clash *clash, struct builder *builder, struct error *error);
