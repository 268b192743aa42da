"""The hook's messages, its log and its installation."""

import json

import pytest

from harness.hook import Hook


@pytest.fixture
def hook(workspace):
    return Hook(workspace)


def patch(*headers):
    return "\n".join(["*** Begin Patch", *(f"*** {header}" for header in headers), "*** End Patch"])


def test_paths_are_judged_where_they_lead(hook, workspace):
    project = workspace.project
    (project / "src/folder").symlink_to("../secrets")
    (project / "src/dangling").symlink_to("../secrets/new")
    (project / "secrets/out").symlink_to("../src/main.rs")
    (project / "far").symlink_to("/usr/share")
    for path in ("src/../secrets/key", "src/folder/key", "src/dangling", "secrets/out", "far/../secrets/key"):
        assert hook.answer("Write", {"file_path": f"{project}/{path}"}) == "deny", path
    assert hook.answer("Write", {"file_path": "secrets-old/key"}) == "none"
    assert hook.answer("Read", {"file_path": "src/folder/key"}) == "none"


def test_a_link_cannot_widen_an_allow(hook, workspace):
    (workspace.project / "src").rename(workspace.project / "old")
    (workspace.project / "src").symlink_to("/etc")
    assert hook.answer("Read", {"file_path": "/etc/passwd"}) == "none"


def test_leaving_the_project_keeps_its_policy(hook, workspace):
    assert hook.shell("git push", folder="/", agent="codex") == "deny"
    assert hook.shell("git push", folder="/", cwd="/", env={"CLAUDE_PROJECT_DIR": workspace.project}) == "deny"
    assert hook.shell("git push", cwd="/", agent="codex") == "deny"
    (workspace.project / "src/.git").mkdir()
    assert hook.shell("git push", folder=workspace.project / "src", cwd="src") == "deny"


@pytest.mark.parametrize(
    ("agent", "calls"),
    [
        (
            "claude",
            [
                ("Monitor", {"command": "git push"}),
                ("Edit", {"file_path": "secrets/key"}),
                ("NotebookEdit", {"notebook_path": "secrets/a.ipynb"}),
                ("Grep", {"pattern": "a", "path": "secrets"}),
                ("Glob", {"pattern": "../secrets/**", "path": "src"}),
                ("Skill", {}),
            ],
        ),
        (
            "codex",
            [
                ("Bash", {"command": "git -C . push"}),
                ("apply_patch", {"command": patch("Add File: a", "Update File: secrets/key")}),
                ("apply_patch", {"command": patch("Update File: a", "Move to: secrets/a")}),
                ("apply_patch", {"command": patch("Add File: a") + "\n\u2003*** Add File: secrets/a"}),
            ],
        ),
        (
            "gemini",
            [
                ("run_shell_command", {"command": "touch a", "dir_path": "secrets"}),
                ("read_file", {"file_path": "secrets/key"}),
                ("read_file", {"file_path": "@secrets/key"}),
                ("read_file", {"file_path": "secret%73/key"}),
                ("read_many_files", {"include": ["src/*", "secrets/*"]}),
                ("replace", {"file_path": "secrets/key"}),
                ("replace", {"file_path": "key"}),
                (
                    "web_fetch",
                    {"prompt": "compare https://github.com/a with https://github.com/\u00a0https://example.com/b"},
                ),
            ],
        ),
        (
            "opencode",
            [
                ("bash", {"command": "touch a", "workdir": "secrets"}),
                ("edit", {"filePath": "secrets/key"}),
                ("apply_patch", {"patchText": patch("Delete File: secrets/key")}),
                ("webfetch", {"url": "https://example.com/"}),
            ],
        ),
    ],
)
def test_each_agents_tools(hook, agent, calls):
    hook.approve("""(policy "main" (deny (exec "git" "push")) (deny (fs "secrets" *)) (deny (tool "Skill"))
                                   (allow (net "github.com")))""")
    for tool, tool_input in calls:
        assert hook.answer(tool, tool_input, agent=agent) == "deny", (tool, tool_input)
    quiet = hook.call("other", {}, agent=agent, status=0)
    assert quiet.stdout + quiet.stderr == ""


def test_a_fetch_follows_the_gate(hook, workspace):
    workspace.write(workspace.config / "config.yaml", "proxy: {domains: [example.org], ask: [example.dev]}")
    answers = {
        "https://GitHub.com./a?b": "allow",
        "http://user:word@example.org/": "allow",
        "https://example.dev/": "ask",
        "https://example.org:8443/": "deny",
        "https://github.com@example.com/": "deny",
        "https://example.com\\@github.com/": "deny",
        "https://example.com#@github.com/": "deny",
        "file:///etc/passwd": "deny",
    }
    assert {url: hook.answer("WebFetch", {"url": url}) for url in answers} == answers
    assert "snigate allow example.com" in hook.call("WebFetch", {"url": "https://example.com/"}).stderr


@pytest.mark.parametrize(
    "message",
    [
        "",
        "not JSON",
        "[]",
        "[" * 100_000,
        '{"tool_name": "Bash"}',
        '{"tool_name": "Bash", "tool_input": {"command": ["git", "push"]}}',
        '{"tool_name": "Bash", "tool_input": {"command": "true\\u0000; git push"}}',
        '{"tool_name": "Bash", "tool_input": {"command": "git push", "command": "true"}}',
        '{"tool_name": "Read", "tool_input": {"file_path": "a"}, "cwd": 7}',
    ],
    ids=lambda message: message[-30:],
)
def test_unreadable_input_blocks(snigate, message):
    assert "message" in snigate("hook", "claude", input=message, status=2).stderr


@pytest.mark.parametrize(
    ("path", "text"), [(".clash/policy.sexpr", '(policy "a"'), (".config/snigate/config.yaml", "proxy: {mood: x}")]
)
def test_a_broken_policy_blocks(hook, workspace, path, text):
    workspace.write(workspace.home / path, text)
    assert f"{path}:1" in hook.call("Bash", {"command": "true"}, status=2).stderr


def test_only_the_approved_policy_counts(hook, workspace, snigate):
    workspace.write(".clash/policy.sexpr", '(policy "main" (allow (exec)))')
    assert hook.shell("git push") == "deny"
    assert "snigate trust" in snigate("check", "--exec", "git push", status=0).stderr
    (workspace.project / ".clash/policy.sexpr").unlink()
    assert hook.shell("git push") == "deny"


def test_a_policy_that_was_never_approved_blocks(workspace, snigate):
    workspace.write(".clash/policy.sexpr", '(policy "main" (allow (exec)))')
    assert "snigate trust" in snigate("hook", "claude", input='{"tool_name": "Task"}', status=2).stderr


def test_decisions_are_logged_without_secrets(hook, workspace, snigate):
    hook.shell("TOKEN=hunter2 git push https://hunter2@example.com/")
    hook.shell("make hunter2")
    hook.call("WebFetch", {"url": "https://a:hunter2@github.com/hunter2"})
    refusal = hook.call("Write", {"file_path": "secrets/\x1b[2J\n", "content": "hunter2"})
    text = snigate("log", "--json", status=0).stdout
    assert [(line["decision"], line["subject"]) for line in map(json.loads, text.splitlines())] == [
        ("deny", "git"),
        ("none", "make"),
        ("allow", "github.com"),
        ("deny", f"{workspace.project}/secrets/\x1b[2J"),
    ]
    assert "hunter2" not in text
    assert "\x1b" not in refusal.stderr + snigate("log", status=0).stdout


def test_a_log_on_standard_output_makes_no_file(hook, workspace, snigate):
    workspace.write(workspace.config / "config.yaml", 'proxy:\n  log: "-"\n')
    assert hook.shell("git push") == "deny"
    assert not (workspace.project / "-").exists()
    assert '"decision":"deny"' in (next(workspace.state.glob("*/log.jsonl"))).read_text()


def test_only_a_fetch_compiles_a_long_list(hook, workspace):
    hosts = "".join(f"h{number}.example.com\n" for number in range(2000))
    workspace.write(workspace.config / "config.yaml", "proxy:\n  files: [hosts]\n")
    workspace.write(workspace.config / "hosts", hosts)
    assert hook.answer("WebFetch", {"url": "https://h1999.example.com/"}) == "allow"
    workspace.write(workspace.config / "hosts", hosts + "https://bad/\n")
    assert hook.shell("cargo build") == "allow"
    result = hook.call("WebFetch", {"url": "https://h1.example.com/"}, status=2)
    assert "hosts:2001" in result.stderr
    workspace.write(workspace.config / "config.yaml", "proxy: [\n")
    hook.call("Bash", {"command": "cargo build"}, status=2)


SETTINGS = """\ufeff{\r
\t// a "note", with a } in it\r
\t"ratio": 0.10, "big": 123456789012345678901234567890, "url": "https://example.com/*",\r
\t"hooks": {%s} /* last */\r
}"""


@pytest.mark.parametrize("hooks", ["", '"AfterTool": []', '"BeforeTool": [{"hooks": [{"command": "mine"}]} // é\r\n]'])
def test_install_loses_nothing(workspace, snigate, hooks):
    real = workspace.write(workspace.home / "dotfiles/gemini.json", (SETTINGS % hooks).encode(), mode=0o640)
    link = workspace.home / ".gemini/settings.json"
    link.parent.mkdir()
    link.symlink_to(real)
    before = real.read_bytes()
    snigate("hook", "gemini", "--install", status=0)
    after = real.read_bytes()
    remaining = iter(after)
    assert after.startswith(b"{") and all(byte in remaining for byte in before.removeprefix("\ufeff".encode()))
    assert after.count(b"BeforeTool") == after.count(b"snigate hook gemini") == 1
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert "already" in snigate("hook", "gemini", "--install", status=0).stdout
    assert real.read_bytes() == after


def test_install_follows_a_moved_program_and_blocks_without_one(workspace, snigate):
    settings = workspace.home / "elsewhere/settings.json"
    env = {"CLAUDE_CONFIG_DIR": settings.parent}

    def commands():
        return [group["hooks"][0]["command"] for group in json.loads(settings.read_text())["hooks"]["PreToolUse"]]

    copy = workspace.write("old place/snigate", (workspace.programs / "snigate").read_bytes(), mode=0o755)
    workspace.run(copy, "hook", "claude", "--install", env=env, status=0)
    workspace.run("sh", "-c", *commands(), input='{"tool_name": "Task"}', status=0)
    copy.unlink()
    workspace.run("sh", "-c", *commands(), status=2)
    snigate("hook", "claude", "--install", env=env, status=0)
    assert commands() == [f"{workspace.programs}/snigate hook claude || exit 2"]


@pytest.mark.parametrize(
    ("agent", "path", "text", "cause"),
    [
        ("claude", ".claude/settings.json", b'{"a": 1,\n}', ":2: JSON allows no comma"),
        ("claude", ".claude/settings.json", b'{"a": [1, ]}', "no comma"),
        ("claude", ".claude/settings.json", "{“a”: 1}".encode(), "curly"),
        ("claude", ".claude/settings.json", "{}".encode("utf-16"), "UTF-8"),
        ("gemini", ".gemini/settings.json", b'{"a": 0\0}', "UTF-8"),
        ("claude", ".claude/settings.json", b'{"a": "//",\n"b": 1 // why\n}', ":2: claude ignores settings"),
        ("claude", ".claude/settings.json", b'{"disableAllHooks": true}', "disableAllHooks"),
        ("codex", ".codex/hooks.json", b"/* mine */ {}", "hold a comment"),
        ("codex", ".codex/hooks.json", b'{"hooks": []}', "must be an object"),
        ("gemini", ".gemini/settings.json", b'{"hooksConfig": {"enabled": false}}', "hooksConfig"),
        ("opencode", ".config/opencode/plugins/snigate.js", b"// mine", "another plugin"),
    ],
)
def test_install_leaves_alone_what_it_cannot_merge(workspace, snigate, agent, path, text, cause):
    file = workspace.write(workspace.home / path, text)
    stderr = snigate("hook", agent, "--install", status=2).stderr
    assert path in stderr and cause in stderr
    assert file.read_bytes() == text
