#include "cli/lifecycle.h"

#include "sandbox/sandbox.h"
#include "state/approval.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

struct run {
    struct policy_flags flags;
    struct string_list ports;
    bool yes, ssh_agent;

    struct project project;
    struct policy_sources approved;
    struct string_list outside_files; /* of the policy; they count as they are written */
    struct clash *rules[2];           /* the policy's, and those of --sandbox */
    size_t rule_count;
    struct string_list notices;
    char agent_socket[PATH_MAX];
    struct sandbox sandbox;
};

static bool read_ports(struct run *run, struct error *error)
{
    if (run->ports.count > SANDBOX_PUBLISHED_MAX)
        return error_set(error, "at most %d ports can be published", SANDBOX_PUBLISHED_MAX);
    for (size_t i = 0; i < run->ports.count; i++) {
        struct published_port *port = &run->sandbox.published[run->sandbox.published_count++];
        struct reader inside = reader_of_text(run->ports.items[i]), outside;

        if (!reader_until(&inside, ':', &outside))
            outside = inside;
        if (!port_parse(&port->outside, outside) || !port_parse(&port->inside, inside)) {
            error_set(error, "--publish %s is not a port from 1 to 65535", run->ports.items[i]);
            return error_fix(error, "write: --publish PORT, or --publish HOST_PORT:PORT");
        }
    }
    return true;
}

static bool find_ssh_agent(struct run *run, struct error *error)
{
    const char *variable = getenv("SSH_AUTH_SOCK");
    struct stat status;

    if (!variable || !realpath(variable, run->agent_socket) || stat(variable, &status) != 0 ||
        !S_ISSOCK(status.st_mode)) {
        error_set(error, "--ssh-agent was given, but SSH_AUTH_SOCK names no socket");
        return error_fix(error, "start an agent first: eval \"$(ssh-agent)\"");
    }
    run->sandbox.ssh_agent = run->agent_socket;
    access_add(&run->sandbox.plan, run->agent_socket,
               (struct place){.basic = CLASH_READ, .shown = true, .connects = true});
    return true;
}

/* Whatever the policy is read from, the command may not change. */
static enum file_status read_and_protect(void *context, const char *path, struct buffer *out, bool *in_project,
                                         struct error *error)
{
    struct run *run = context;
    enum file_status status = run->approved.read(run->approved.context, path, out, in_project, error);

    if (status == FILE_OK)
        access_add(
            &run->sandbox.plan, path,
            (struct place){.basic = CLASH_READ, .withheld = CLASH_CHANGE, .shown = true, .absence = ABSENT_HOLD});
    if (status == FILE_OK && !*in_project)
        string_list_add(&run->outside_files, path);
    return status;
}

static bool load_rules(struct run *run, struct policy_sources sources, const char *sandbox, struct error *error)
{
    struct policy_flags flags = run->flags;
    struct string_list repeated = {0};

    flags.sandbox = sandbox;
    sources.flags = &flags;
    run->rules[run->rule_count] = clash_load(&sources, &repeated, error);
    string_list_free(&repeated);
    return run->rules[run->rule_count] && ++run->rule_count;
}

/* Only the gate compiles the hosts. Here they are skimmed. */
static bool approve(struct run *run, struct error *error)
{
    struct string_list waiting = {0};

    if (!project_find(&run->project, NULL, error) ||
        !offer_nested_project(&run->project, &run->flags, run->yes, error) || !project_prepare(&run->project, error))
        return false;
    project_expire_session(&run->project);

    bool offered = approval_offer(&run->project, &run->flags, run->yes, error);
    struct policy *policy =
        offered ? approval_skim(&run->project, &run->flags, false, &waiting, &run->notices, error) : NULL;
    bool approved = policy != NULL;

    if (approved) {
        snprintf(run->sandbox.log, sizeof run->sandbox.log, "%s", policy_settings(policy)->log);
        report_waiting(&run->project, &waiting);
    }
    policy_free(policy);
    string_list_free(&waiting);
    return approved;
}

/* After a failure: whether the fault lies in a rule that the skim passed over. */
static bool policy_is_sound(struct run *run, struct error *error)
{
    struct string_list waiting = {0};
    struct error fault;
    bool sound = survey_policy(&run->project, &(struct launch){.flags = run->flags}, &waiting, &fault);

    if (!sound)
        *error = fault;
    string_list_free(&waiting);
    return sound;
}

static bool read_policy(struct run *run, struct error *error)
{
    if (!approval_sources_open(&run->approved, &run->project, error))
        return false;

    struct policy_sources sources = run->approved;
    struct string_list repeated = {0};
    sources.flags = &run->flags;
    sources.read = read_and_protect;
    sources.context = run;
    sources.skim = true;
    struct policy *policy = policy_load(&sources, &repeated, error);
    bool read = policy && load_rules(run, sources, NULL, error) &&
                (!run->flags.sandbox || load_rules(run, sources, run->flags.sandbox, error));

    policy_free(policy);
    string_list_free(&repeated);
    approval_sources_close(&run->approved);
    return read;
}

/* With one of these closed, a descriptor of ours would take its place. */
static void open_standard_streams(void)
{
    int fd;

    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
        continue;
    file_close(&fd);
}

static bool make_plan(struct run *run, struct error *error)
{
    if (!read_policy(run, error))
        return false;
    access_add_defaults(&run->sandbox.plan, &run->project);
    sandbox_add_places(&run->sandbox);
    return access_settle(&run->sandbox.plan, run->rules, run->rule_count, &run->notices, error);
}

static bool prepare(struct run *run, struct error *error)
{
    if (!read_ports(run, error) || (run->ssh_agent && !find_ssh_agent(run, error)) || !approve(run, error))
        return false;
    access_make_tool_folders(run->sandbox.command[0]);

    bool sound = make_plan(run, error);
    for (size_t i = 0; sound && i < run->outside_files.count; i++)
        sound = access_check_policy_file(&run->sandbox.plan, run->outside_files.items[i], error);
    return sound;
}

/* Where that comes of the folder alone, and of no rule that the user wrote. */
static void explain_read_only(const struct run *run)
{
    char here[PATH_MAX];
    struct error notice;

    if ((run->project.root[0] && !project_is_user_home(run->project.root)) || !getcwd(here, sizeof here) ||
        access_place_of(&run->sandbox.plan, here)->access & CLASH_CHANGE)
        return;
    error_set(&notice, "the command may write only in a project, so this folder is read-only");
    error_fix(&notice, project_is_user_home(here) ? "work in a folder of its own, and make that a project: git init"
                                                  : "make it a project: git init");
    error_print("snigate", &notice);
}

static size_t count_host_rules(const struct clash *rules, enum effect effect, bool for_every_host)
{
    size_t count = 0;

    for (size_t i = 0; i < clash_rule_count(rules); i++) {
        const struct clash_rule *rule = clash_rule_at(rules, i);

        count +=
            rule->domain == CLASH_NET && rule->effect == effect && (!for_every_host || rule->subject.kind == CLASH_ANY);
    }
    return count;
}

/* The hook of an agent under `run` asks for this. The outer gate can be left as it is, or cut off, and no more. */
static bool narrow(struct run *run, struct error *error)
{
    if (!run->flags.sandbox) {
        error_set(error, "this is already inside `snigate run`, where only --sandbox can narrow it");
        return error_fix(error, "run the command as it is");
    }
    if (!project_find(&run->project, NULL, error) || !make_plan(run, error))
        return false;

    const struct clash *outer = run->rules[0], *inner = run->rules[1];
    bool keeps_network = count_host_rules(inner, EFFECT_ALLOW, false) > 0;
    if (keeps_network &&
        (count_host_rules(inner, EFFECT_ALLOW, true) == 0 || count_host_rules(inner, EFFECT_ASK, false) > 0 ||
         count_host_rules(inner, EFFECT_DENY, false) > count_host_rules(outer, EFFECT_DENY, false))) {
        error_set(error, "inside another `snigate run`, a :sandbox cannot choose among hosts");
        return error_fix(error, "give it (allow (net *)) or no net rule, or start the agent without `snigate run`");
    }
    return sandbox_narrow(&run->sandbox, keeps_network, error);
}

/* A shell tells a fatal signal from an exit status: only the first ends its loop on Ctrl-C. */
static int end_like(int wait_status)
{
    sigset_t fatal;

    if (WIFEXITED(wait_status))
        return WEXITSTATUS(wait_status);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(WTERMSIG(wait_status), SIG_DFL);
    sigemptyset(&fatal);
    sigaddset(&fatal, WTERMSIG(wait_status));
    sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    raise(WTERMSIG(wait_status));
    return 128 + WTERMSIG(wait_status);
}

static int run_command(int argc, char **argv)
{
    struct run run = {.sandbox = {.project = &run.project, .flags = &run.flags}};
    const struct cli_option options[] = {
        POLICY_OPTIONS(run.flags),
        {"yes", .flag = &run.yes},
        {"publish", .values = &run.ports},
        {"ssh-agent", .flag = &run.ssh_agent},
        {"sandbox", .value = &run.flags.sandbox},
        {0},
    };
    struct error error;
    int wait_status = 0;

    run.sandbox.command = cli_parse_leading(&command_run, argc, argv, options, 1).words;
    open_standard_streams();
    bool prepared = sandbox_is_inside() ? narrow(&run, &error) : prepare(&run, &error);
    cli_print_notices(&run.notices);
    /* A person is told at once, and a script only if the command fails. */
    if (prepared && isatty(STDERR_FILENO))
        explain_read_only(&run);
    bool ran = prepared && sandbox_run(&run.sandbox, &wait_status, &error);
    if (ran)
        project_expire_session(&run.project);
    if (ran && wait_status != 0 && !isatty(STDERR_FILENO))
        explain_read_only(&run);
    prepared = prepared && (ran || policy_is_sound(&run, &error));

    access_free(&run.sandbox.plan);
    for (size_t i = 0; i < run.rule_count; i++)
        clash_free(run.rules[i]);
    string_list_free(&run.outside_files);
    string_list_free(&run.ports);
    cli_free_policy_flags(&run.flags);
    return ran ? end_like(wait_status) : cli_fail(prepared ? EXIT_REFUSED : EXIT_USAGE, &error);
}

const struct command command_run = {
    .name = "run",
    .usage = "[OPTION...] -- COMMAND [ARGUMENT...]",
    .summary = "run one command behind the gate and the file rules, with no container",
    .options = POLICY_OPTIONS_HELP YES_HELP
    "  --publish PORT       let the host reach this port inside; or HOST_PORT:PORT; may be repeated\n"
    "  --ssh-agent          let the command use your ssh-agent\n"
    "  --sandbox NAME       narrow the rules to those of a Clash :sandbox\n",
    .examples = "  snigate run -- npm install\n"
                "  snigate run --allow example.com -- curl https://example.com/\n"
                "  snigate run --publish 1455 -- codex login\n"
                "  snigate run --ssh-agent --allow github.com:22 -- git push\n",
    .run = run_command,
};
