#include "container/assets.h"

#include "base/process.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FILES_MAX 64
#define MANIFEST "devcontainer-feature.json"

char *asset_find(enum asset asset, struct error *error)
{
    static const char *const places[][2] = {
        [ASSET_HELPER] = {"../lib/snigate/snigate-setup", "snigate-setup"},
        [ASSET_FEATURE] = {"../lib/snigate/feature", "feature/snigate"},
    };
    char program[PATH_MAX];

    if (!process_own_path(program, error))
        return NULL;
    *strrchr(program, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(places[asset]); i++) {
        char *path = must_format("%s/%s", program, places[asset][i]);

        if (access(path, R_OK) == 0)
            return path;
        free(path);
    }
    error_set(error, "snigate is incomplete: %s has neither %s nor %s", program, places[asset][0], places[asset][1]);
    error_fix(error, "install it again; in a checkout, run: make feature");
    return NULL;
}

/* Lists what is not a folder below `top`, from the root. */
static bool list_files(const char *root, const char *top, struct string_list *files, struct error *error)
{
    struct string_list folders = {0};
    size_t seen = 0;

    string_list_add(&folders, top);
    for (size_t next = 0; next < folders.count && seen <= FILES_MAX; next++) {
        struct string_list names = {0};

        tree_list(root, folders.items[next], &names);
        for (size_t i = 0; i < names.count && ++seen <= FILES_MAX; i++) {
            char *path = path_join(folders.items[next], names.items[i]);

            string_list_keep(tree_kind(root, path) == TREE_FOLDER ? &folders : files, path);
        }
        string_list_free(&names);
    }
    string_list_free(&folders);
    return seen <= FILES_MAX || error_set(error, "%s/%s holds more than snigate ever puts there", root, top);
}

static struct change *open_vendored(struct changes *changes, const char *path, struct error *error)
{
    struct change *change = changes_open(changes, path, ASSET_SIZE_MAX, error);

    if (change) {
        change->is_vendored = true;
        change_remove(change);
    }
    return change;
}

/* Whether snigate, of any version, puts a file of this name in a folder of its own. */
static bool is_ours(const char *name)
{
    static const char *const patterns[] = {MANIFEST,  "install.sh",          "start",          "README.md",
                                           "LICENSE", "bin/snigate-setup-*", ".gitattributes", ".gitignore",
                                           "gate",    "snigate-setup"};

    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}

bool assets_remove_folder(struct changes *changes, const char *folder, struct error *error)
{
    struct string_list files = {0};
    bool done = list_files(changes->project->root, folder, &files, error);

    for (size_t i = 0; done && i < files.count; i++)
        if (is_ours(files.items[i] + strlen(folder) + 1))
            done = open_vendored(changes, files.items[i], error) != NULL;
    string_list_free(&files);
    return done;
}

static bool vendor_file(struct changes *changes, const char *feature, const char *file, struct error *error)
{
    char *path = path_join(FEATURE_FOLDER, file);
    struct change *change = open_vendored(changes, path, error);
    mode_t mode;

    free(path);
    if (!change || tree_read(feature, file, ASSET_SIZE_MAX, &change->after, &mode, error) != FILE_OK)
        return false;
    change->exists = true;
    change->mode = mode & 0100 ? 0755 : 0644;
    return true;
}

/* Without the Feature's manifest, what is there is the user's. */
static bool check_folder_is_free(const char *root, struct error *error)
{
    struct string_list files = {0};
    bool is_free = list_files(root, FEATURE_FOLDER, &files, error);
    bool has_feature = tree_kind(root, FEATURE_FOLDER "/" MANIFEST) == TREE_FILE;

    for (size_t i = 0; is_free && !has_feature && i < files.count; i++) {
        const char *name = files.items[i] + strlen(FEATURE_FOLDER "/");

        if (!is_ours(name) && strcmp(name, "devcontainer.json") != 0)
            continue;
        error_set(error, "%s is a file of yours, and the Feature belongs in that folder", files.items[i]);
        is_free = error_fix(error, "rename the folder");
    }
    string_list_free(&files);
    return is_free;
}

bool assets_vendor_feature(struct changes *changes, struct error *error)
{
    char *feature = check_folder_is_free(changes->project->root, error) ? asset_find(ASSET_FEATURE, error) : NULL;
    struct string_list files = {0};
    bool done =
        feature && list_files(feature, "", &files, error) && assets_remove_folder(changes, FEATURE_FOLDER, error);
    for (size_t i = 0; done && i < files.count; i++)
        done = vendor_file(changes, feature, files.items[i], error);
    string_list_free(&files);
    free(feature);

    /* A checkout that turned LF into CRLF would break the scripts, and an ignored bin/ would lose the helper. */
    struct change *attributes = done ? open_vendored(changes, FEATURE_FOLDER "/.gitattributes", error) : NULL;
    struct change *ignore = attributes ? open_vendored(changes, FEATURE_FOLDER "/.gitignore", error) : NULL;
    if (!ignore)
        return false;
    change_write(attributes, reader_of_text("* -text linguist-vendored\n"));
    change_write(ignore, reader_of_text("!*\n"));
    return true;
}
