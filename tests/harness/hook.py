"""Calls `snigate hook` as an agent does."""

import json

ANNOUNCED = """
(policy "my-project"
  (allow (exec "cargo" *))
  (deny  (exec "git" "push" *))
  (allow (fs read "./src" *))
  (deny  (fs write "./secrets" *))
  (allow (net "github.com")))
"""


class Hook:
    """A project with the folders src and secrets, and an approved Clash policy."""

    def __init__(self, workspace, policy=ANNOUNCED):
        self.workspace = workspace
        workspace.write("src/main.rs", "")
        workspace.write("secrets/key", "kept")
        self.approve(policy)

    def approve(self, policy):
        self.workspace.write(".clash/policy.sexpr", policy)
        self.workspace.snigate("trust", "--yes", status=0)

    def call(self, tool, tool_input, agent="claude", folder=None, **options):
        message = {"tool_name": tool, "tool_input": tool_input, "cwd": str(folder or self.workspace.project)}
        return self.workspace.snigate("hook", agent, input=json.dumps(message), **options)

    def answer(self, tool, tool_input, **options):
        """One of allow, none, ask and deny. A failure that blocks without a decision is none of them."""
        result = self.call(tool, tool_input, **options)
        if result.returncode == 2 and result.stderr.split()[1] in ("exec", "read", "write", "fetch", "tool"):
            return "deny"
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout or "{}").get("hookSpecificOutput", {}).get("permissionDecision", "none")

    def shell(self, line, **options):
        return self.answer("Bash", {"command": line}, **options)

    def expect(self, **lines_by_answer):
        """Checks shell lines, and reports all that differ at once."""
        answers = [(line, self.shell(line), wanted) for wanted, lines in lines_by_answer.items() for line in lines]
        wrong = [f"{line[:200]!r}: {got}, not {wanted}" for line, got, wanted in answers if got != wanted]
        assert not wrong, "\n".join(wrong)
