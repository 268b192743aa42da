#include "cli/lifecycle.h"

#include "base/escape.h"
#include "base/terminal.h"
#include "base/timestamp.h"
#include "state/login.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LABEL_WIDTH 10
/* A list of more rows than the first is cut to the second. */
#define ROWS_MAX 16
#define ROWS_KEPT 12
#define HOST_WIDTH_MAX 48

struct status {
    bool all, json, full;
    json_t *reports;
    bool any_running;
};

static json_t *json_of_text(const char *text)
{
    struct buffer quoted = {0};

    escape_json(&quoted, reader_of_text(text));

    json_t *string = json_loads(buffer_text(&quoted), JSON_DECODE_ANY, NULL);
    buffer_free(&quoted);
    return string;
}

/* The gate knows only what waited when it last loaded, since nothing watches files. */
static void add_waiting(json_t *report, const struct project *project, bool running)
{
    struct launch own = {0}, launch = {0};
    struct string_list waiting = {0};
    json_t *files = json_array();
    struct error error;

    if (launch_capture(&own, &error)) {
        if ((running && !recall_launch(&launch, project, &error)) ||
            (!skim_policy(project, &launch, &waiting, NULL, &error) && running))
            json_object_set_new(report, "policy_error", json_of_text(error.message));
        launch_apply_variables(&own);
    }
    for (size_t i = 0; i < waiting.count; i++)
        json_array_append_new(files, json_of_text(waiting.items[i]));
    json_object_set_new(report, "waiting", files);
    string_list_free(&waiting);
    launch_free(&own);
    launch_free(&launch);
}

static int gather(struct project *project, void *context)
{
    struct status *status = context;
    struct error error;
    json_t *report;
    enum control_status found = ask_status(project, status->json || !status->all, &report, &error);

    if (found == CONTROL_NOT_RUNNING && project_is_gone(project))
        return EXIT_OK;
    if (found != CONTROL_OK)
        report = json_object();
    if (found == CONTROL_FAILED)
        json_object_set_new(report, "error", json_of_text(error.message));
    json_object_del(report, "ok");
    json_object_del(report, "notices");
    json_object_set_new(report, "running", json_boolean(found == CONTROL_OK));
    json_object_set_new(report, "project", json_of_text(project->id));
    json_object_set_new(report, "name", json_of_text(project->name));
    json_object_set_new(report, "root", project->root[0] ? json_of_text(project->root) : json_null());
    json_object_set_new(report, "port", project->port ? json_integer(project->port) : json_null());
    json_object_set_new(report, "at_login", json_boolean(login_is_installed(project)));
    add_waiting(report, project, found == CONTROL_OK);
    json_array_append_new(status->reports, report);
    status->any_running = status->any_running || found == CONTROL_OK;
    return EXIT_OK;
}

static bool is_set(const json_t *report, const char *key)
{
    return json_is_true(json_object_get(report, key));
}

/* Escaped, and padded to `width`. */
static void put(const char *text, int width)
{
    struct buffer shown = {0};

    escape_display(&shown, reader_of_text(text));
    printf("%-*s", width, buffer_text(&shown));
    buffer_free(&shown);
}

/* From the project's root or the home folder, if it lies in one. */
static void put_path(const char *path, const char *root)
{
    const char *home = project_user_home();

    if (path_is_within(path, root) && path[strlen(root)] == '/') {
        path += strlen(root) + 1;
    } else if (home && strlen(home) > 1 && path_is_within(path, home)) {
        putchar('~');
        path += strlen(home);
    }
    put(path, 0);
}

static void put_label(const struct palette *palette, const char *label)
{
    printf("  %s%-*s%s", palette->dim, LABEL_WIDTH, label, palette->reset);
}

static int widest(const json_t *rows, size_t count, const char *key, int least)
{
    size_t width = (size_t)least;

    for (size_t i = 0; i < count; i++) {
        size_t length = strlen(control_text(json_array_get(rows, i), key));

        width = length > width && length <= HOST_WIDTH_MAX ? length : width;
    }
    return (int)width;
}

static size_t count_shown(const json_t *rows, bool full)
{
    return full || json_array_size(rows) <= ROWS_MAX ? json_array_size(rows) : ROWS_KEPT;
}

static void print_more(const struct palette *palette, long long more, bool full)
{
    if (more <= 0)
        return;
    put_label(palette, "");
    printf("%sand %lld more%s%s\n", palette->dim, more, full ? "" : ": snigate status --full", palette->reset);
}

static void print_rule(const json_t *rule, int width, const char *root, const struct palette *palette)
{
    const char *effect = control_text(rule, "effect");

    put_label(palette, "");
    fputs(strcmp(effect, "allow") == 0  ? palette->green
          : strcmp(effect, "deny") == 0 ? palette->red
                                        : palette->yellow,
          stdout);
    put(effect, 6);
    fputs(palette->reset, stdout);
    put(control_text(rule, "rule"), width);
    printf("  %s", palette->dim);
    put_path(control_text(rule, "file"), root);
    if (control_number(rule, "line"))
        printf(":%lld", control_number(rule, "line"));
    printf("%s\n", palette->reset);
}

static void print_policy(const json_t *report, bool full, const struct palette *palette)
{
    const json_t *rules = json_object_get(report, "rule_list");
    size_t shown = count_shown(rules, full);
    long long count = control_number(report, "rules");
    int width = widest(rules, shown, "rule", 0);

    put_label(palette, "policy");
    put(control_text(report, "mode"), 0);
    printf(", %lld rule%s", count, plural(count));
    if (!is_set(report, "enforce"))
        printf(", %snot enforced: refusals are only logged%s", palette->yellow, palette->reset);
    putchar('\n');
    for (size_t i = 0; i < shown; i++)
        print_rule(json_array_get(rules, i), width, control_text(report, "root"), palette);
    print_more(palette, count - (long long)shown, full);
}

static void print_counters(const json_t *counters, const struct palette *palette)
{
    long long refused = control_number(counters, "deny"), failed = control_number(counters, "error");
    long long would_be = control_number(counters, "would-deny");

    put_label(palette, "verdicts");
    printf("%lld allowed, %s%lld refused%s, %lld failed", control_number(counters, "allow"),
           refused ? palette->red : "", refused, palette->reset, failed);
    if (would_be)
        printf(", %s%lld would be refused%s", palette->yellow, would_be, palette->reset);
    if (refused || would_be)
        printf("  %ssee: snigate denied%s", palette->dim, palette->reset);
    putchar('\n');
}

static void put_bytes(long long bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes;
    size_t unit = 0;

    for (; amount >= 1000 && unit + 1 < COUNT_OF(units); unit++)
        amount /= 1024;
    printf("%7.*f %-3s", unit ? 1 : 0, amount, units[unit]);
}

static void print_stream(const json_t *stream, int width, const struct palette *palette)
{
    const char *host = control_text(stream, "host");
    char *target = must_format(strchr(host, ':') ? "[%s]:%lld" : "%s:%lld", host, control_number(stream, "port"));

    put_label(palette, "");
    put(target, width + (int)sizeof ":65535");
    put(control_text(stream, "via"), (int)strlen("connect"));
    put_bytes(control_number(stream, "bytes_out"));
    fputs(" out", stdout);
    put_bytes(control_number(stream, "bytes_in"));
    printf(" in %4s  %s", timestamp_format_span(control_number(stream, "duration_ms")).text, palette->dim);
    put(control_text(stream, "client"), 0);
    printf("%s\n", palette->reset);
    free(target);
}

static void print_streams(const json_t *report, bool full, const struct palette *palette)
{
    const json_t *streams = json_object_get(report, "streams");
    size_t shown = count_shown(streams, full);
    int width = widest(streams, shown, "host", 0);

    put_label(palette, "streams");
    printf("%lld open\n", control_number(report, "open"));
    for (size_t i = 0; i < shown; i++)
        print_stream(json_array_get(streams, i), width, palette);
    print_more(palette, control_number(report, "open") - (long long)shown, full);
}

static void print_running(const json_t *report, bool full, const struct palette *palette)
{
    put_label(palette, "listening");
    put(control_text(report, "listen"), 0);
    if (*control_text(report, "proxy_listen"))
        fputs(", proxy on ", stdout);
    put(control_text(report, "proxy_listen"), 0);
    putchar('\n');
    put_label(palette, "log");
    put_path(control_text(report, "log"), "");
    putchar('\n');
    print_policy(report, full, palette);
    print_counters(json_object_get(report, "counters"), palette);
    print_streams(report, full, palette);
}

static void print_alert(const struct palette *palette, const char *label, const char *text, const char *advice)
{
    if (!*text)
        return;
    printf("  %s%-*s", palette->yellow, LABEL_WIDTH, label);
    put(text, 0);
    printf("%s%s\n", palette->reset, advice);
}

static const char *state_word(const json_t *report)
{
    return is_set(report, "running") ? "running" : *control_text(report, "error") ? "unreachable" : "not running";
}

static void print_report(const json_t *report, bool full, const struct palette *palette)
{
    bool running = is_set(report, "running");
    const json_t *file;
    size_t i;

    printf("%s%s%s: %s%s%s", palette->bold, control_text(report, "name"), palette->reset,
           running ? palette->green : palette->red, state_word(report), palette->reset);
    if (running)
        printf(" for %s, pid %lld",
               timestamp_format_span(timestamp_now() - control_number(report, "started") * SECOND_MS).text,
               control_number(report, "pid"));
    puts(is_set(report, "at_login") ? "; starts at login" : "");
    if (*control_text(report, "root")) {
        put_label(palette, "project");
        put_path(control_text(report, "root"), "");
        putchar('\n');
    }
    if (running)
        print_running(report, full, palette);
    json_array_foreach (json_object_get(report, "waiting"), i, file)
        print_alert(palette, i ? "" : "waiting", json_string_value(file),
                    " has a change that waits for approval: snigate trust");
    print_alert(palette, "no reload", control_text(report, "policy_error"), "");
    print_alert(palette, "error", control_text(report, "error"), "");
    if (!running && !*control_text(report, "error")) {
        put_label(palette, "start it");
        puts("snigate start");
    }
}

static void print_row(const json_t *report, int name_width, int listen_width, const struct palette *palette)
{
    const json_t *counters = json_object_get(report, "counters");
    bool running = is_set(report, "running");

    put(control_text(report, "name"), name_width);
    printf("  %s%-11s%s  ", running ? palette->green : palette->dim, state_word(report), palette->reset);
    put(running ? control_text(report, "listen") : "-", listen_width);
    if (running)
        printf("  %7lld  %7lld  %4lld  ", control_number(counters, "allow"), control_number(counters, "deny"),
               control_number(report, "open"));
    else
        printf("  %7s  %7s  %4s  ", "-", "-", "-");
    put_path(*control_text(report, "root") ? control_text(report, "root") : "-", "");
    if (json_array_size(json_object_get(report, "waiting")))
        printf("  %sa change waits%s", palette->yellow, palette->reset);
    putchar('\n');
}

static void print_table(const json_t *reports, const struct palette *palette)
{
    size_t count = json_array_size(reports);
    int name_width = widest(reports, count, "name", (int)strlen("PROJECT"));
    int listen_width = widest(reports, count, "listen", (int)strlen("LISTENING"));

    if (count == 0) {
        puts("no project has had a gate yet: snigate start");
        return;
    }
    printf("%s%-*s  %-11s  %-*s  ALLOWED  REFUSED  OPEN  FOLDER%s\n", palette->dim, name_width, "PROJECT", "GATE",
           listen_width, "LISTENING", palette->reset);
    for (size_t i = 0; i < count; i++)
        print_row(json_array_get(reports, i), name_width, listen_width, palette);
}

static void print(const struct status *status)
{
    const json_t *first = json_array_get(status->reports, 0);
    const struct palette *palette = terminal_palette(STDOUT_FILENO);

    if (status->json) {
        json_dumpf(status->all ? status->reports : first, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
        putchar('\n');
    } else if (status->all) {
        print_table(status->reports, palette);
    } else {
        print_report(first, status->full, palette);
    }
}

static int run(int argc, char **argv)
{
    struct status status = {0};
    const struct cli_option options[] = {
        {"all", .flag = &status.all}, {"json", .flag = &status.json}, {"full", .flag = &status.full}, {0}};

    cli_parse(&command_status, argc, argv, options, 0, 0);
    status.reports = json_array();

    int result = each_project(status.all, gather, &status);
    if (result == EXIT_OK)
        print(&status);
    json_decref(status.reports);
    return result == EXIT_OK && !status.any_running ? EXIT_REFUSED : result;
}

const struct command command_status = {
    .name = "status",
    .usage = "[OPTION...]",
    .summary = "show the gate, its policy, changes that wait, and live streams; exit 1 if it is not running",
    .options = "  --all                one line for every project; exit 1 if no gate runs\n"
               "  --full               list up to 1000 rules and streams\n"
               "  --json               one JSON object, or with --all an array of them\n",
    .examples = "  snigate status\n"
                "  snigate status --all\n"
                "  snigate status --json | jq .streams\n",
    .run = run,
};
