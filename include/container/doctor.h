/* The checks of `snigate doctor` that concern containers. Each adds its findings, good or bad. */
#pragma once

#include "base/error.h"
#include "state/project.h"

#include <jansson.h>

enum severity {
    SEVERITY_OK,
    SEVERITY_NOTE, /* worth knowing, and no fault */
    SEVERITY_FAULT,
};

struct doctor {
    const struct project *project;
    uint16_t gate_port;  /* 0 when the gate is down */
    bool has_containers; /* the project has a dev container */
    json_t *findings;    /* [{"check", "status", "message", "fix"}] */
    size_t faults;
};

void doctor_add(struct doctor *doctor, const char *check, enum severity severity, const struct error *finding);
/* A finding with a fixed fix, or with none. */
PRINTF_LIKE(5)
void doctor_say(struct doctor *doctor, const char *check, enum severity severity, const char *fix, const char *format,
                ...);

/* What `snigate init` left in the project, and the ways to the host that no rule closes. */
void doctor_check_project(struct doctor *doctor);
/* The way from a throwaway container to the gate, and each running container of the project. */
void doctor_check_engine(struct doctor *doctor);
