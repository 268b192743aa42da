"""Clash's policies, and the faults of Clash that are not ours."""

import json

import pytest

from harness.hook import ANNOUNCED, Hook


@pytest.fixture
def hook(workspace):
    return Hook(workspace)


def verdicts(snigate, *questions):
    return [json.loads(snigate("check", "--json", *question.split(" ", 1)).stdout)["verdict"] for question in questions]


def test_the_announced_example(hook, workspace):
    hook.expect(allow=["cargo build --release"], deny=["git push origin main"], none=["git status"])
    assert hook.answer("Read", {"file_path": f"{workspace.project}/src/main.rs"}) == "allow"
    assert hook.answer("Write", {"file_path": f"{workspace.project}/secrets/deep/new"}) == "deny"
    assert hook.answer("WebFetch", {"url": "https://github.com/"}) == "allow"
    assert hook.answer("WebFetch", {"url": "https://example.com/"}) == "deny"


def test_check_names_the_deciding_rule(hook, workspace, snigate):
    file = workspace.project / ".clash/policy.sexpr"
    assert f'(deny (exec "git" "push" *)) ({file}:4)' in snigate("check", "--exec", "git push", status=1).stdout
    assert f"{file}:5" in snigate("check", "--read", "main.rs", cwd="src", status=0).stdout
    assert f"{file}:6" in snigate("check", "--write", "secrets/key", status=1).stdout
    assert "no rule matches" in snigate("check", "--write", "src/main.rs", status=0).stdout


def test_a_specific_allow_does_not_beat_a_deny(hook, snigate):
    hook.approve("""(policy "main"
        (deny (exec "git" *)) (allow (exec "git" "status"))
        (deny (fs write (subpath "."))) (allow (fs write "a"))
        (deny (net /.*\\.example\\.com/)) (allow (net "a.example.com")))""")
    assert verdicts(snigate, "--exec git status", "--write a", "a.example.com") == ["deny"] * 3


def test_the_more_specific_of_allow_and_ask_wins(hook, snigate):
    hook.approve("""(policy "main"
        (allow (exec "git" "log" *)) (ask (exec "git" *)) (allow (exec))
        (allow (fs read "src" *)) (ask (fs (subpath (env PWD)))) (ask (fs read "src/a")))""")
    questions = ["--exec git log", "--exec git pull", "--exec ls", "--read src/b", "--read b", "--read src/a"]
    assert verdicts(snigate, *questions) == ["allow", "ask", "allow", "allow", "ask", "ask"]


def test_layers_join_and_the_strictest_default_holds(hook, workspace, snigate, serve):
    user = '(default ask "me") (policy "me" (deny (exec "cargo" "publish" *)) (allow (fs read "~/notes" *)))'
    workspace.write(workspace.home / ".clash/policy.sexpr", user)
    hook.approve('(default allow "my-project")' + ANNOUNCED)
    serve(None)
    snigate("allow", "--session", '(exec "make")', status=0)
    hook.expect(deny=["cargo publish", "git push"], allow=["cargo build", "make all"], ask=["ls"])
    assert hook.answer("Read", {"file_path": f"{workspace.home}/notes/a"}) == "allow"


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_session_rules_end_with_the_gate(hook, snigate, serve, ending):
    assert "snigate start" in snigate("allow", "--session", '(exec "make")', status=1).stderr
    gate = serve(None)
    snigate("allow", "--session", '(exec "make")', '(tool "Task")', status=0)
    snigate("deny", "--session", '(exec "cargo" "publish" *)', status=0)
    hook.expect(allow=["make"], deny=["cargo publish"])
    getattr(gate, ending)()
    hook.expect(none=["make"], allow=["cargo publish"])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", '(policy "main"\n  RULE)\n'),
        ("; soon", '; soon\n(policy "main"\n  RULE)\n'),
        ('\ufeff(policy "é" ; why )\r\n)\r\n', '\ufeff(policy "é" ; why )\r\n  RULE\r\n)\r\n'),
        ('(default ask "b") (policy "b") (policy "main")', '(default ask "b") (policy "b"\n  RULE) (policy "main")'),
    ],
)
def test_a_matcher_joins_the_policy_in_use(hook, workspace, snigate, before, after):
    hook.approve(before.encode())
    for said in ("added to", "already in"):
        assert said in snigate("deny", '(exec  "make"\n*)', status=0).stdout
        text = (workspace.project / ".clash/policy.sexpr").read_bytes().decode()
        assert text == after.replace("RULE", '(deny (exec "make" *))')
    assert hook.shell("make all") == "deny"


def test_a_matcher_starts_a_file_and_approves_no_other_change(workspace, snigate):
    snigate("deny", "--user", '(exec "rm")', status=0)
    snigate("deny", '(exec "make")', status=0)
    assert '"rm"' in (workspace.home / ".clash/policy.sexpr").read_text()
    workspace.write(".clash/policy.sexpr", '(policy "main")')
    assert "waits" in snigate("deny", '(exec "cc")', status=0).stderr
    for program in ("rm", "make", "cc"):
        message = json.dumps({"tool_name": "Bash", "tool_input": {"command": program}})
        assert "a rule denies it" in snigate("hook", "claude", input=message, status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        (["(exec git)"], "not a pattern"),
        (["(exec)) (allow (fs)"], "closes nothing"),
        (["(exec) (fs)"], "of its own"),
        (['(net "a.com")'], "host itself"),
        (["a.com", "(exec)"], "of their own"),
        (["--private", "(exec)"], "of their own"),
    ],
)
def test_a_bad_matcher_changes_nothing(workspace, snigate, arguments, fix):
    assert fix in snigate("allow", *arguments, status=2).stderr
    assert [path.name for path in workspace.project.iterdir()] == [".git"]


def test_a_default_of_deny_refuses_the_rest(hook):
    hook.approve('(default deny "my-project")' + ANNOUNCED)
    hook.expect(allow=["cd src && env cargo build >/dev/null"], deny=["ls", "cargo build > out", "$X", "cargo $(ls)"])
    assert hook.answer("Task", {}) == "deny"


def test_a_clash_policy_alone_runs_the_gate(hook, workspace, internet, serve):
    internet.web("github.com")
    refused = internet.web("example.com")
    gate = serve(None)
    workspace.run("curl", "-fsS", "-x", gate.proxy_url, "https://github.com/", status=0)
    workspace.run("curl", "-fsS", "-x", gate.proxy_url, "https://example.com/", status=22)
    assert not refused.connections


@pytest.mark.parametrize(
    ("policy", "allowed", "refused"),
    [
        (r'(policy "a" (allow (net /a\.com|b\.com/)))', "b.com", "a.com.example.org"),
        ('(policy "a" (allow (net (or "a.com" "b.com:22"))))', "b.com:22", "b.com"),
        ('(policy "a" (allow (net (not (or "a.com" /b.*/)))))', "aa.com", "b.com"),
        ('(policy "a" (allow (net)) (deny (net (not "*.a.com"))))', "x.a.com", "a.com"),
        ('(default allow "a") (policy "a" (deny (net "b.com")))', "a.com", "b.com"),
    ],
)
def test_net_rules(hook, snigate, policy, allowed, refused):
    hook.approve(policy)
    assert verdicts(snigate, allowed, refused) == ["allow", "deny"]


def test_a_net_allow_makes_an_allowlist(hook, workspace, snigate):
    workspace.write(workspace.config / "config.yaml", "proxy: {mode: blocklist, domains: [a.com]}")
    assert verdicts(snigate, "example.com") == ["deny"]


def test_a_worktree_reaches_its_own_repository_alone(workspace, snigate):
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for words in (["init", "-q"], ["commit", "-qm", "a", "--allow-empty"], ["worktree", "add", "-q", "../tree"]):
        workspace.run(*git, *words, status=0)
    policy = '(default deny "main") (policy "main" (allow (fs (subpath :worktree (env PWD)))))'
    workspace.write(workspace.home / ".clash/policy.sexpr", policy)
    snigate("check", "--write", workspace.project / ".git/objects/a", cwd="../tree", status=0)
    snigate("check", "--write", workspace.project / "a", cwd="../tree", status=1)
    workspace.write("../other/.git", f"gitdir: {workspace.project}/.git/worktrees/tree\n")
    snigate("check", "--write", workspace.project / ".git/objects/a", cwd="../other", status=1)


def test_starlark_is_named_as_unread(hook, workspace, snigate):
    workspace.write(".clash/policy.star", "def main(): pass")
    assert "policy.star is not read" in snigate("check", "github.com", status=0).stderr


def test_a_policy_in_starlark_alone_blocks(workspace, snigate):
    workspace.write(workspace.home / ".clash/policy.star", "def main(): pass")
    assert "Starlark" in snigate("hook", "claude", input='{"tool_name": "Task"}', status=2).stderr
