/* Files below a root that a workload can write. No function here follows a link below the root, or a "..". */
#pragma once

#include "base/file.h"
#include "base/memory.h"

enum tree_kind {
    TREE_MISSING,
    TREE_FILE,
    TREE_FOLDER,
    TREE_OTHER, /* a link, something behind one, a device, or unreadable */
};

enum tree_kind tree_kind(const char *root, const char *path);
/* Like file_read, and gives the file's permissions too. */
MUST_USE enum file_status tree_read(const char *root, const char *path, size_t limit, struct buffer *out, mode_t *mode,
                                    struct error *error);
/* Like file_replace, and makes the folders on the way. */
MUST_USE bool tree_write(const char *root, const char *path, struct reader bytes, mode_t mode, struct error *error);
/* Removes a file, and each folder that this leaves empty. */
MUST_USE bool tree_remove(const char *root, const char *path, struct error *error);
/* Adds the names in a folder, sorted. A folder that cannot be read has none. */
void tree_list(const char *root, const char *folder, struct string_list *names);

/* `path` as seen from `folder`, both below one root ("" is the root), without "." and "..".
 * NULL if it is absolute or leads out of the root. The caller frees these. */
MUST_USE char *path_join(const char *folder, const char *path);
MUST_USE char *path_folder(const char *path);
/* The way from `folder` to `path`, which starts with "./" or "../", or is "." or "..". */
MUST_USE char *path_from(const char *folder, const char *path);
