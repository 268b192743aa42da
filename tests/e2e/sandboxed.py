"""What the tests of `snigate run` share."""

import textwrap

import pytest

PYTHON = "/usr/bin/python3"


class Sandbox:
    """Runs commands under `snigate run`, as a user who is not root."""

    def __init__(self, workspace):
        self.workspace = workspace
        workspace.user = True
        self.allow()

    def allow(self, *rules):
        """Replaces the user's policy."""
        domains = ", ".join(f'"{rule}"' for rule in rules)
        self.workspace.write(self.workspace.config / "config.yaml", f"proxy:\n  domains: [{domains}]\n")

    def rules(self, text):
        """Replaces the project's Clash policy."""
        self.workspace.write(".clash/policy.sexpr", text)

    def command(self, *command, flags=()):
        return [self.workspace.programs / "snigate", "run", "--yes", *flags, "--", *command]

    def run(self, *command, flags=(), **options):
        return self.workspace.run(*self.command(*command, flags=flags), **options)

    def sh(self, script, **options):
        return self.run("bash", "-c", textwrap.dedent(script), **options)

    def python(self, script, *arguments, **options):
        return self.run(PYTHON, "-c", textwrap.dedent(script), *arguments, **options)

    def succeeding(self, *lines, **options):
        """Those of the shell lines that succeed."""
        script = 'for line; do if bash -c "$line" >/dev/null 2>&1; then echo "$line"; fi; done'
        return self.run("bash", "-c", script, "bash", *lines, status=0, **options).stdout.splitlines()

    def session(self, flags=(), **options):
        return Session(self.workspace, self.command("bash", flags=flags), options)


class Session:
    """A shell that stays in the sandbox while the test changes things outside."""

    def __init__(self, workspace, command, options):
        self.process = workspace.popen(*command, stdin=-1, stdout=-1, text=True, **options)
        assert self.succeeds("true")

    def succeeds(self, line):
        self.process.stdin.write(f"({line}) </dev/null >/dev/null 2>&1; echo status $?\n")
        self.process.stdin.flush()
        while not (answer := self.process.stdout.readline()).startswith("status"):
            assert answer, "the sandbox ended"
        return answer == "status 0\n"

    def close(self):
        self.process.communicate(timeout=20)


@pytest.fixture(name="sandbox")
def sandbox_fixture(workspace):
    return Sandbox(workspace)
