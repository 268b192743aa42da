/* Which project a folder belongs to. Marks on disk decide only until a project is recorded: a workload can move them.
 */
#include "state/project.h"

#include "policy/clash.h"
#include "policy/load.h"
#include "state/locate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static bool holds(const char *folder, const char *name)
{
    char path[PATH_MAX];
    struct stat status;

    return snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path && lstat(path, &status) == 0 &&
           !file_is_stand_in(&status);
}

bool project_is_user_home(const char *folder)
{
    const char *home = project_user_home();
    char real[PATH_MAX];

    return home && realpath(home, real) && strcmp(real, folder) == 0;
}

bool project_has_policy_file(const char *folder)
{
    for (const char *const *name = policy_project_files; *name; name++)
        /* In the home folder, Clash's file is the user's layer. */
        if (holds(folder, *name) && !(clash_is_file_name(*name) && project_is_user_home(folder)))
            return true;
    return false;
}

/* A repository of dotfiles does not make the whole home, with the user's policy and approvals, a workload's folder. */
static bool is_marked(const char *folder)
{
    return ((holds(folder, ".git") || holds(folder, ".devcontainer")) && !project_is_user_home(folder)) ||
           project_has_policy_file(folder);
}

static bool go_up(char *folder)
{
    char *slash = strrchr(folder, '/');

    if (!slash || !slash[1])
        return false;
    slash[slash == folder ? 1 : 0] = '\0';
    return true;
}

static bool real_folder(char real[PATH_MAX], const char *folder, struct error *error)
{
    return realpath(folder ? folder : ".", real) ||
           error_set_errno(error, "cannot find %s", folder ? folder : "the working folder");
}

/* A workload can put a link in a subfolder's place, so that the user's `cd` lands where its project's rules do not
 * apply. The shell's PWD still tells the way that was taken. */
static bool came_straight(const char *real, struct error *error)
{
    const char *taken = getenv("PWD");
    char way[PATH_MAX], step[PATH_MAX];
    struct project passed;

    if (!taken || taken[0] != '/' || strcmp(taken, real) == 0 || !realpath(taken, step) || strcmp(step, real) != 0)
        return true;
    snprintf(way, sizeof way, "%s", taken);
    while (go_up(way)) {
        if (!realpath(way, step) || path_is_within(real, step) || project_look_up(&passed, step, error) != FILE_OK)
            continue;
        error_set(error, "%s leads out of the project %s, to %s", taken, step, real);
        return error_fix(error, "if you mean to work there, outside that project's policy: cd -P .");
    }
    return true;
}

bool project_find(struct project *project, const char *folder, struct error *error)
{
    char here[PATH_MAX], marked[PATH_MAX] = "";

    if (!real_folder(here, folder, error) || (!folder && !came_straight(here, error)))
        return false;
    do {
        enum file_status status = project_look_up(project, here, error);

        /* A policy file in the home folder must not swallow every project below it. */
        if (status != FILE_MISSING && !(marked[0] && project_is_user_home(here))) {
            memcpy(project->nested, marked, sizeof marked);
            return status == FILE_OK;
        }
        if (!marked[0] && is_marked(here))
            memcpy(marked, here, sizeof here);
    } while (go_up(here));
    return project_look_up(project, marked, error) != FILE_FAILED;
}

bool project_check_state(const struct project *project, struct error *error)
{
    struct location state;

    if (!project->root[0] || project_is_gone(project) || project_is_user_home(project->root))
        return true;
    if (!locate(&state, project->root, project->folder, error))
        return false;
    if (state.place == LOCATION_OUTSIDE)
        return true;

    const char *root = state.place == LOCATION_INSIDE ? project->root : state.other.root;
    error_set(error, "snigate's state is inside the project %s, where a workload could rewrite its approvals", root);
    return error_fix(error, "set XDG_STATE_HOME to a folder outside it\n"
                            "or make a subfolder the project: snigate trust --here");
}

bool project_at(struct project *project, const char *folder, struct error *error)
{
    char root[PATH_MAX];

    return real_folder(root, folder, error) && project_look_up(project, root, error) != FILE_FAILED;
}
