#include "cli/command.h"
#include "hook/agent.h"
#include "sandbox/sandbox.h"

static int run(int argc, char **argv)
{
    bool install = false;
    const struct cli_option options[] = {{"install", .flag = &install}, {0}};
    const char *name = cli_parse(&command_hook, argc, argv, options, 1, 1).words[0];
    const struct agent *agent = agent_find(name);
    struct error error;

    if (!agent) {
        error_set(&error, "hook: there is no agent \"%s\"", name);
        error_fix(&error, "name one of: claude, codex, gemini, opencode");
        return cli_fail(EXIT_USAGE, &error);
    }
    if (!install)
        return hook_answer(agent, sandbox_is_inside() ? sandbox_pass_decision : NULL);
    return hook_install(agent, &error) ? EXIT_OK : cli_fail(EXIT_USAGE, &error);
}

const struct command command_hook = {
    .name = "hook",
    .usage = "claude|codex|gemini|opencode [--install]",
    .summary = "answer an agent's pre-tool hook from the policy",
    .options = "  --install            add the hook to the agent's settings in your home, and keep the rest\n",
    .examples = "  snigate hook claude --install      from now on, Claude Code asks snigate before each tool call\n"
                "  snigate check --exec 'git push'    see what the hook would answer, and why\n",
    .run = run,
};
