#include "state/login.h"

#include <stdio.h>

/* launchd loads every agent in this folder at login. */
struct login_service login_service(const struct project *project)
{
    struct login_service service = {.format = login_format_launchd};
    const char *home = project_user_home();

    if (home)
        snprintf(service.file.text, PATH_MAX, "%s/Library/LaunchAgents/snigate.%s.plist", home, project->id);
    return service;
}
