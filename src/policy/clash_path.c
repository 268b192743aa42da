/* The path filters of `fs` rules, resolved as they are read. */
#include "base/path.h"
#include "base/worktree.h"
#include "policy/clash_document.h"

#include <stdlib.h>
#include <string.h>

static bool add_variable(const struct clash_document *document, const struct sexpr *form, const char *name,
                         struct buffer *out, struct error *error)
{
    /* The workload chooses its working folder, so PWD is the project's root wherever a command runs. */
    const char *value = strcmp(name, "PWD") == 0 ? document->root : getenv(name);

    if (!value || !*value)
        value = strcmp(name, "TMPDIR") == 0 ? "/tmp" : NULL;
    if (!value)
        return sexpr_reject(form, "needs a variable that is not set", "set it, or write the path itself", error);
    buffer_add_text(out, value);
    return true;
}

static bool evaluate(const struct clash_document *document, const struct sexpr *form, struct buffer *out,
                     struct error *error)
{
    if (form->kind == SEXPR_STRING) {
        struct reader text = reader_of_text(form->text);
        bool at_home = out->length == 0 && (reader_equals(text, "~") || strncmp(form->text, "~/", 2) == 0);

        if (reader_contains(text, '*') || reader_peek(&text) == '$')
            return sexpr_reject(form, "is taken literally, so it would match nothing",
                                "write \"folder\" * for a folder's contents, a /regex/ for names, or (env NAME)",
                                error);
        if (at_home && reader_accept(&text, "~") && !add_variable(document, form, "HOME", out, error))
            return false;
        buffer_add_reader(out, text);
        return true;
    }
    if (sexpr_is_call(form, "env") && form->count == 2 && form->items[1].kind == SEXPR_ATOM)
        return add_variable(document, form, form->items[1].text, out, error);
    if (!sexpr_is_call(form, "join") || form->count < 3)
        return sexpr_reject(form, "is not a path", "write \"path\", (env NAME) or (join (env HOME) \"/path\")", error);
    for (size_t i = 1; i < form->count; i++)
        if (!evaluate(document, &form->items[i], out, error))
            return false;
    return true;
}

static bool resolve(const struct clash_document *document, const struct sexpr *form, bool allows,
                    struct clash_pattern *pattern, struct error *error)
{
    const char *distrusted = allows && document->in_project ? document->root : NULL;
    struct buffer path = {0};
    bool evaluated = evaluate(document, form, &path, error);

    must_be_whole(&path);
    if (evaluated && path.length > 0)
        pattern->text = path_resolve(document->root, buffer_text(&path), distrusted);
    if (pattern->text)
        pattern->written = must_format("%s/%s", buffer_text(&path)[0] == '/' ? "" : document->root, buffer_text(&path));
    buffer_free(&path);
    return pattern->text || (evaluated && sexpr_reject(form, "is empty, too long, or a loop of links",
                                                       "write the path that you mean, such as \".\"", error));
}

static void add_backing_repository(const struct clash_document *document, struct clash_pattern *pattern)
{
    char *repository =
        worktree_repository(path_is_within(pattern->text, document->root) ? document->root : pattern->text);

    if (!repository)
        return;
    struct clash_pattern *both = must_allocate(2, sizeof *both);
    both[0] = *pattern;
    both[1] = (struct clash_pattern){.kind = CLASH_SUBPATH, .text = repository};
    *pattern = (struct clash_pattern){.kind = CLASH_OR, .children = both, .count = 2};
}

static bool parse_subpath(const struct clash_document *document, const struct sexpr *form, bool allows,
                          struct clash_pattern *pattern, struct error *error)
{
    bool worktree = form->count > 1 && sexpr_is_atom(&form->items[1], ":worktree");

    if (form->count != (worktree ? 3 : 2))
        return sexpr_reject(form, "must hold one path", "write: (subpath \"path\") or (subpath :worktree (env PWD))",
                            error);
    pattern->kind = CLASH_SUBPATH;
    if (!resolve(document, &form->items[form->count - 1], allows, pattern, error))
        return false;
    if (worktree)
        add_backing_repository(document, pattern);
    return true;
}

bool clash_path_parse(const struct clash_document *document, const struct sexpr *form, bool allows,
                      struct clash_pattern *pattern, struct error *error)
{
    if (form->kind == SEXPR_REGEX || sexpr_is_atom(form, "*"))
        return clash_pattern_parse(form, pattern, error);
    if (sexpr_is_call(form, "subpath"))
        return parse_subpath(document, form, allows, pattern, error);
    if (form->kind == SEXPR_STRING || sexpr_is_call(form, "env") || sexpr_is_call(form, "join")) {
        pattern->kind = CLASH_TEXT;
        return resolve(document, form, allows, pattern, error);
    }
    if (!sexpr_is_call(form, "or") && !sexpr_is_call(form, "not"))
        return sexpr_reject(form, "is neither an operation nor a path",
                            "operations: read, write, create, delete, * or (or read write)\n"
                            "paths: \"path\", \"folder\" *, (subpath \"folder\"), /regex/, (or ...) or (not ...)",
                            error);
    if (!clash_pattern_branch(form, pattern, error))
        return false;
    for (size_t i = 0; i < pattern->count; i++)
        if (!clash_path_parse(document, &form->items[i + 1], allows != (pattern->kind == CLASH_NOT),
                              &pattern->children[i], error))
            return false;
    return true;
}
