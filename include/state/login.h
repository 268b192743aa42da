/* Starting a project's gate at login, so that a reboot strands no container. The service runs
 * `snigate start --resume ID`, and so holds no flags of its own. */
#pragma once

#include "base/buffer.h"
#include "state/project.h"

MUST_USE bool login_install(const struct project *project, struct error *error);
MUST_USE bool login_remove(const struct project *project, struct error *error);
bool login_is_installed(const struct project *project);

struct login_job {
    const char *program, *project_id, *state_base, *errors;
};

/* Both are built everywhere, so that either system's tests cover the two. */
void login_format_systemd(struct buffer *out, const struct login_job *job);
void login_format_launchd(struct buffer *out, const struct login_job *job);

/* The platform's part. */
struct login_service {
    struct project_path file;
    struct project_path link; /* which enables it; or empty */
    void (*format)(struct buffer *out, const struct login_job *job);
    const char *missing_manager; /* the name of the service manager, if this machine was not booted with it */
};

struct login_service login_service(const struct project *project);
