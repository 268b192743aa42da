#include "state/snapshot.h"

#include "base/memory.h"
#include "policy/load.h"
#include "state/locate.h"
#include "state/lock.h"

#include <stdlib.h>
#include <string.h>

#define RECORD_KIND "approval"

static size_t index_of(const struct snapshot *snapshot, const char *path)
{
    size_t i = 0;

    while (i < snapshot->count && strcmp(snapshot->files[i].path, path) != 0)
        i++;
    return i;
}

const struct snapshot_file *snapshot_find(const struct snapshot *snapshot, const char *path)
{
    size_t i = index_of(snapshot, path);

    return i < snapshot->count ? &snapshot->files[i] : NULL;
}

static struct snapshot_file *append(struct snapshot *snapshot, struct reader path)
{
    snapshot->files = must_grow(snapshot->files, snapshot->count, sizeof *snapshot->files);
    snapshot->files[snapshot->count] = (struct snapshot_file){.path = must_copy(path), .status = FILE_MISSING};
    return &snapshot->files[snapshot->count++];
}

const struct snapshot_file *snapshot_set(struct snapshot *snapshot, const char *path, const struct reader *content)
{
    size_t i = index_of(snapshot, path);
    struct snapshot_file *file = i < snapshot->count ? &snapshot->files[i] : append(snapshot, reader_of_text(path));

    file->status = content ? FILE_OK : FILE_MISSING;
    file->content = content ? *content : reader_of_text("");
    return file;
}

static bool too_much(struct error *error)
{
    error_set(error, "a project may have %d policy files, of %zu MiB in all", SNAPSHOT_FILES_MAX,
              SNAPSHOT_BYTES_MAX / MIB);
    return error_fix(error, "join small lists, or name large ones in your own config.yaml");
}

const struct snapshot_file *snapshot_look(struct snapshot *snapshot, const char *root, const char *path)
{
    const struct snapshot_file *known = snapshot_find(snapshot, path);
    struct error error;

    if (known)
        return known;
    struct snapshot_file *file = append(snapshot, reader_of_text(path));
    if (snapshot->count <= SNAPSHOT_FILES_MAX && snapshot->bytes_read <= SNAPSHOT_BYTES_MAX) {
        file->status = inside_read(root, path, POLICY_FILE_MAX, &file->storage, &error);
    } else {
        file->status = FILE_FAILED;
        too_much(&error);
    }
    snapshot->bytes_read += file->storage.length;
    file->content = buffer_reader(&file->storage);
    if (file->status != FILE_OK) {
        file->error = must_allocate(1, sizeof error);
        *file->error = error;
    }
    return file;
}

const struct reader *snapshot_content(const struct snapshot_file *file)
{
    return file && file->status == FILE_OK ? &file->content : NULL;
}

bool snapshot_same(const struct snapshot_file *a, const struct snapshot_file *b)
{
    const struct reader *first = snapshot_content(a), *second = snapshot_content(b);

    if ((a && a->status == FILE_FAILED) || (b && b->status == FILE_FAILED))
        return false;
    if (!first || !second)
        return first == second;
    return first->length == second->length && memcmp(first->data, second->data, first->length) == 0;
}

bool snapshot_is_on_disk(const struct snapshot *snapshot, const char *root, struct snapshot *disk)
{
    for (size_t i = 0; i < snapshot->count; i++)
        if (!snapshot_same(&snapshot->files[i], snapshot_look(disk, root, snapshot->files[i].path)))
            return false;
    return true;
}

void snapshot_free(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->count; i++) {
        free(snapshot->files[i].path);
        free(snapshot->files[i].error);
        buffer_free(&snapshot->files[i].storage);
    }
    free(snapshot->files);
    record_close(&snapshot->record);
    *snapshot = (struct snapshot){0};
}

static void read_files(struct snapshot *approval)
{
    struct snapshot_file *last = NULL;
    struct record_field field;

    for (struct reader fields = approval->record.fields; record_next(&fields, &field);) {
        if (reader_equals(field.name, "path")) {
            last = append(approval, field.value);
        } else if (reader_equals(field.name, "content") && last) {
            last->status = FILE_OK;
            last->content = field.value;
        }
    }
}

static void settle_edit(struct snapshot *approval, const struct project *project)
{
    const struct snapshot_edit *edit = &approval->edit;
    struct snapshot_file written = {.status = edit->written.length ? FILE_OK : FILE_MISSING, .content = edit->written};
    struct snapshot disk = {0};
    char *path = must_copy(edit->path);

    if (snapshot_same(snapshot_look(&disk, project->root, path), &written))
        snapshot_set(approval, path, edit->approved.length ? &edit->approved : NULL);
    snapshot_free(&disk);
    free(path);
}

bool snapshot_open(struct snapshot *approval, const struct project *project, struct error *error)
{
    *approval = (struct snapshot){0};
    enum file_status status =
        record_open(&approval->record, project_path(project, PROJECT_APPROVAL).text, RECORD_KIND, error);

    if (status != FILE_OK)
        return status == FILE_MISSING;
    approval->stored = true;
    read_files(approval);
    approval->edit = (struct snapshot_edit){
        .path = record_get(&approval->record, "edit-path"),
        .approved = record_get(&approval->record, "edit-approved"),
        .written = record_get(&approval->record, "edit-written"),
    };
    if (approval->edit.path.length)
        settle_edit(approval, project);
    return true;
}

int snapshot_open_locked(struct snapshot *approval, const struct project *project, struct error *error)
{
    int lock = project_prepare(project, error) ? lock_take(project, LOCK_APPROVAL, error) : -1;

    *approval = (struct snapshot){0};
    if (lock >= 0 && !snapshot_open(approval, project, error))
        file_close(&lock);
    return lock;
}

bool snapshot_save(const struct snapshot *approval, const struct project *project, const struct snapshot_edit *edit,
                   struct error *error)
{
    struct buffer out = {0};

    record_begin(&out, RECORD_KIND);
    for (size_t i = 0; i < approval->count; i++) {
        record_add(&out, "path", reader_of_text(approval->files[i].path));
        if (approval->files[i].status == FILE_OK)
            record_add(&out, "content", approval->files[i].content);
    }
    if (edit) {
        record_add(&out, "edit-path", edit->path);
        record_add(&out, "edit-approved", edit->approved);
        record_add(&out, "edit-written", edit->written);
    }
    return record_save(&out, project_path(project, PROJECT_APPROVAL).text, error);
}
