/* A :sandbox inside a run. Landlock forbids mounts there, so there are no new namespaces and no second gate: one more
 * Landlock layer narrows the files, and seccomp can close the network. What needs more than that is an error. */
#include "sandbox/linux.h"

#include <string.h>
#include <unistd.h>

bool sandbox_is_inside(void)
{
    struct buffer name = {0};
    struct error ignored;
    bool inside = file_read("/proc/1/comm", KIB, &name, &ignored) == FILE_OK && strcmp(name.data, INIT_NAME "\n") == 0;

    buffer_free(&name);
    return inside;
}

/* Whether the outer sandbox's mounts already take away what this place must lose. */
static bool is_enforced(const struct place *place, unsigned excess)
{
    struct stat status;

    if (lstat(place->path, &status) != 0)
        return place->absence <= ABSENT_SET_ASIDE || place->absence == ABSENT_FORBID || !(excess & CLASH_CHANGE);
    /* A hidden file is a device that cannot be opened, and a socket here is the outer sandbox's own. */
    if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode))
        return true;
    if (excess & CLASH_READ && !file_is_stand_in(&status) && access(place->path, R_OK) == 0)
        return false;
    return !(excess & CLASH_CHANGE) || access(place->path, W_OK) != 0;
}

static bool check_files(const struct access_plan *plan, struct error *error)
{
    for (size_t i = 1; i < plan->count; i++) {
        const struct place *place = &plan->places[i];
        unsigned excess = plan->places[place->parent].access & ~place->access;

        if (excess && !place_is_fresh(place) && !is_enforced(place, excess)) {
            error_set(error,
                      "inside another `snigate run`, a :sandbox cannot protect %s within a folder that it allows",
                      place->path);
            return error_fix(error, "move the deny from the :sandbox to the policy, keep the project out of /tmp,\n"
                                    "or start the agent without `snigate run`");
        }
    }
    return true;
}

bool sandbox_narrow(const struct sandbox *sandbox, bool keeps_network, struct error *error)
{
    /* Landlock can only allow what exists. */
    for (const struct place *place = sandbox->plan.places; place < sandbox->plan.places + sandbox->plan.count; place++)
        if (place->rule && !place->type && place->access & ~sandbox->plan.places[place->parent].access & CLASH_CREATE)
            mkdir(place->path, 0777);
    if (!check_files(&sandbox->plan, error) || !confine_further(&sandbox->plan, keeps_network, error))
        return false;
    command_become(sandbox->command);
}
