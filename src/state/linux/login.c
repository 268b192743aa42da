#include "state/login.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* The link is all that `systemctl --user enable` makes, and making it needs no session bus. */
struct login_service login_service(const struct project *project)
{
    const char *config = getenv("XDG_CONFIG_HOME");
    bool is_set = config && config[0] == '/';
    const char *base = is_set ? config : project_user_home(), *rest = is_set ? "" : "/.config";
    struct login_service service = {
        .format = login_format_systemd,
        .missing_manager = access("/run/systemd/system", F_OK) == 0 ? NULL : "systemd", /* as sd_booted(3) tests */
    };

    if (base) {
        snprintf(service.file.text, PATH_MAX, "%s%s/systemd/user/snigate-%s.service", base, rest, project->id);
        snprintf(service.link.text, PATH_MAX, "%s%s/systemd/user/default.target.wants/snigate-%s.service", base, rest,
                 project->id);
    }
    return service;
}
