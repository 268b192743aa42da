#include "base/landlock.h"

#include <sys/syscall.h>
#include <unistd.h>

long landlock_version(void)
{
    return syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

int landlock_open(uint64_t handled, uint64_t scoped)
{
    /* Newer than the headers that we build with. An older kernel accepts the fields that it lacks if they are zero. */
    const struct {
        uint64_t handled, handled_net, scoped;
    } attributes = {handled, 0, scoped};

    return (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0);
}

bool landlock_allow(int ruleset, int fd, uint64_t rights)
{
    struct landlock_path_beneath_attr rule = {.allowed_access = rights, .parent_fd = fd};

    return !rights || syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
}

bool landlock_enforce(int ruleset)
{
    return syscall(SYS_landlock_restrict_self, ruleset, 0) == 0;
}
