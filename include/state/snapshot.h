/* A set of a project's files with their contents, and the stored one that is its approval. For src/state alone. */
#pragma once

#include "state/project.h"
#include "state/record.h"

#define SNAPSHOT_FILES_MAX 1024
#define SNAPSHOT_BYTES_MAX (128 * MIB)

struct snapshot_file {
    char *path; /* from the root */
    /* FILE_MISSING is a fact like any other: the file was looked for, and was not there. */
    enum file_status status;
    struct reader content; /* in `storage`, or borrowed */
    struct buffer storage;
    struct error *error; /* why a look at the disk did not give FILE_OK */
};

/* An edit that was begun. It counts if the file on disk is `written`. Empty contents mean no file. */
struct snapshot_edit {
    struct reader path, approved, written;
};

/* A zeroed one is empty. */
struct snapshot {
    struct snapshot_file *files;
    size_t count;
    size_t bytes_read;
    bool stored; /* it came from disk */
    struct record record;
    struct snapshot_edit edit;
};

/* The result of each of these three is valid until the snapshot next grows. */
const struct snapshot_file *snapshot_find(const struct snapshot *snapshot, const char *path);
/* Borrows the content; NULL says that there is no such file. */
const struct snapshot_file *snapshot_set(struct snapshot *snapshot, const char *path, const struct reader *content);
/* Reads the file from disk, the first time only, so that what is checked, shown and approved is the same bytes. */
const struct snapshot_file *snapshot_look(struct snapshot *snapshot, const char *root, const char *path);
/* NULL unless the file is there. */
const struct reader *snapshot_content(const struct snapshot_file *file);
/* NULL is a missing file. One that could not be read is the same as nothing. */
bool snapshot_same(const struct snapshot_file *a, const struct snapshot_file *b);
/* Whether each of its files is the same below `root`. They are read into `disk`. */
bool snapshot_is_on_disk(const struct snapshot *snapshot, const char *root, struct snapshot *disk);
void snapshot_free(struct snapshot *snapshot);

/* The project's approval, which is empty if it has none. An edit that a crash cut short is settled, in memory. */
MUST_USE bool snapshot_open(struct snapshot *approval, const struct project *project, struct error *error);
/* Records the project, takes the lock that writers hold, and opens the approval. Returns the lock, or -1. */
MUST_USE int snapshot_open_locked(struct snapshot *approval, const struct project *project, struct error *error);
/* `edit` may be NULL. */
MUST_USE bool snapshot_save(const struct snapshot *approval, const struct project *project,
                            const struct snapshot_edit *edit, struct error *error);

/* For a git worktree with no approval. If another worktree of its repository approved exactly the files that are here,
 * gives that approval and returns true. Otherwise gives the first one's that it finds, to compare with, or none. */
bool snapshot_from_worktrees(struct snapshot *approval, const struct project *project, struct snapshot *disk);
