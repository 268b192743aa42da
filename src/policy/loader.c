#include "policy/loader.h"

#include "policy/hostfile.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A file can be named many times over. */
#define ALL_FILES_MAX (4 * POLICY_FILE_MAX)

enum file_status loader_read(struct loader *loader, const char *path, struct buffer *text, bool *in_project)
{
    const struct policy_sources *sources = loader->sources;

    *in_project = false;

    enum file_status status = sources->read(sources->context, path, text, in_project, loader->error);
    must_be_whole(text);
    if (status == FILE_MISSING)
        error_set(loader->error, "%s does not exist", path);
    loader->bytes_read += text->length;
    if (loader->bytes_read <= ALL_FILES_MAX)
        return status;
    error_set(loader->error, "%s takes the policy's files past the limit of %zu MiB in all", path, ALL_FILES_MAX / MIB);
    return FILE_FAILED;
}

void loader_notice(struct loader *loader, const char *format, ...)
{
    struct buffer notice = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&notice, format, arguments);
    va_end(arguments);
    string_list_add(loader->notices, buffer_text(&notice));
    buffer_free(&notice);
}

char *loader_resolve(struct loader *loader, struct reader path, const char *beside)
{
    const char *home = getenv("HOME");
    char folder[PATH_MAX];

    if (reader_done(&path) || reader_contains(path, '\0') || path.length >= PATH_MAX) {
        error_set(loader->error, "a file's name is empty, too long, or holds a NUL byte");
        return NULL;
    }
    if (reader_peek(&path) == '/')
        return must_copy(path);
    if (home && home[0] == '/' && reader_accept(&path, "~/"))
        return must_format("%s/%.*s", home, READER_PRINTF(path));
    while (reader_accept(&path, "./"))
        ;
    if (beside)
        return must_format("%.*s/%.*s", (int)(strrchr(beside, '/') - beside), beside, READER_PRINTF(path));
    if (!getcwd(folder, sizeof folder)) {
        error_set_errno(loader->error, "cannot find the working folder");
        return NULL;
    }
    return must_format("%s/%.*s", strcmp(folder, "/") == 0 ? "" : folder, READER_PRINTF(path));
}

size_t loader_add_group(struct loader *loader, const char *file, const struct destination *to)
{
    size_t group = builder_add_group(loader->builder, &(struct place){to->layer, file, 0}, to->list);

    builder_settle_group(loader->builder, group, to->list, to->ports);
    return group;
}

static bool add_rule(struct loader *loader, const struct place *place, const struct destination *to, size_t group,
                     struct reader text)
{
    struct rule rule;

    if (!rule_parse(&rule, text, loader->error))
        return error_at(loader->error, place);
    if (rule.kind == RULE_ANY_NAME && to->list == LIST_ALLOW) {
        error_allows_everything(loader->error);
        return error_at(loader->error, place);
    }
    builder_add_to_group(loader->builder, group, &rule, place->line);
    return true;
}

bool loader_add_hosts(struct loader *loader, const char *file, struct reader text, const struct destination *to,
                      size_t *count)
{
    size_t group = loader_add_group(loader, file, to);
    size_t count_before = *count;
    struct host_line line = {0};

    if (text_is_utf16(text) || reader_contains(text, '\0')) {
        error_set(loader->error, "%s is in UTF-16, or is not text", file);
        return error_fix(loader->error, "save the file as UTF-8");
    }
    while (!loader_has_seen_enough(loader, *count - count_before) && hostfile_next_line(&text, &line)) {
        if (reader_done(&line.rule))
            continue;
        if (!add_rule(loader, &(struct place){to->layer, file, line.number}, to, group, line.rule))
            return false;
        (*count)++;
    }
    return true;
}

bool loader_add_host_file(struct loader *loader, struct reader path, const struct destination *to, size_t *count)
{
    char *absolute = loader_resolve(loader, path, NULL);
    struct destination layered = *to;
    struct buffer text = {0};
    bool in_project = false;
    bool added = absolute && loader_read(loader, absolute, &text, &in_project) == FILE_OK;

    if (in_project)
        layered.layer = LAYER_PROJECT;
    added = added && loader_add_hosts(loader, absolute, buffer_reader(&text), &layered, count);
    buffer_free(&text);
    free(absolute);
    return added;
}

bool loader_add_words(struct loader *loader, const char *label, const char *words, const struct destination *to,
                      size_t *count)
{
    size_t group = loader_add_group(loader, label, to);
    struct reader rest = reader_of_text(words), word;

    for (; text_next_word(&rest, &word); (*count)++)
        if (!add_rule(loader, &(struct place){to->layer, label, 0}, to, group, word))
            return false;
    return true;
}

bool port_set_add(struct port_set *set, struct reader text, struct error *error)
{
    size_t index = 0;
    uint16_t port;

    if (!port_parse(&port, text)) {
        error_set(error, "\"%.*s\" is not a port", READER_PRINTF(text));
        return error_fix(error, "write each port as a number from 1 to 65535");
    }
    while (index < set->count && set->ports[index] < port)
        index++;
    if (index < set->count && set->ports[index] == port)
        return true;
    if (set->count == POLICY_PORTS_MAX)
        return error_set(error, "the list is past the limit of %d ports", POLICY_PORTS_MAX);
    memmove(&set->ports[index + 1], &set->ports[index], (set->count++ - index) * sizeof port);
    set->ports[index] = port;
    return true;
}
