#include "cli/lifecycle.h"

#include "base/escape.h"
#include "base/terminal.h"
#include "container/doctor.h"
#include "net/interfaces.h"

#include <string.h>
#include <unistd.h>

static void check_policy(struct doctor *doctor)
{
    struct string_list waiting = {0};
    struct launch launch = {0};
    struct error error;

    if (!recall_launch(&launch, doctor->project, &error) || !survey_policy(doctor->project, &launch, &waiting, &error))
        doctor_add(doctor, "policy", SEVERITY_FAULT, &error);
    else if (waiting.count == 0)
        doctor_say(doctor, "policy", SEVERITY_OK, NULL, "the policy loads, and no change waits");
    for (size_t i = 0; i < waiting.count; i++)
        doctor_say(doctor, "waiting", SEVERITY_FAULT, "review it: snigate trust",
                   "a change to %s waits for approval, and is not in force", waiting.items[i]);
    string_list_free(&waiting);
    launch_free(&launch);
}

static void report_gate_down(struct doctor *doctor, const struct error *error)
{
    uint16_t port = doctor->project->port ? doctor->project->port : 19287;
    struct project holder;

    doctor_add(doctor, "gate", SEVERITY_FAULT, error);
    if (project_holding_port(port, &holder) && strcmp(holder.id, doctor->project->id) != 0)
        doctor_say(doctor, "wrong-project", SEVERITY_FAULT,
                   doctor->project->port ? "run `snigate stop` there, and `snigate start` here"
                                         : "give this project a port of its own: snigate init",
                   "port %u, where this project's containers look, is held by the gate of %s", port,
                   project_label(&holder));
}

static void check_gate(struct doctor *doctor)
{
    struct error error;
    json_t *status;

    if (ask_status(doctor->project, false, &status, &error) != CONTROL_OK) {
        report_gate_down(doctor, &error);
        return;
    }
    doctor->gate_port = control_port(status, "listen");
    doctor_say(doctor, "gate", SEVERITY_OK, NULL, "the gate listens on %s", control_text(status, "listen"));
    if (strcmp(control_text(status, "version"), SNIGATE_VERSION) != 0)
        doctor_say(doctor, "gate-version", SEVERITY_FAULT, "run: snigate restart",
                   "the running gate is version %s, and this is " SNIGATE_VERSION, control_text(status, "version"));
    if (json_is_false(json_object_get(status, "enforce")))
        doctor_say(doctor, "enforce", SEVERITY_NOTE, "once `snigate suggest` has drafted a policy, remove that line",
                   "the policy says `enforce: false`, so the gate lets every name through");
    json_decref(status);
}

static void ignore_change(UNUSED struct interfaces *interfaces)
{
}

static void check_bridges(struct doctor *doctor)
{
    struct ev_loop *loop = interfaces_have_bridges ? ev_loop_new(EVFLAG_AUTO) : NULL;
    struct interfaces interfaces = {0};
    bool any = false;

    if (!loop)
        return;
    if (interfaces_start(&interfaces, loop, ignore_change))
        for (size_t i = 0; i < interfaces.count; i++)
            any = any || interfaces.addresses[i].bridge != 0;
    interfaces_stop(&interfaces);
    ev_loop_destroy(loop);
    if (any)
        doctor_say(doctor, "bridge", SEVERITY_OK, NULL, "this host has a container bridge, which the gate serves");
    else
        doctor_say(doctor, "bridge", SEVERITY_NOTE,
                   "with a rootless engine, let the container's gateway lead to this host's loopback:\n"
                   "Podman with pasta:        --network=pasta:--map-gw\n"
                   "Podman with slirp4netns:  --network=slirp4netns:allow_host_loopback=true\n"
                   "Docker Desktop needs nothing: host.docker.internal leads there",
                   "no container bridge is visible on this host, so the gate serves loopback alone");
}

static void add_finding(struct buffer *out, const json_t *finding, const struct palette *palette)
{
    const char *status = control_text(finding, "status");
    const char *colour = strcmp(status, "fault") == 0 ? palette->red : palette->yellow;
    struct reader fix = reader_of_text(control_text(finding, "fix")), line;

    buffer_printf(out, "%s%-5s%s  ", strcmp(status, "ok") == 0 ? palette->green : colour, status, palette->reset);
    escape_display(out, reader_of_text(control_text(finding, "message")));
    for (const char *lead = "fix:"; reader_field(&fix, '\n', &line); lead = "") {
        buffer_printf(out, "\n%7s%-5s", "", lead);
        escape_display(out, reader_trimmed(line));
    }
    buffer_add_text(out, "\n");
}

static void print_text(const struct doctor *doctor)
{
    struct buffer text = {0};

    for (size_t i = 0; i < json_array_size(doctor->findings); i++)
        add_finding(&text, json_array_get(doctor->findings, i), terminal_palette(STDOUT_FILENO));
    must_be_whole(&text);
    printf("%s\n%zu fault%s\n", buffer_text(&text), doctor->faults, plural((long long)doctor->faults));
    buffer_free(&text);
}

static void print_json(const struct doctor *doctor)
{
    json_t *report =
        json_pack("{sbsssO}", "ok", doctor->faults == 0, "project", doctor->project->id, "findings", doctor->findings);

    json_dumpf(report, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
    putchar('\n');
    json_decref(report);
}

static int run(int argc, char **argv)
{
    bool as_json = false;
    const struct cli_option options[] = {{"json", .flag = &as_json}, {0}};
    struct project project;
    struct error error;

    cli_parse(&command_doctor, argc, argv, options, 0, 0);
    if (!project_find(&project, NULL, &error))
        return cli_fail(EXIT_USAGE, &error);

    struct doctor doctor = {.project = &project, .findings = json_array()};
    check_policy(&doctor);
    check_gate(&doctor);
    check_bridges(&doctor);
    doctor_check_project(&doctor);
    doctor_check_engine(&doctor);
    (as_json ? print_json : print_text)(&doctor);
    json_decref(doctor.findings);
    return doctor.faults == 0 ? EXIT_OK : EXIT_REFUSED;
}

const struct command command_doctor = {
    .name = "doctor",
    .usage = "[--json]",
    .summary = "find what is wrong between this project's containers and its gate",
    .options = "  --json               one object, with every finding's check, status, message and fix\n",
    .examples = "  snigate doctor\n"
                "  snigate doctor --json | jq '.findings[] | select(.status == \"fault\")'\n",
    .run = run,
};
