/* One Clash file, parsed. Only the clash_* sources use this. Errors start with "LINE:COLUMN: ". */
#pragma once

#include "policy/clash.h"
#include "policy/clash_sexpr.h"

#define CLASH_POLICIES_MAX 1024

/* A (policy ...), or the rules of an inline :sandbox. */
struct clash_group {
    char *name;
    const struct sexpr *form; /* borrowed while parsing; NULL for an inline sandbox */
    size_t closing;           /* the offset of a policy's ) */
    struct clash_rule *rules;
    size_t rule_count;
    struct clash_group **includes;
    size_t include_count;
    bool referenced; /* by an include or a :sandbox */
    enum {
        GROUP_UNSEEN,
        GROUP_ENTERED,
        GROUP_LINKED
    } progress;
    bool collected;
};

struct clash_document {
    char *path;
    enum layer layer;
    const char *root; /* where relative paths start; borrowed while parsing */
    bool in_project;  /* whether `root` is a project's, which the workload can write */
    struct clash_group **groups;
    size_t group_count, policy_count; /* the policies come first */
    struct clash_group *active;       /* NULL in a file with no policy */
    struct clash_verdict fallback;
};

struct clash {
    struct clash_document documents[LAYER_SESSION + 1];
    const struct clash_rule **rules;
    size_t rule_count;
    struct clash_verdict fallback;
    char *unread; /* a Starlark file with no policy.sexpr beside it */
};

/* Fills a document whose first four fields are set. The caller frees it even on failure. */
MUST_USE bool clash_document_parse(struct clash_document *document, struct reader text, struct error *error);
void clash_document_free(struct clash_document *document);
/* The layer's name, a colon and the group's name. The caller frees it. */
MUST_USE char *clash_sandbox_name(const struct clash_document *document, const struct clash_group *group);

/* Reads the (exec ...), (fs ...), (net ...) or (tool ...) of a rule whose effect is set. */
MUST_USE bool clash_matcher_parse(const struct clash_document *document, const struct sexpr *form,
                                  struct clash_rule *rule, struct error *error);
void clash_rule_free(struct clash_rule *rule);

/* `allows` says that a wider filter would allow more. */
MUST_USE bool clash_path_parse(const struct clash_document *document, const struct sexpr *form, bool allows,
                               struct clash_pattern *pattern, struct error *error);
MUST_USE bool clash_pattern_parse(const struct sexpr *form, struct clash_pattern *pattern, struct error *error);
/* Sets the kind of an (or ...) or a (not ...), and makes room for its children. */
MUST_USE bool clash_pattern_branch(const struct sexpr *form, struct clash_pattern *pattern, struct error *error);
void clash_pattern_free(struct clash_pattern *pattern);

enum clash_match {
    MATCH_NO,
    MATCH_MAYBE,
    MATCH_YES,
};

/* Tests a text, a subpath or a regex. `negated` says that an odd number of (not ...) enclose it. */
typedef enum clash_match clash_leaf_test(const struct clash_pattern *leaf, const void *subject, bool negated);

enum clash_match clash_pattern_test(const struct clash_pattern *pattern, clash_leaf_test *test, const void *subject);
/* The test of a string. A regex that runs out of steps gives MATCH_MAYBE. */
enum clash_match clash_leaf_matches(const struct clash_pattern *leaf, const void *text, bool negated);
/* Higher for a more specific pattern. Of an (or ...), only children that match `text` count, unless that is NULL. */
uint32_t clash_pattern_rank(const struct clash_pattern *pattern, const char *text);

/* The search for the deciding rule. */
struct clash_contest {
    struct clash_verdict verdict;
    uint64_t rank;
};

void clash_contest_enter(struct clash_contest *contest, const struct clash_rule *rule, uint64_t rank);
