#include "cli/lifecycle.h"

#include "base/escape.h"
#include "container/plan.h"
#include "state/approval.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct request {
    bool yes, undo, dry_run, feature, sidecar;
};

static bool find_project(struct project *project, struct error *error)
{
    const char *home = getenv("HOME");
    char folder[PATH_MAX];

    if (!project_find(project, NULL, error))
        return false;
    snprintf(folder, sizeof folder, "%s", project->nested[0] ? project->nested : project->root);
    if ((project->nested[0] || !project->root[0]) && !project_at(project, folder[0] ? folder : ".", error))
        return false;
    if (strcmp(project->root, "/") == 0 || (home && realpath(home, folder) && path_is_within(folder, project->root))) {
        error_set(error, "%s holds your home folder, so it cannot be a project", project->root);
        return error_fix(error, "run this in the project's own folder");
    }
    return true;
}

static void print_notices(const struct string_list *notices)
{
    for (size_t i = 0; i < notices->count; i++) {
        struct reader rest = reader_of_text(notices->items[i]), line;
        struct buffer text = {0};

        for (const char *lead = "* "; reader_field(&rest, '\n', &line); lead = "  ") {
            buffer_add_text(&text, lead);
            escape_display(&text, line);
            buffer_add_text(&text, "\n");
        }
        fputs(buffer_text(&text), stdout);
        buffer_free(&text);
    }
}

static void show(const struct plan *plan)
{
    struct buffer diff = {0};

    changes_format(&diff, &plan->changes, terminal_palette(STDOUT_FILENO));
    must_be_whole(&diff);
    if (diff.length > 0)
        printf("%.*s\n\n", READER_PRINTF(reader_trimmed(buffer_reader(&diff))));
    print_notices(&plan->notices);
    buffer_free(&diff);
}

static bool agreed(const struct request *request, struct error *error)
{
    if (request->yes || terminal_confirm("\nMake these changes?"))
        return true;
    error_set(error, "nothing was changed");
    return terminal_is_interactive() ? false : error_fix(error, "with no terminal to ask at, add --yes");
}

/* A container that started now would lose its gate at the next restart. */
static void mention_older_gate(const struct project *project)
{
    struct error ignored;
    json_t *status;

    if (ask_status(project, false, &status, &ignored) != CONTROL_OK)
        return;
    if (control_port(status, "listen") != project->port)
        printf("The gate that runs now is on %s. To move it, run: snigate restart\n", control_text(status, "listen"));
    json_decref(status);
}

/* --yes covers our own edit alone, so a policy that was there before is offered only to a person. */
static bool finish(struct project *project, const struct request *request, bool changed, struct error *error)
{
    struct string_list waiting = {0}, notices = {0};
    const struct policy_flags none = {0};

    if (!project_assign_port(project, error) || (!request->yes && !approval_offer(project, &none, false, error)))
        return false;

    struct policy *policy = approval_load(project, &none, false, &waiting, &notices, error);
    printf("%s Its gate's port on this machine is %u.\n",
           changed ? "\nThe project is set up." : "The project is already set up.", project->port);
    mention_older_gate(project);
    if (!policy || waiting.count > 0)
        puts("Its policy is waiting for your review. Run: snigate trust");
    if (changed)
        puts("Next, build or rebuild the dev container: devcontainer up --workspace-folder . "
             "--remove-existing-container");
    policy_free(policy);
    string_list_free(&waiting);
    string_list_free(&notices);
    return true;
}

static enum exit_status carry_out(struct project *project, struct plan *plan, const struct request *request,
                                  struct error *error)
{
    if (!(request->undo ? plan_undo : plan_set_up)(plan, error))
        return EXIT_USAGE;

    bool changed = changes_first(&plan->changes) != NULL;
    show(plan);
    if (request->dry_run)
        return EXIT_OK;
    if (changed && !agreed(request, error))
        return EXIT_REFUSED;
    if (!project_prepare(project, error) || !changes_apply(&plan->changes, error))
        return EXIT_REFUSED;
    if (!request->undo)
        return finish(project, request, changed, error) ? EXIT_OK : EXIT_REFUSED;
    puts(changed ? "\nUndone. Rebuild the dev container, and end the gate: snigate stop" : "There is nothing to undo.");
    return EXIT_OK;
}

static int run_init(int argc, char **argv)
{
    struct request request = {0};
    struct project project;
    struct plan plan = {.changes.project = &project};
    const struct cli_option options[] = {
        {"yes", .flag = &request.yes},           {"undo", .flag = &request.undo},
        {"dry-run", .flag = &request.dry_run},   {"feature", .flag = &request.feature},
        {"sidecar", .flag = &request.sidecar},   {"image", .value = &plan.image},
        {"no-note", .flag = &plan.without_note}, {0},
    };
    struct error error;

    cli_parse(&command_init, argc, argv, options, 0, 0);
    if (request.feature && request.sidecar) {
        error_set(&error, "init: choose --feature or --sidecar, not both");
        return cli_fail(EXIT_USAGE, &error);
    }
    if (request.feature || request.sidecar)
        plan.method = request.feature ? METHOD_FEATURE : METHOD_SIDECAR;
    if (!find_project(&project, &error))
        return cli_fail(EXIT_USAGE, &error);

    enum exit_status status = carry_out(&project, &plan, &request, &error);
    plan_free(&plan);
    fflush(stdout);
    return status == EXIT_OK ? EXIT_OK : cli_fail(status, &error);
}

const struct command command_init = {
    .name = "init",
    .usage = "[--yes] [--feature | --sidecar] [--undo]",
    .summary = "put this project's dev container behind a gate of its own",
    .options = "  --yes                make the changes that are shown, without asking\n"
               "  --dry-run            show them, and stop\n"
               "  --feature            apply the rules inside the container, whose user loses sudo\n"
               "  --sidecar            apply them from a second container, so that the user may be root\n"
               "  --image IMAGE        the image, for a project that has no dev container yet\n"
               "  --no-note            leave the agent's instruction file alone\n"
               "  --undo               take back what init did\n",
    .examples = "  snigate init\n"
                "  snigate init --sidecar --image python:3.13 --yes\n"
                "  snigate init --undo\n",
    .run = run_init,
};
