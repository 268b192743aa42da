"""The real agents, with the hook that `--install` gave them, and a model that follows a script."""

import pytest

from harness.agents import HOST, Claude, Codex, Gemini, Opencode
from harness.hook import Hook

POLICY = f"""
(policy "main"
  (allow (exec "touch" *))
  (deny (exec "touch" "denied"))
  (allow (exec "tee" *) :sandbox (allow (fs write "./src" *)))
  (deny (fs write "./secrets" *))
  (allow (net "{HOST}")))
"""

# Real agents are slow, and the other tests of the hook take the same paths under sanitizers.
pytestmark = pytest.mark.plain_build


@pytest.fixture
def agent(request, workspace, internet):
    if not request.param.is_installed():
        pytest.skip("scripts/deps installs the agents")
    made = request.param(workspace, internet)
    Hook(workspace, POLICY)
    workspace.snigate("hook", made.name, "--install", status=0)
    return made


def made_files(workspace):
    return {str(path.relative_to(workspace.project)) for path in workspace.project.rglob("made*")}


@pytest.mark.parametrize("agent", [Claude, Codex, Gemini, Opencode], indirect=True)
def test_the_hook_stops_the_agent(agent, workspace):
    _, denied, written, doubted, approved, _ = agent.run(
        [
            agent.shell("touch made"),
            agent.shell("touch made-too && touch denied"),
            agent.write(workspace.project / "secrets/made"),
            agent.shell("touch $(echo made-unseen)"),
            agent.shell("snigate allow example.com"),
            agent.shell("tee src/made made-outside < /dev/null"),
        ]
    )
    assert made_files(workspace) == {"made", "src/made"}, agent.results[-1]
    assert "a rule denies it" in denied and "a rule denies it" in written
    assert "does not show" in doubted
    assert "only the user" in approved


@pytest.mark.parametrize("agent", [Codex], indirect=True)
def test_a_working_folder_of_the_models_choice_keeps_the_policy(agent, workspace):
    (result,) = agent.run([("exec_command", {"cmd": "touch denied", "workdir": str(workspace.home)})])
    assert "a rule denies it" in result


@pytest.mark.parametrize("agent", [Claude, Codex], indirect=True)
def test_the_agent_and_its_hook_work_under_run(agent, workspace):
    calls = [
        agent.shell("touch made"),
        agent.shell("touch denied"),
        agent.shell("tee src/made made-outside </dev/null"),
    ]
    _, denied, _ = agent.run(calls, before=("snigate", "run", "--"), user=True)
    assert made_files(workspace) == {"made", "src/made"}, agent.results[-1]
    assert "a rule denies it" in denied


@pytest.mark.parametrize("agent", [Claude], indirect=True)
def test_only_an_allow_skips_the_prompt_and_a_sandbox_needs_none(agent, workspace):
    agent.run([agent.shell("mkdir made"), agent.shell("touch made-allowed")])
    assert made_files(workspace) == {"made-allowed"}
    agent.arguments += ("--allowedTools", "Bash")
    agent.run([agent.shell("mkdir made; tee src/made made-outside </dev/null")])
    assert made_files(workspace) == {"made-allowed", "made", "src/made"}
