/* What ships beside the program: the static helper, and the Feature that carries it. */
#pragma once

#include "container/changes.h"

#define FEATURE_FOLDER ".devcontainer/snigate"
#define ASSET_SIZE_MAX (16 * MIB)

enum asset {
    ASSET_HELPER,
    ASSET_FEATURE,
};

/* Looks from the program's own file: in a build tree, and in PREFIX/lib/snigate. The caller frees the path. */
MUST_USE char *asset_find(enum asset asset, struct error *error);
/* Makes FEATURE_FOLDER a copy of the Feature. */
MUST_USE bool assets_vendor_feature(struct changes *changes, struct error *error);
/* Removes the files that snigate puts in one of its folders in the project, and leaves any others. */
MUST_USE bool assets_remove_folder(struct changes *changes, const char *folder, struct error *error);
