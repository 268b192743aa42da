#include "container/sidecar.h"

#include "base/hash.h"
#include "container/assets.h"
#include "container/engine.h"
#include "container/handoff.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LABEL_HELPER "dev.snigate.helper"
#define TAR_BLOCK ((size_t)512)

const char *const sidecar_capabilities[] = {"NET_ADMIN", "SETUID", "SETGID", "KILL", NULL};

struct digest {
    char text[17];
};

/* It tells one build or command line of ours from another, and defends against nobody. */
static struct digest digest_of(struct reader bytes)
{
    struct digest digest;

    snprintf(digest.text, sizeof digest.text, "%016" PRIx64, hash_bytes(bytes));
    return digest;
}

/* An archive of the helper alone, in the ustar format of POSIX's pax. */
static void add_archive(struct buffer *out, struct reader helper)
{
    static const char padding[3 * TAR_BLOCK];
    struct {
        char name[100], mode[8], uid[8], gid[8], size[12], mtime[12], checksum[8], type, link[100], magic[6];
        char version[2], rest[247];
    } header = {"snigate-setup",        "0000555",   "0000000",        "0000000",
                .mtime = "00000000000", .type = '0', .magic = "ustar", .version = {'0', '0'}};
    struct reader bytes = reader_of(&header, sizeof header);
    unsigned sum = 0;

    snprintf(header.size, sizeof header.size, "%011o", (unsigned)helper.length);
    memset(header.checksum, ' ', sizeof header.checksum);
    for (uint8_t byte; reader_u8(&bytes, &byte);)
        sum += byte;
    snprintf(header.checksum, sizeof header.checksum, "%06o", sum & 0777777);
    buffer_add(out, &header, sizeof header);
    buffer_add_reader(out, helper);
    buffer_add(out, padding, -helper.length % TAR_BLOCK + 2 * TAR_BLOCK);
    must_be_whole(out);
}

/* A new image would make compose replace every sidecar, so one is made only for a new helper. */
static bool import_image(struct reader helper, struct error *error)
{
    struct digest digest = digest_of(helper);
    json_t *image = engine_inspect("image", SIDECAR_IMAGE);
    bool is_current = strcmp(engine_label(image, LABEL_HELPER), digest.text) == 0;

    json_decref(image);
    if (is_current)
        return true;

    char *label = must_format("LABEL " LABEL_HELPER "=%s", digest.text);
    struct string_list words = {0};
    struct buffer archive = {0};
    add_archive(&archive, helper);
    engine_command(&words, "import", "-c", "ENTRYPOINT [\"" SIDECAR_HELPER "\"]", "-c", label, "-", SIDECAR_IMAGE,
                   NULL);
    bool imported = engine_run(&words, &archive, NULL, error);
    buffer_free(&archive);
    free(label);
    return imported;
}

bool sidecar_make_image(const struct project *project, struct error *error)
{
    char *path = asset_find(ASSET_HELPER, error);
    struct buffer helper = {0};
    bool made = path && file_read(path, ASSET_SIZE_MAX, &helper, error) == FILE_OK &&
                import_image(buffer_reader(&helper), error) && project_prepare(project, error) &&
                tree_write(project_path(project, PROJECT_CONTAINER_FOLDER).text, "snigate-setup",
                           buffer_reader(&helper), 0755, error) &&
                (!handoff_is_wanted(project) ||
                 tree_write(project->root, HANDOFF_FOLDER SIDECAR_HELPER, buffer_reader(&helper), 0755, error));

    buffer_free(&helper);
    free(path);
    return made;
}

void sidecar_add_command(struct string_list *words, const struct sidecar_options *options)
{
    string_list_add(words, "hold");
    if (options->gate)
        string_list_add(words, options->gate);
    if (options->direct && *options->direct)
        string_list_keep(words, must_format("--direct=%s", options->direct));
}

char *sidecar_mount_flag(struct mount mount)
{
    /* A source that is only held in place may be one that the engine makes, which it does for --volume alone. */
    if (!mount.read_only && !strchr(mount.source, ':') && !strchr(mount.target, ':'))
        return must_format("--volume=/%s:%s", mount.source, mount.target);
    /* The option is a line of CSV, in which quotes keep a comma within a path. */
    return must_format("--mount=type=bind,\"source=/%s\",\"target=%s\"%s", mount.source, mount.target,
                       mount.read_only ? ",readonly" : "");
}

char *sidecar_handoff_flag(const struct project *project)
{
    struct project_path folder = project_path(project, PROJECT_CONTAINER_FOLDER);

    return sidecar_mount_flag((struct mount){folder.text + 1, HANDOFF_MOUNT, true});
}

void sidecar_add_flags(struct string_list *words, const struct project *project, bool with_own_gate)
{
    string_list_add(words, "--pull=never");
    string_list_add(words, "--cap-drop=ALL");
    for (const char *const *capability = sidecar_capabilities; *capability; capability++)
        string_list_keep(words, must_format("--cap-add=%s", *capability));
    if (with_own_gate)
        string_list_keep(words, sidecar_handoff_flag(project));
}

static bool is_own_sidecar(const struct project *project, const json_t *found, const char *name, struct error *error)
{
    if (*engine_label(found, LABEL_SIDECAR) && strcmp(engine_label(found, LABEL_PROJECT), project->id) == 0)
        return true;
    error_set(error, "the container \"%s\" is not a sidecar of this project", name);
    return error_fix(error, "use another name, or run this in the project that made it");
}

static bool remove_container(const char *name, struct error *error)
{
    struct string_list words = {0};

    engine_command(&words, "rm", "--force", "--", name, NULL);
    return engine_run(&words, NULL, NULL, error);
}

bool sidecar_down(const struct project *project, const char *name, struct error *error)
{
    json_t *found = engine_inspect("container", name);
    bool removed = found ? is_own_sidecar(project, found, name, error) && remove_container(name, error)
                         : error_set(error, "there is no container \"%s\"", name);

    json_decref(found);
    return removed;
}

/* Gives the command that creates the sidecar, and the digest that it is labelled with. */
static struct digest add_creation(struct string_list *words, const struct project *project, const char *name,
                                  const struct sidecar_options *options, const struct run_flags *flags)
{
    struct string_list command = {0};
    struct buffer all = {0};

    engine_command(words, "run", "--detach", "--name", name, NULL);
    string_list_keep(words, must_format("--label=" LABEL_PROJECT "=%s", project->id));
    string_list_keep(words, must_format("--label=dev.snigate.root=%s", project->root));
    sidecar_add_flags(words, project, !options->gate);
    for (size_t i = 0; i < flags->count; i++)
        if (run_flag_is_for_sidecar(&flags->items[i]))
            run_flag_add_to(words, &flags->items[i]);
    string_list_add(&command, SIDECAR_IMAGE);
    sidecar_add_command(&command, options);

    for (size_t i = 0; i < words->count + command.count; i++)
        buffer_printf(&all, "%s\n", i < words->count ? words->items[i] : command.items[i - words->count]);
    struct digest digest = digest_of(buffer_reader(&all));
    string_list_keep(words, must_format("--label=" LABEL_SIDECAR "=%s", digest.text));
    for (size_t i = 0; i < command.count; i++)
        string_list_add(words, command.items[i]);
    string_list_free(&command);
    buffer_free(&all);
    return digest;
}

static bool await_rules(const char *name, struct error *error)
{
    struct string_list words = {0};
    struct buffer log = {0};

    engine_command(&words, "exec", name, SIDECAR_HELPER, "health", "--wait", NULL);
    if (engine_run(&words, NULL, NULL, error))
        return true;
    engine_command(&words, "logs", "--tail=8", name, NULL);
    UNUSED int status = process_run(&words, (struct process_streams){.errors = &log}, error);
    error_set(error, "the sidecar %s could not apply its rules", name);
    error_fix(error, "%.*s", READER_PRINTF(reader_trimmed(buffer_reader(&log))));
    string_list_free(&words);
    buffer_free(&log);
    return false;
}

/* A workload is tied to the sidecar that it was created with, so that one is kept unless its options have changed. */
bool sidecar_up(const struct project *project, const char *name, const struct sidecar_options *options,
                const struct run_flags *flags, struct error *error)
{
    struct string_list words = {0};
    struct digest digest = add_creation(&words, project, name, options, flags);
    json_t *found = engine_inspect("container", name);
    bool ready = !found || is_own_sidecar(project, found, name, error);

    if (found && strcmp(engine_label(found, LABEL_SIDECAR), digest.text) == 0) {
        string_list_free(&words);
        engine_command(&words, "start", name, NULL);
    } else if (found && ready) {
        fputs("snigate: the sidecar's options have changed, so it is replaced; rebuild its workload\n", stderr);
        ready = remove_container(name, error);
    }
    ready = ready && engine_run(&words, NULL, NULL, error) && await_rules(name, error);
    string_list_free(&words);
    json_decref(found);
    return ready;
}
