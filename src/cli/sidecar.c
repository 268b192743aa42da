#include "cli/lifecycle.h"

#include "base/tree.h"
#include "container/engine.h"
#include "container/sidecar.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The status of `docker run` when it made no container. */
#define ENGINE_REFUSED 125

struct invocation {
    struct project project;
    char here[PATH_MAX];
    struct workload workload;
    struct mounts guards;
    struct string_list words; /* what follows the action, less our own options */
    struct buffer direct;
    struct sidecar_options options;
    struct error error;
};

static int fail(struct invocation *invocation, enum exit_status status)
{
    return cli_fail(status, &invocation->error);
}

/* Standard output is the workload's, or the compose file's. */
static int start_gate_quietly(struct invocation *invocation)
{
    struct launch launch = {0};
    int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), status;

    if (output < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0) {
        error_set_errno(&invocation->error, "cannot set standard output aside");
        status = fail(invocation, EXIT_REFUSED);
    } else if (!launch_capture(&launch, &invocation->error)) {
        status = fail(invocation, EXIT_USAGE);
    } else {
        status = start_gate(&invocation->project, &launch, false, false);
    }
    fflush(stdout);
    dup2(output, STDOUT_FILENO);
    file_close(&output);
    launch_free(&launch);
    return status;
}

static int make_image(struct invocation *invocation)
{
    return sidecar_make_image(&invocation->project, &invocation->error) ? EXIT_OK : fail(invocation, EXIT_REFUSED);
}

static int prepare(struct invocation *invocation)
{
    int status = invocation->options.gate ? EXIT_OK : start_gate_quietly(invocation);

    return status == EXIT_OK ? make_image(invocation) : status;
}

static void add_direct(struct invocation *invocation, const char *list)
{
    buffer_printf(&invocation->direct, "%s%s", invocation->direct.length > 0 ? "," : "", list);
    must_be_whole(&invocation->direct);
    invocation->options.direct = invocation->direct.data;
}

static bool is_own(const struct run_flag *flag)
{
    return flag->value && (run_flag_is(flag, "--direct") || run_flag_is(flag, "--gate"));
}

static bool check_and_guard(struct invocation *invocation)
{
    struct workload *workload = &invocation->workload;

    return workload_check(workload, false, &invocation->error) &&
           workload_check_for_sidecar(workload, &invocation->error) &&
           workload_guard(workload, &invocation->guards, &invocation->error);
}

/* Takes our own options from among the engine's, and refuses those that no sidecar could make safe. */
static bool read_flags(struct invocation *invocation, struct run_flags *flags, const struct string_list *words)
{
    struct workload *workload = &invocation->workload;

    run_flags_parse(flags, words);
    workload_read_flags(workload, flags);
    for (size_t i = 0; i < flags->count; i++) {
        const struct run_flag *flag = &flags->items[i];
        const char *value = flag->value ? flag->value : "";

        if (run_flag_is(flag, "--cap-add") && (capability_is(value, "NET_ADMIN") || capability_is(value, "NET_RAW")))
            workload_note_hazard(workload, "is given the capability ", value);
        else if (is_own(flag) && run_flag_is(flag, "--gate"))
            invocation->options.gate = value;
        else if (is_own(flag))
            add_direct(invocation, value);
    }
    return check_and_guard(invocation);
}

static int bring_up(struct invocation *invocation, const char *name, const struct run_flags *flags)
{
    int status = prepare(invocation);

    if (status == EXIT_OK && !sidecar_up(&invocation->project, name, &invocation->options, flags, &invocation->error))
        return fail(invocation, EXIT_REFUSED);
    return status;
}

static bool are_for_sidecar(const struct run_flags *flags, const struct string_list *words, struct error *error)
{
    const char *stray = flags->operands < words->count ? words->items[flags->operands] : NULL;

    for (size_t i = 0; i < flags->count; i++)
        if (!is_own(&flags->items[i]) && !run_flag_is_for_sidecar(&flags->items[i]))
            stray = flags->items[i].name;
    if (!stray)
        return true;
    error_set(error, "sidecar up: %s is not one of docker's network options", stray);
    return error_fix(error, "give it to the workload's own `docker run`");
}

static int up(struct invocation *invocation)
{
    const struct string_list options = {invocation->words.items + 1, invocation->words.count - 1};
    const char *name = invocation->words.items[0];
    struct run_flags flags = {0};
    bool sound = isalnum((uint8_t)name[0]) || error_set(&invocation->error, "sidecar up: its name must come first");

    sound = sound && read_flags(invocation, &flags, &options) && are_for_sidecar(&flags, &options, &invocation->error);
    int status = sound ? bring_up(invocation, name, &flags) : fail(invocation, EXIT_USAGE);
    if (status == EXIT_OK)
        say("the sidecar is up; a workload joins it with: --network=container:%s --cap-drop=NET_RAW", name);
    run_flags_free(&flags);
    return status;
}

static int down(struct invocation *invocation)
{
    for (size_t i = 0; i < invocation->words.count; i++)
        if (!sidecar_down(&invocation->project, invocation->words.items[i], &invocation->error))
            return fail(invocation, EXIT_REFUSED);
    return EXIT_OK;
}

static const struct run_flag *find_flag(const struct run_flags *flags, const char *name)
{
    for (size_t i = 0; i < flags->count; i++)
        if (run_flag_is(&flags->items[i], name))
            return &flags->items[i];
    return NULL;
}

static int run_workload(struct invocation *invocation, const char *sidecar, const struct run_flags *flags)
{
    struct string_list words = {0};

    engine_command(&words, "run", "--cap-drop=NET_RAW", NULL);
    string_list_keep(&words, must_format("--network=container:%s", sidecar));
    string_list_keep(&words, must_format("--label=" LABEL_PROJECT "=%s", invocation->project.id));
    if (!invocation->options.gate)
        string_list_keep(&words, sidecar_handoff_flag(&invocation->project));
    for (size_t i = 0; i < invocation->guards.count; i++)
        string_list_keep(&words, sidecar_mount_flag(invocation->guards.items[i]));
    for (size_t i = 0; i < flags->count; i++)
        if (!is_own(&flags->items[i]) && !run_flag_is_for_sidecar(&flags->items[i]))
            run_flag_add_to(&words, &flags->items[i]);
    for (size_t i = flags->operands; i < invocation->words.count; i++)
        string_list_add(&words, invocation->words.items[i]);

    int status = process_run(&words, (struct process_streams){0}, &invocation->error);
    string_list_free(&words);
    return status < 0 ? fail(invocation, EXIT_REFUSED) : status;
}

/* A workload that goes on running, or that can be started again by its name, keeps its sidecar. */
static int run_gated(struct invocation *invocation, const struct run_flags *flags)
{
    const struct run_flag *name = find_flag(flags, "--name");
    char *sidecar = name && name->value ? must_format("snigate-%s", name->value)
                                        : must_format("snigate-%.8s-%ld", invocation->project.id, (long)getpid());
    bool lasts = find_flag(flags, "--detach") || (name && !find_flag(flags, "--rm"));
    int status = bring_up(invocation, sidecar, flags);
    struct error ignored;

    if (status == EXIT_OK)
        status = run_workload(invocation, sidecar, flags);
    /* If the engine refuses a name, an earlier workload of that name may be using the sidecar. */
    bool stays = name ? lasts || status == ENGINE_REFUSED : lasts && status == EXIT_OK;
    if (stays && status == EXIT_OK)
        fprintf(stderr, "snigate: once the workload is gone, run: snigate sidecar down %s\n", sidecar);
    UNUSED bool removed = !stays && sidecar_down(&invocation->project, sidecar, &ignored);
    free(sidecar);
    return status;
}

static int run(struct invocation *invocation)
{
    struct run_flags flags;
    bool sound =
        read_flags(invocation, &flags, &invocation->words) &&
        (flags.operands < invocation->words.count || error_set(&invocation->error, "sidecar run: name an image"));
    int status = sound ? run_gated(invocation, &flags) : fail(invocation, EXIT_USAGE);

    run_flags_free(&flags);
    return status;
}

/* A workload can create files. So no override is read unless it is named, and a second main file is an error. */
static bool find_usual_file(struct invocation *invocation, struct string_list *files)
{
    static const char *const usual[] = {"compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"};

    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (access(usual[i], F_OK) == 0)
            string_list_keep(files, path_join(invocation->workload.folder, usual[i]));
    if (files->count == 1)
        return true;
    error_set(&invocation->error, "there is %s compose file in %s", files->count ? "more than one" : "no",
              invocation->here);
    return error_fix(&invocation->error,
                     "name those that you give to compose: snigate sidecar compose SERVICE FILE...");
}

/* As paths from the root. */
static bool find_compose_files(struct invocation *invocation, struct string_list *files)
{
    const struct workload *workload = &invocation->workload;

    for (size_t i = 1; i < invocation->words.count; i++)
        if (!string_list_keep(files, path_join(workload->folder, invocation->words.items[i])))
            return error_set(&invocation->error, "%s is not a relative path within %s", invocation->words.items[i],
                             workload->root);
    return files->count > 0 || find_usual_file(invocation, files);
}

static bool write_override(struct invocation *invocation, const struct string_list *files, struct buffer *out)
{
    struct project_path handoff = project_path(&invocation->project, PROJECT_CONTAINER_FOLDER);
    struct workload *workload = &invocation->workload;
    json_t *model = compose_read(workload->root, files, &invocation->error);
    struct override override = {
        invocation->words.items[0],        model,
        .mounts = &invocation->guards,     .handoff = invocation->options.gate ? NULL : handoff.text + 1,
        .project = invocation->project.id, .sidecar = &invocation->options};
    const json_t *definition = model ? compose_find_service(model, override.service, &invocation->error) : NULL;

    if (definition)
        workload_read_service(workload, model, definition, files);
    bool written = definition && check_and_guard(invocation);
    if (written && !invocation->options.direct)
        invocation->options.direct = string_list_keep(&workload->strings, compose_siblings(model, override.service));
    if (written)
        override_write(out, &override);
    json_decref(model);
    return written && (!out->failed || error_set(&invocation->error, "a path is not UTF-8"));
}

static int compose(struct invocation *invocation)
{
    struct string_list files = {0};
    struct buffer override = {0};
    bool written = find_compose_files(invocation, &files) && write_override(invocation, &files, &override);
    int status = written ? prepare(invocation) : fail(invocation, EXIT_USAGE);

    /* In a pipe, compose would take no output for an empty override, and start the service with no rules. */
    fputs(status == EXIT_OK ? buffer_text(&override) : "services: [snigate failed]\n", stdout);
    buffer_free(&override);
    string_list_free(&files);
    return status;
}

static const struct action {
    const char *name;
    int fewest, most;
    bool takes_engine_options;
    int (*run)(struct invocation *invocation);
} actions[] = {
    {"run", 1, INT_MAX, true, run},          {"up", 1, INT_MAX, true, up},      {"down", 1, INT_MAX, false, down},
    {"compose", 1, INT_MAX, false, compose}, {"prepare", 0, 0, false, prepare}, {"image", 0, 0, false, make_image},
};

static const struct action *read_arguments(struct invocation *invocation, int argc, char **argv)
{
    struct string_list direct = {0};
    const struct cli_option options[] = {
        {"direct", .values = &direct}, {"gate", .value = &invocation->options.gate}, {0}};
    struct operands all = cli_parse_leading(&command_sidecar, argc, argv, options, 1);
    struct operands rest = {all.words + 1, all.count - 1};
    const struct action *action = actions, *end = actions + COUNT_OF(actions);

    while (action < end && strcmp(action->name, all.words[0]) != 0)
        action++;
    if (action == end) {
        error_set(&invocation->error, "sidecar: there is no action \"%s\"", all.words[0]);
        error_fix(&invocation->error, "see: snigate sidecar --help");
    } else if (!action->takes_engine_options || rest.count == 0 || strcmp(rest.words[0], "--help") == 0) {
        rest = cli_parse(&command_sidecar, all.count, all.words, options, action->fewest, action->most);
    }
    for (int i = 0; i < rest.count; i++)
        if (i > 0 || rest.count == 1 || strcmp(rest.words[i], "--") != 0)
            string_list_add(&invocation->words, rest.words[i]);
    for (size_t i = 0; i < direct.count; i++)
        add_direct(invocation, direct.items[i]);
    string_list_free(&direct);
    return action == end ? NULL : action;
}

/* Outside any project, the working folder stands for the root. */
static bool locate(struct invocation *invocation, bool starts_gate)
{
    struct workload *workload = &invocation->workload;

    if (!project_find(&invocation->project, NULL, &invocation->error))
        return false;
    if (starts_gate &&
        !offer_nested_project(&invocation->project, &(struct policy_flags){0}, false, &invocation->error))
        return false;
    if (!getcwd(invocation->here, sizeof invocation->here))
        return error_set_errno(&invocation->error, "cannot find the working folder");
    workload->root =
        path_is_within(invocation->here, invocation->project.root) ? invocation->project.root : invocation->here;
    workload->folder = invocation->here + strlen(workload->root);
    workload->folder += workload->folder[0] == '/';
    workload_note_host_file(workload, "", ".devcontainer");
    return true;
}

static int run_sidecar(int argc, char **argv)
{
    struct invocation invocation = {0};
    const struct action *action = read_arguments(&invocation, argc, argv);
    bool ready = action && locate(&invocation, action->run != down && action->run != make_image);
    int status = ready ? action->run(&invocation) : fail(&invocation, EXIT_USAGE);

    string_list_free(&invocation.words);
    buffer_free(&invocation.direct);
    workload_free(&invocation.workload);
    free(invocation.guards.items);
    return status;
}

const struct command command_sidecar = {
    .name = "sidecar",
    .usage = "ACTION [OPTION...]",
    .summary = "gate any container, even one that runs as root",
    .options = "  run ARGUMENT...           `docker run` with these arguments, behind this project's gate\n"
               "  compose SERVICE [FILE...] print a compose override that gates one service\n"
               "  up NAME [OPTION...]       start a sidecar for containers to join, with docker's network options\n"
               "  down NAME...              remove sidecars\n"
               "  prepare                   start the gate and make the image, as each of the first three does\n"
               "  image                     only make the image, " SIDECAR_IMAGE "\n"
               "  --direct LIST             names and ranges to reach without the gate; in compose, every sibling\n"
               "  --gate HOST:PORT          use a gate on another machine\n",
    .examples = "  snigate sidecar run --rm -it -p 8080:80 debian bash\n"
                "  snigate sidecar compose app --direct db:5432 | docker compose -f compose.yaml -f - up\n",
    .run = run_sidecar,
};
