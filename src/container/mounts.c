/* A container's bind mounts, in each of the forms that engines take. */
#include "container/workload.h"

#include "base/path.h"
#include "base/tree.h"
#include "policy/load.h"
#include "state/project.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static const char *keep(struct workload *workload, struct reader text)
{
    return string_list_keep(&workload->strings, must_copy(text));
}

void mounts_add(struct mounts *mounts, struct mount mount)
{
    mounts->items = must_grow(mounts->items, mounts->count, sizeof mount);
    mounts->items[mounts->count++] = mount;
}

static bool accept_home(struct reader *source)
{
    struct reader rest = *source;

    /* Files that also serve Windows name both, since only one is ever set. */
    reader_accept(&rest, "${localEnv:USERPROFILE}");
    bool accepted = reader_accept(&rest, "~") || reader_accept(&rest, "$HOME") || reader_accept(&rest, "${HOME}") ||
                    reader_accept(&rest, "${localEnv:HOME}") || reader_accept(&rest, "${env:HOME}");
    reader_accept(&rest, "${localEnv:USERPROFILE}");
    if (!accepted || !(reader_done(&rest) || reader_peek(&rest) == '/'))
        return false;
    *source = rest;
    return true;
}

/* The root is a real path, so a source must be one too. Links in the repository are the workload's, and stay. */
static char *without_links(struct workload *workload, const char *source)
{
    char *repository = must_format("/%s", workload_repository(workload));
    char *real = path_resolve("/", source, repository), *resolved = must_format("%s", real ? real + 1 : source);

    free(real);
    free(repository);
    return resolved;
}

static char *resolve_source(struct workload *workload, const char *folder, const char *source)
{
    struct reader rest = reader_of_text(source);
    const char *home = getenv("HOME"), *root = workload->root;
    char *whole = NULL;

    if (reader_accept(&rest, "${localWorkspaceFolder}"))
        whole = must_format(".%s%s", root, (const char *)rest.data);
    else if (accept_home(&rest))
        whole = must_format("./%s%s", home ? home : "", (const char *)rest.data);
    else if (source[0] == '.')
        whole = must_format(".%s/%s/%s", root, folder, source);
    else if (source[0] == '/')
        whole = must_format(".%s", source);

    char *plain = whole ? path_join("", whole) : NULL, *resolved = plain ? without_links(workload, plain) : NULL;
    free(plain);
    free(whole);
    return resolved;
}

static bool is_home(const char *source)
{
    struct reader rest = reader_of_text(source);

    return accept_home(&rest) && (reader_done(&rest) || reader_equals(rest, "/"));
}

/* Whether a source starts with a variable that might stand for the project's folder. */
static bool is_unknown(const char *source)
{
    static const char *const harmless[] = {"SSH_AUTH_SOCK", "XDG_RUNTIME_DIR", "${devcontainerId}",
                                           "${localWorkspaceFolderBasename}"};

    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        if (strstr(source, harmless[i]))
            return false;
    return source[0] == '$';
}

void workload_note_mount(struct workload *workload, const char *folder, const char *source, const char *target,
                         bool read_only)
{
    const char *resolved = string_list_keep(&workload->strings, resolve_source(workload, folder, source));
    struct reader place = reader_of_text(target);

    reader_accept_suffix(&place, "/");
    if (strstr(source, "docker.sock") || strstr(source, "podman.sock") || strstr(source, "containerd.sock"))
        workload_note_hazard(workload, "mounts the engine's socket ", source);
    if (!read_only && is_home(source))
        workload_note_hazard(workload, "can write your whole home folder, at ", target);
    if (resolved) {
        mounts_add(&workload->binds, (struct mount){resolved, keep(workload, place), read_only});
    } else if (!read_only && is_unknown(source)) {
        workload->unknown_source = keep(workload, reader_of_text(source));
        workload->unknown_target = keep(workload, place);
    }
}

/* The option is a line of CSV, in which quotes keep a comma within a field. */
static bool mount_field(struct reader *rest, struct reader *field)
{
    if (!reader_accept(rest, "\""))
        return reader_field(rest, ',', field);
    bool read = reader_field(rest, '"', field);
    reader_accept(rest, ",");
    return read;
}

static bool is_one_of(struct reader word, const char *choices)
{
    struct reader rest = reader_of_text(choices), choice;

    while (reader_field(&rest, ' ', &choice))
        if (choice.length == word.length &&
            strncasecmp((const char *)choice.data, (const char *)word.data, word.length) == 0)
            return true;
    return false;
}

void workload_read_mount(struct workload *workload, const char *text)
{
    struct reader rest = reader_of_text(text), field, key;
    const char *source = "", *target = "";
    bool read_only = false;

    while (mount_field(&rest, &field) && reader_field(&field, '=', &key)) {
        key = reader_trimmed(key);
        if (is_one_of(key, "source src"))
            source = keep(workload, field);
        else if (is_one_of(key, "target dst destination"))
            target = keep(workload, field);
        else if (is_one_of(key, "readonly ro"))
            read_only = reader_done(&field) || is_one_of(field, "true t 1");
    }
    workload_note_mount(workload, workload->folder, source, target, read_only);
}

/* The text up to the next colon that is not within a variable's braces. */
static struct reader volume_field(struct reader *rest)
{
    struct reader start = *rest;
    bool in_braces = false;

    for (uint8_t byte; reader_u8(rest, &byte) && (byte != ':' || in_braces);)
        in_braces = byte == '{' || (in_braces && byte != '}');
    struct reader field = reader_consumed(start, *rest);
    reader_accept_suffix(&field, ":");
    return field;
}

void workload_read_volume(struct workload *workload, const char *folder, const char *text)
{
    struct reader rest = reader_of_text(text), option;
    const char *source = keep(workload, volume_field(&rest));
    const char *target = keep(workload, volume_field(&rest));
    bool read_only = false;

    while (reader_field(&rest, ',', &option))
        read_only = read_only || reader_equals(option, "ro");
    if (*target)
        workload_note_mount(workload, folder, source, target, read_only);
}

static bool overlaps(const struct mount *bind, const char *path)
{
    char *real = path_resolve("/", path, NULL);
    bool holds = real && (!bind->source[0] || path_is_within(real + 1, bind->source));
    bool writes_part = real && !bind->read_only && path_is_within(bind->source, real + 1);

    free(real);
    return holds || writes_part;
}

void workload_note_own_files(struct workload *workload)
{
    const char *user_file = string_list_keep(&workload->strings, policy_user_file());
    struct project_path state;
    struct error ignored;
    bool has_state = project_state_home(&state, &ignored);

    for (size_t i = 0; i < workload->binds.count; i++) {
        const struct mount *bind = &workload->binds.items[i];

        if (!bind->read_only && (overlaps(bind, POLICY_SYSTEM_FILE) || (user_file && overlaps(bind, user_file))))
            workload_note_hazard(workload, "can write snigate's own configuration, through ", bind->target);
        /* A socket can be used through a read-only mount. */
        if (has_state && overlaps(bind, state.text))
            workload_note_hazard(workload, "can reach snigate's approvals and control sockets, through ", bind->target);
    }
}
