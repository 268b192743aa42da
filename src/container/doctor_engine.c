#include "container/doctor.h"

#include "container/engine.h"
#include "container/handoff.h"
#include "container/sidecar.h"

#include <stdlib.h>
#include <string.h>

#define CONTAINERS_MAX 32

static void report_firewall(struct doctor *doctor)
{
    struct error finding;
    unsigned port = doctor->gate_port;

    error_set(&finding,
              "the gate listens, but containers cannot reach it: a firewall on this host is the likely cause");
    error_fix(&finding,
              "let your engine's networks in, on TCP and UDP port %u; for Docker's usual range, with\n"
              "ufw:       sudo ufw allow from 172.16.0.0/12 to any port %u\n"
              "firewalld: sudo firewall-cmd --zone=docker --add-port=%u/tcp --add-port=%u/udp\n"
              "nftables:  ip saddr 172.16.0.0/12 meta l4proto { tcp, udp } th dport %u accept\n"
              "if `listen` is set, it must cover the engine's bridge",
              port, port, port, port, port);
    doctor_add(doctor, "firewall", SEVERITY_FAULT, &finding);
}

/* The helper's own words carry the fix, and tell the causes apart. */
static void report_failed_probe(struct doctor *doctor, const char *said)
{
    static const char *const causes[][2] = {
        {"NET_ADMIN", "net-admin"}, {"nftables", "nftables"}, {"another project's", "wrong-project"}};
    struct reader rest = reader_trimmed(reader_of_text(said)), first = {0};
    const char *check = NULL;
    struct error finding;

    for (size_t i = 0; i < COUNT_OF(causes) && !check; i++)
        check = strstr(said, causes[i][0]) ? causes[i][1] : NULL;
    if (!check && strstr(said, "no gate answers")) {
        report_firewall(doctor);
        return;
    }
    if (reader_field(&rest, '\n', &first))
        reader_accept(&first, "snigate-setup: ");
    error_set(&finding, "in a trial container: %.*s", READER_PRINTF(first));
    error_fix(&finding, "%.*s", READER_PRINTF(reader_trimmed(rest)));
    doctor_add(doctor, check ? check : "trial", SEVERITY_FAULT, &finding);
}

/* Only a container can show that this kernel takes the rules, and that nothing stands between it and the gate. */
static void probe(struct doctor *doctor)
{
    struct buffer nothing = {0}, said = {0};
    struct string_list words = {0};
    struct error error;
    int status = -1;

    engine_command(&words, "run", "--rm", NULL);
    sidecar_add_flags(&words, doctor->project, true);
    string_list_add(&words, SIDECAR_IMAGE);
    if (sidecar_make_image(doctor->project, &error))
        status = process_run(&words, (struct process_streams){&nothing, &said, &said}, &error);
    if (status < 0)
        doctor_add(doctor, "trial", SEVERITY_FAULT, &error);
    else if (status == 0)
        doctor_say(doctor, "trial", SEVERITY_OK, NULL, "a trial container took the rules and reached the gate");
    else
        report_failed_probe(doctor, buffer_text(&said));
    string_list_free(&words);
    buffer_free(&said);
}

struct subject {
    const json_t *inspected;
    const char *id, *name;
    const char *sidecar; /* the container whose network it shares, or NULL */
};

static const char *start_time(const json_t *inspected)
{
    return compose_text(json_object_get(inspected, "State"), "StartedAt");
}

/* RFC 3339 times in one zone, whose fractions may have lost their trailing zeros. */
static bool is_later(const char *a, const char *b)
{
    size_t whole = strlen("2000-01-01T00:00:00");
    int order = strncmp(a, b, whole);

    return order != 0 || strlen(a) < whole ? order > 0 : strtod(a + whole, NULL) > strtod(b + whole, NULL);
}

/* A sidecar that starts again gets a new network, and its workload is left in the old one. */
static bool check_stranding(struct doctor *doctor, const struct subject *subject)
{
    json_t *sidecar = engine_inspect("container", subject->sidecar);
    const char *fate = NULL, *fix = "restart it, or bring it up again with the tool that made it";

    if (!sidecar) {
        fate = "is gone";
        fix = "create the workload again; a dev container needs a rebuild";
    } else if (!engine_is_running(sidecar)) {
        fate = "has stopped";
        fix = "start the sidecar, and then restart the workload";
    } else if (is_later(start_time(sidecar), start_time(subject->inspected))) {
        fate = "was restarted after it";
    }
    if (fate)
        doctor_say(doctor, "stranded", SEVERITY_FAULT, fix, "%s has no network, because its sidecar %s", subject->name,
                   fate);
    json_decref(sidecar);
    return !fate;
}

/* The label keeps ${localEnv:NAME} as it was written. The caller frees the option. */
static char *user_option(const char *user)
{
    struct reader rest = reader_of_text(user), name;

    if (!reader_accept(&rest, "${localEnv:") || !reader_accept_suffix(&rest, "}") || !reader_field(&rest, ':', &name))
        return must_format("--user=%s", user);
    char *variable = must_copy(name);
    const char *value = getenv(variable);
    free(variable);
    return must_format("--user=%.*s", READER_PRINTF(value ? reader_of_text(value) : rest));
}

/* The dev container tools keep their merged settings in a label, where the last entry wins. */
static void add_remote_user(struct string_list *words, const json_t *inspected)
{
    json_t *metadata = json_loads(engine_label(inspected, "devcontainer.metadata"), 0, NULL);

    for (size_t i = json_array_size(metadata); i-- > 0;) {
        const char *user = compose_text(json_array_get(metadata, i), "remoteUser");

        if (*user) {
            string_list_keep(words, user_option(user));
            break;
        }
    }
    json_decref(metadata);
}

static json_t *run_verify(const struct subject *subject, const char *helper)
{
    struct buffer nothing = {0}, output = {0}, errors = {0};
    struct string_list words = {0};
    struct error ignored;

    engine_command(&words, "exec", NULL);
    add_remote_user(&words, subject->inspected);
    for (const char *const *word = (const char *[]){subject->id, helper, "verify", "--json", NULL}; *word; word++)
        string_list_add(&words, *word);
    int status = process_run(&words, (struct process_streams){&nothing, &output, &errors}, &ignored);
    json_t *report = status < 0 || output.length > MIB ? NULL : json_loads(buffer_text(&output), 0, NULL);
    string_list_free(&words);
    buffer_free(&output);
    buffer_free(&errors);
    return report;
}

static void check_version(struct doctor *doctor, const struct subject *subject, struct reader version)
{
    if (!reader_equals(version, SNIGATE_VERSION))
        doctor_say(doctor, "helper-version", SEVERITY_FAULT,
                   subject->sidecar ? "remove the workload and its sidecar, and create them again"
                                    : "run `snigate init`, and rebuild the container",
                   "%s is filtered by version %.*s of the helper, and this is snigate " SNIGATE_VERSION, subject->name,
                   READER_PRINTF(version));
}

static void relay_probes(struct doctor *doctor, const struct subject *subject, const json_t *report)
{
    const json_t *probes = json_object_get(report, "probes");

    for (size_t i = 0; i < json_array_size(probes); i++) {
        const json_t *one = json_array_get(probes, i);
        const char *status = compose_text(one, "status"), *id = compose_text(one, "id");

        if (strcmp(status, "ok") != 0 && strcmp(id, "git-hooks") != 0 && strcmp(id, "version") != 0)
            doctor_say(doctor, id, strcmp(status, "warn") == 0 ? SEVERITY_NOTE : SEVERITY_FAULT,
                       compose_text(one, "fix"), "%s: %s", subject->name, compose_text(one, "message"));
    }
    if (json_is_true(json_object_get(report, "ok")))
        doctor_say(doctor, "container", SEVERITY_OK, NULL, "%s passes verify", subject->name);
    check_version(doctor, subject, reader_of_text(compose_text(report, "version")));
}

/* What shares its network need not be a sidecar, and then has no helper to ask. */
static void check_sidecar_version(struct doctor *doctor, const struct subject *subject)
{
    struct string_list words = {0};
    struct buffer output = {0};
    struct error ignored;

    engine_command(&words, "exec", subject->sidecar, SIDECAR_HELPER, "--version", NULL);
    bool answered = engine_run(&words, NULL, &output, &ignored);
    struct reader version = reader_trimmed(buffer_reader(&output));
    if (answered && reader_accept(&version, "snigate-setup "))
        check_version(doctor, subject, version);
    buffer_free(&output);
}

static void check_workload(struct doctor *doctor, const struct subject *subject)
{
    /* A sidecar's workload may be root, and can replace any helper but the one that is mounted. */
    static const char *const helpers[] = {HANDOFF_MOUNT SIDECAR_HELPER, "/usr/bin/snigate-setup"};

    if (subject->sidecar && !check_stranding(doctor, subject))
        return;
    if (subject->sidecar)
        check_sidecar_version(doctor, subject);

    json_t *report = run_verify(subject, helpers[!subject->sidecar]);
    if (!report)
        report = run_verify(subject, helpers[!!subject->sidecar]);
    if (report)
        relay_probes(doctor, subject, report);
    else
        doctor_say(doctor, "container", SEVERITY_FAULT, "run `snigate init`, and rebuild the container",
                   "%s has no helper, so nothing shows that it is filtered", subject->name);
    json_decref(report);
}

static void check_container(struct doctor *doctor, const char *id)
{
    json_t *inspected = engine_inspect("container", id);
    struct reader mode = reader_of_text(compose_text(json_object_get(inspected, "HostConfig"), "NetworkMode"));
    const char *name = compose_text(inspected, "Name");
    struct subject subject = {inspected, id, name + (name[0] == '/'),
                              reader_accept(&mode, "container:") ? (const char *)mode.data : NULL};

    if (inspected && !*engine_label(inspected, LABEL_SIDECAR))
        check_workload(doctor, &subject);
    json_decref(inspected);
}

static bool list_running(const char *label, const char *value, struct string_list *ids, struct error *error)
{
    struct string_list words = {0};
    struct buffer output = {0};

    engine_command(&words, "ps", "--quiet", NULL);
    string_list_keep(&words, must_format("--filter=label=%s=%s", label, value));
    bool listed = engine_run(&words, NULL, &output, error);
    for (struct reader rest = buffer_reader(&output), id; listed && reader_field(&rest, '\n', &id);)
        string_list_keep(ids, must_copy(id));
    buffer_free(&output);
    return listed;
}

void doctor_check_engine(struct doctor *doctor)
{
    struct string_list ids = {0};
    struct error error;

    if (list_running(LABEL_PROJECT, doctor->project->id, &ids, &error) &&
        list_running("devcontainer.local_folder", doctor->project->root, &ids, &error)) {
        if (doctor->gate_port)
            probe(doctor);
        for (size_t i = 0; i < smaller_of(ids.count, CONTAINERS_MAX); i++)
            check_container(doctor, ids.items[i]);
    } else {
        error_prefix(&error, "containers were not checked: ");
        doctor_add(doctor, "engine", doctor->has_containers ? SEVERITY_FAULT : SEVERITY_NOTE, &error);
    }
    string_list_free(&ids);
}
