/* One call of the hook, from the agent's message to the answer. */
#include "base/escape.h"
#include "hook/agent.h"
#include "state/approval.h"
#include "state/decision.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Agents take this status for a refusal, and any other failure for consent. */
#define EXIT_BLOCKED 2
/* They also consent when a hook takes too long; none waits less than a minute. */
#define SECONDS_MAX 20
#define TOOL_NAME_MAX 256

static void give_up(UNUSED int signal_number)
{
    static const char message[] = "snigate: the hook could not decide in time, so the call is blocked\n";

    UNUSED ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
    _exit(EXIT_BLOCKED);
}

static json_t *read_message(struct error *error)
{
    struct buffer text = {0};
    json_error_t fault;
    json_t *message = NULL;

    if (file_read_fd(STDIN_FILENO, "the agent's message", HOOK_INPUT_MAX, &text, error)) {
        message = json_loadb(buffer_text(&text), text.length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &fault);
        error_set(error, "standard input is not an agent's message: the JSON breaks at byte %d", fault.position);
        error_fix(error, "an agent calls this command; to set that up, run: snigate hook AGENT --install");
    }
    buffer_free(&text);
    return message;
}

/* A log that is out of reach changes no answer. */
static void log_decision(const struct judge *judge, const struct agent *agent, const json_t *message, hook_relay *relay)
{
    const char *tool = json_string_value(json_object_get(message, "tool_name"));
    struct buffer decision = {0};

    buffer_printf(&decision, "{\"agent\":\"%s\",\"tool\":", agent->name);
    escape_json(&decision, reader_of(tool, strnlen(tool, TOOL_NAME_MAX)));
    buffer_printf(&decision, ",\"decision\":\"%s\"", answer_word(judge->decision.answer));
    judge_add_json(judge, &decision);
    buffer_add_text(&decision, "}");
    if (relay)
        relay(buffer_reader(&decision));
    else
        decision_log(judge->project, policy_settings(judge->hosts->policy)->log, buffer_reader(&decision));
    buffer_free(&decision);
}

static bool print_reply(const struct judge *judge, const struct agent *agent, json_t *message, const char *reason)
{
    json_t *input = judge->rewritten.length ? json_object_get(message, "tool_input") : NULL;

    if (input && json_object_set_new(input, "command", json_string(buffer_text(&judge->rewritten))) != 0)
        return false;
    json_t *reply = agent->reply(judge->decision.answer, reason, input);
    bool needed = input || judge->decision.answer == ANSWER_ASK;
    bool printed =
        reply ? json_dumpf(reply, stdout, JSON_COMPACT) == 0 && puts("") >= 0 && fflush(stdout) == 0 : !needed;

    json_decref(reply);
    return printed;
}

static int answer(const struct judge *judge, const struct agent *agent, json_t *message)
{
    bool cannot_ask = judge->decision.answer == ANSWER_ASK && !agent->can_ask;
    struct buffer reason = {0};

    buffer_add_text(&reason, "snigate: ");
    judge_explain(judge, &reason);
    if (cannot_ask)
        buffer_add_text(&reason, "\n  This needs the user's yes, which a hook cannot ask for here. "
                                 "Spell the call out in full, or leave it to the user.");
    must_be_whole(&reason);
    bool blocked = cannot_ask || judge->decision.answer == ANSWER_DENY ||
                   !print_reply(judge, agent, message, buffer_text(&reason));

    if (blocked)
        fprintf(stderr, "%s\n", buffer_text(&reason));
    buffer_free(&reason);
    return blocked ? EXIT_BLOCKED : EXIT_OK;
}

/* The policy is that of the folder where the agent started. The model chooses the message's "cwd", so that counts only
 * for an agent that started outside any project, and only if it leads to a policy. */
static bool find_project(struct project *project, const struct agent *agent, const json_t *message, struct error *error)
{
    const char *cwd = json_string_value(json_object_get(message, "cwd"));
    const char *start = agent->project_variable ? getenv(agent->project_variable) : NULL;
    struct project visited;

    if (start && *start && chdir(start) != 0)
        return error_set_errno(error, "cannot enter the agent's folder %s", start);
    if (!project_find(project, NULL, error))
        return false;
    if (!project->root[0] && cwd && project_find(&visited, cwd, error) && visited.root[0] &&
        project_has_policy_file(visited.root))
        *project = visited;
    return true;
}

/* Returns -1, with the error set, if there is no decision. */
static int decide(const struct agent *agent, json_t *message, hook_relay *relay, struct error *error)
{
    struct project project;
    struct policy_sources sources;
    int status = -1;

    if (!find_project(&project, agent, message, error) || !approval_sources_open(&sources, &project, error))
        return status;
    project_expire_session(&project);
    sources.may_be_empty = true;
    struct clash *clash = clash_load(&sources, NULL, error);
    struct hosts hosts = {.sources = sources};
    struct judge judge = {.project = &project, .clash = clash, .hosts = &hosts};

    if (clash && clash_check_readable(clash, error) && hook_judge_call(&judge, agent, message, error) &&
        hosts_settle(&hosts, error)) {
        log_decision(&judge, agent, message, relay);
        status = answer(&judge, agent, message);
    }
    judge_free(&judge);
    policy_free(hosts.policy);
    clash_free(clash);
    approval_sources_close(&sources);
    return status;
}

int hook_answer(const struct agent *agent, hook_relay *relay)
{
    struct error error;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGALRM, give_up);
    alarm(SECONDS_MAX);
    json_t *message = read_message(&error);
    int status = message ? decide(agent, message, relay, &error) : -1;

    if (status < 0)
        error_print("snigate", &error);
    json_decref(message);
    return status < 0 ? EXIT_BLOCKED : status;
}
