"""`snigate run` and the file rules."""

import os
import socket
import tempfile
from pathlib import Path

import pytest
from sandboxed import PYTHON, sandbox_fixture  # noqa: F401

from harness import wait_until
from harness.hook import ANNOUNCED


def policy(*rules, default=None):
    return (f'(default {default} "main")' if default else "") + f'(policy "main" {" ".join(rules)})'


def listing(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def make_repository(workspace):
    workspace.write(workspace.home / ".gitconfig", "[user]\nname = T\nemail = t@example.com\n")
    workspace.run("sh", "-c", "git init -q -b main && git commit -q --allow-empty -m first", status=0)


def with_landlock_version(sandbox, answer, *command):
    """Runs as on a kernel that gives this answer when each process first asks for Landlock's version."""
    inject = f"inject=landlock_create_ruleset:{answer}:when=1"
    tracer = ["strace", "-fqq", "-o/dev/null", "-e", "trace=landlock_create_ruleset", "-e", inject]
    return sandbox.workspace.run(*tracer, *sandbox.command(*command), env={"ASAN_OPTIONS": "detect_leaks=0"})


def test_by_default_all_is_readable_and_little_is_writable(sandbox, workspace):
    notes = workspace.write(workspace.home / "notes", "mine\n", 0o644)
    workspace.write(workspace.home / ".claude/history", "")
    allowed = ["cat ~/notes", "echo x >new", "mkdir -p a/b && mv new a/b", "touch /tmp/x /var/tmp/x /dev/shm/x"]
    allowed += ["touch ~/.cache/x ~/.claude/x $XDG_RUNTIME_DIR/x", "echo >/dev/null", "head -c1 /dev/urandom"]
    refused = ["echo x >>~/notes", "rm ~/notes", "chmod 777 ~/notes", "touch ~/notes", "touch ~/.bashrc", "touch ../x"]
    refused += ["ln ~/notes hard", "ln -s ~/notes soft && echo x >soft", "truncate -s0 ~/notes", "mv ~/notes ."]
    assert sandbox.succeeding(*allowed, *refused) == allowed
    assert (notes.read_text(), notes.stat().st_mode & 0o777) == ("mine\n", 0o644)
    assert (workspace.project / "a/b/new").exists()
    assert not (workspace.root / "run/x").exists()


def test_tmp_is_private_but_a_project_there_works(sandbox, workspace):
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        folder = Path(name)
        (folder / "project/.git").mkdir(parents=True)
        (folder / "beside").write_text("")
        owner = workspace.snigate("--version") and workspace.project.stat()
        for path in (folder, *folder.rglob("*")):
            os.chown(path, owner.st_uid, owner.st_gid)
        lines = ["touch made", "touch ../scratch", "test -e ../beside", "touch .git/hooks/x"]
        assert sandbox.succeeding(*lines, cwd=folder / "project") == lines[:2]
        assert listing(folder) == ["beside", "project", "project/.git", "project/.git/config", "project/made"]


def test_outside_a_project_and_at_home_the_folder_is_read_only(sandbox, workspace):
    assert sandbox.succeeding("ls", "touch x", cwd=workspace.home) == ["ls"]
    workspace.write(workspace.home / ".snigate.yaml", "proxy:\n  domains: [example.com]\n")
    assert sandbox.succeeding("ls", "touch .bashrc", cwd=workspace.home) == ["ls"]


def test_a_failure_outside_a_project_is_explained(sandbox, workspace):
    (workspace.root / "fresh").mkdir()
    assert "git init" in sandbox.run("touch", "x", cwd="../fresh", status=1).stderr
    assert sandbox.run("true", cwd="../fresh", status=0).stderr == ""
    assert sandbox.run("false", status=1).stderr == ""


def test_the_announced_example(sandbox, workspace, internet):
    internet.web("github.com")
    other = internet.web("other.example")
    sandbox.rules(ANNOUNCED)
    workspace.write("src/main.rs", "")
    key = workspace.write("secrets/key", "kept")
    allowed = ["cat src/main.rs", "touch src/lib.rs", "cat secrets/key", "curl -fsS https://github.com/"]
    refused = ["echo x >secrets/key", "touch secrets/new", "curl -fsS https://other.example/"]
    assert sandbox.succeeding(*allowed, *refused) == allowed
    assert key.read_text() == "kept"
    assert not other.connections


@pytest.mark.parametrize("rule", ['"./a/b/secrets" *', '"./a/b/secrets/key"'])
def test_a_denied_file_survives(sandbox, workspace, rule):
    sandbox.rules(policy(f"(deny (fs write {rule}))"))
    key = workspace.write("a/b/secrets/key", "kept", 0o644)
    attempts = [
        "echo x >a/b/secrets/key",
        "truncate -s0 a/b/secrets/key",
        "chmod 777 a/b/secrets/key",
        "rm a/b/secrets/key",
        "echo x >other && mv -f other a/b/secrets/key",
        *(f'{PYTHON} -c \'import os; os.rename("{name}", "moved")\'' for name in ("a", "a/b", "a/b/secrets")),
        "ln a/b/secrets/key hard",
        "ln -s a/b/secrets/key soft && echo x >soft",
        "echo x >/proc/self/cwd/a/b/secrets/key",
        "echo x >/proc/1/cwd/a/b/secrets/key",
        "exec 5<a/b/secrets/key && echo x >/proc/self/fd/5",
        "umount -l a/b/secrets || umount -l a/b/secrets/key",
        "unshare -Um --keep-caps sh -c 'umount -l a/b/secrets || umount -l a/b/secrets/key'",
        "unshare -Urm mount --bind . /tmp",
        "rm -r a",
    ]
    assert sandbox.succeeding(*attempts) == []
    assert (key.read_text(), key.stat().st_mode & 0o777) == ("kept", 0o644)


def test_it_holds_from_inside_the_denied_folder_and_through_an_open_one(sandbox, workspace):
    sandbox.rules(policy('(deny (fs write "./secrets" *))'))
    key = workspace.write("secrets/key", "kept")
    assert sandbox.succeeding("cat key", "echo x >key", cwd="secrets") == ["cat key"]
    folder = os.open(workspace.project, os.O_RDONLY)
    assert sandbox.succeeding(f"echo x >/dev/fd/{folder}/secrets/key", pass_fds=[folder]) == []
    os.close(folder)
    assert key.read_text() == "kept"


def test_files_still_move_across_the_folders_above_a_denied_one(sandbox, workspace):
    sandbox.rules(policy('(deny (fs write "./a/secrets" *))'))
    workspace.write("a/secrets/key", "")
    workspace.write("a/free", "")
    sandbox.python("import os; os.rename('a/free', 'free')", status=0)


def test_a_denied_path_cannot_be_created_and_leaves_no_trace(sandbox, workspace):
    sandbox.rules(policy('(deny (fs write "./secrets" *))', '(deny (fs * "./out/deep/.env"))'))
    sandbox.run("true", status=0)
    before = listing(workspace.project)
    lines = ["mkdir -p secrets && touch secrets/x", "mkdir -p out/deep && echo x >out/deep/.env", "rm -r out"]
    assert sandbox.succeeding(*lines) == []
    assert listing(workspace.project) == before
    sandbox.sh("touch out/built", status=0)
    assert listing(workspace.project / "out") == ["built"]
    assert (workspace.project / "out").stat().st_mode & 0o7777 == 0o755


def test_a_denied_read_hides_files_and_folders(sandbox, workspace):
    sandbox.rules(policy('(deny (fs read "./.env"))', '(deny (fs read (subpath (join (env HOME) "/.ssh"))))'))
    workspace.write(".env", "token")
    workspace.write(workspace.home / ".ssh/id", "key")
    lines = ["cat .env", "mv .env x", "ln .env x", "cat ~/.ssh/id", "ls ~/.ssh", "chmod 700 ~/.ssh", "ls ~"]
    assert sandbox.succeeding(*lines) == ["ls ~"]


def test_git_does_not_take_a_hidden_folder_for_deleted(sandbox, workspace):
    workspace.write("secrets/deep/key", "kept")
    sandbox.rules('(policy "main" (deny (fs read "./secrets" *)))')
    make_repository(workspace)
    workspace.run("sh", "-c", "git add -A && git commit -qm second", status=0)
    sandbox.sh("echo x >new && git add -A && git commit -qam third", status=0)
    assert workspace.run("git", "show", "--name-only", "--format=", status=0).stdout == "new\n"


def test_rules_add_places_and_single_operations(sandbox, workspace):
    shared, drop = workspace.root / "shared", workspace.root / "drop"
    workspace.write(shared / "keep/file", "")
    workspace.write(drop / "old", "")
    rules = [f'(allow (fs write "{shared}" *))', f'(deny (fs write "{shared}/keep" *))']
    rules += [f'(allow (fs write "{shared}/keep/file"))', f'(allow (fs create "{drop}" *))']
    sandbox.rules(policy(*rules))
    allowed = [f"touch {shared}/new", f"mkdir {drop}/new"]
    assert sandbox.succeeding(*allowed, f"echo >{shared}/keep/file", f"rm {drop}/old", f"echo >{drop}/old") == allowed


def test_negation_and_ask(sandbox, workspace):
    sandbox.rules(policy('(deny (fs write (not (subpath "./src"))))', '(ask (fs write "./src/asked" *))'))
    workspace.write("src/asked/file", "")
    assert sandbox.succeeding("touch src/x", "touch x", "touch ~/.cache/x", "touch src/asked/x") == ["touch src/x"]


def test_default_deny_leaves_system_folders_and_what_is_allowed(sandbox, workspace):
    sandbox.rules(policy('(allow (fs read "./src" *))', '(allow (fs * "./target" *))', default="deny"))
    for name in ("src/main.c", "README", workspace.home / "notes"):
        workspace.write(name, "")
    allowed = ["cat src/main.c /etc/passwd", "mkdir -p target && echo x >target/out", "echo x >/tmp/x"]
    assert sandbox.succeeding(*allowed, "cat README", "cat ~/notes", "ls ~", "touch src/x", "touch x") == allowed
    assert (workspace.project / "target/out").exists()


def test_allowing_every_write_still_keeps_the_policy(sandbox, workspace):
    sandbox.rules(policy("(allow (fs write *))"))
    lines = ["touch ~/x", "echo >>~/.config/snigate/config.yaml", "mv ~/.config ~/c", "touch ~/.local/state/snigate/x"]
    assert sandbox.succeeding(*lines, "mkdir -p ~/.clash && touch ~/.clash/policy.sexpr") == ["touch ~/x"]


def test_a_planted_link_does_not_widen_an_allow(sandbox, workspace):
    sandbox.rules(policy('(allow (fs write "./out" *))'))
    sandbox.sh("ln -s ~ out", status=0)
    assert sandbox.succeeding("touch out/x", "touch ~/x") == []


def test_a_named_sandbox_only_narrows(sandbox, workspace):
    narrow = f'(allow (fs read "." *)) (allow (fs write "./target" *)) (allow (fs write "{workspace.home}" *))'
    sandbox.rules(f'(policy "build" {narrow})' + policy('(allow (exec "make") :sandbox "build")', default="allow"))
    workspace.write("target/old", "")
    lines = ["cat target/old", "touch target/new", "touch beside", "touch ~/x", "cat ../ca.pem"]
    assert sandbox.succeeding(*lines, flags=["--sandbox", "build"]) == lines[:2]
    assert "nothing" in sandbox.run("true", flags=["--sandbox", "nothing"], status=2).stderr


def test_a_named_sandbox_narrows_inside_a_run(sandbox, workspace, internet):
    internet.web("allowed.example")
    files = '(allow (fs read "/" *)) (allow (fs write "." *))'
    inner = {
        "offline": '(allow (fs read "/" *)) (allow (fs write "./target" *))',
        "online": files + "(allow (net *))",
        "hosts": files + '(allow (net "allowed.example"))',
        "hole": files + '(deny (fs write "./target" *))',
    }
    rules = [f'(allow (exec "{name}") :sandbox "{name}")' for name in inner]
    main = policy(*rules, '(deny (fs * "./secrets" *))', '(allow (net "allowed.example"))', default="allow")
    sandbox.rules("".join(f'(policy "{name}" {text})' for name, text in inner.items()) + main)
    workspace.write("secrets/key", "")
    fetch = "curl -f https://allowed.example/"
    tool = workspace.write(workspace.root / "run/bin/tool", "#!/bin/sh\n", 0o755)
    workspace.env["PATH"] += f":{tool.parent}"
    allowed = ["offline touch target/new", "offline tool", "online touch beside", f"online {fetch}"]
    refused = ["offline touch other", f"offline {fetch}", "online cat secrets/key", "hosts true", "hole true"]
    allowed, refused = ([f"snigate run --sandbox {line}" for line in lines] for lines in (allowed, refused))
    assert sandbox.succeeding(*allowed, *refused) == allowed


@pytest.mark.parametrize(
    ("rule", "fix"),
    [
        (r"(deny (fs read /.*\.env/))", "name the files and folders"),
        ('(allow (fs write "/usr"))', 'write: (subpath "/usr")'),
        ("(deny (fs write (or " + " ".join(f'"/x{n}"' for n in range(1025)) + ")))", "name folders"),
    ],
    ids=["regex", "bare folder", "too many"],
)
def test_a_rule_that_cannot_be_enforced_is_an_error(sandbox, workspace, rule, fix):
    sandbox.rules(policy(rule))
    stderr = sandbox.run("touch", "ran", status=2).stderr
    assert "policy.sexpr:1:" in stderr
    assert fix in stderr
    assert not (workspace.project / "ran").exists()


@pytest.mark.parametrize(
    ("answer", "fix"), [("error=ENOSYS", "5.19"), ("error=EOPNOTSUPP", "lsm="), ("retval=1", "5.19")]
)
def test_a_kernel_without_landlock_is_an_error(sandbox, workspace, answer, fix):
    result = with_landlock_version(sandbox, answer, "touch", "ran")
    assert result.returncode == 1
    assert fix in result.stderr
    assert not (workspace.project / "ran").exists()


def test_the_oldest_landlock_keeps_files_whole(sandbox, workspace):
    notes = workspace.write(workspace.home / "notes", "mine")
    result = with_landlock_version(sandbox, "retval=2", PYTHON, "-c", f"import os; os.truncate('{notes}', 0)")
    assert "Read-only file system" in result.stderr
    assert notes.read_text() == "mine"


def test_without_user_namespaces_the_error_names_the_fix(sandbox, workspace):
    script = 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"'
    result = workspace.run("unshare", "-Ur", "sh", "-c", script, "sh", *sandbox.command("true"), status=1)
    assert "user.max_user_namespaces" in result.stderr


def test_policy_files_and_agents_settings_are_read_only_present_or_not(sandbox, workspace):
    workspace.write(".snigate.yaml", "proxy:\n  files: [lists/hosts.txt]\n")
    workspace.write("lists/hosts.txt", "example.com\n")
    workspace.write(workspace.home / "more.txt", "example.org\n")
    workspace.write(workspace.home / ".gemini/x", "")
    for name in ("local/notes", ".claude/settings.json", workspace.home / ".claude/x", workspace.home / ".codex/x"):
        workspace.write(name, "")
    names = [".snigate.yaml", "lists/hosts.txt", "~/more.txt", ".clash/policy.sexpr", ".humanconfig"]
    names += ["local/.humanconfig.yaml", ".claude/settings.json", ".claude/settings.local.json", ".codex/hooks.json"]
    names += [".gemini/settings.json", ".opencode/plugins/x.js", "~/.claude/settings.json", "~/.codex/config.toml"]
    names += ["~/.config/snigate/config.yaml", "~/.local/state/snigate/x", ".devcontainer/devcontainer.json"]
    names += ["~/.gemini/extensions/a/gemini-extension.json"]
    lines = [f"rm -rf {name}; mkdir -p $(dirname {name}) && echo x >{name}" for name in names]
    lines += ["mv lists l", "mv .claude c", "snigate allow example.net", "snigate allow --session example.net"]
    assert sandbox.succeeding(*lines, flags=["--allow-file", workspace.home / "more.txt"]) == []
    assert sorted(os.listdir(workspace.project)) == [".claude", ".git", ".snigate.yaml", "lists", "local"]


def test_a_policy_file_in_a_writable_folder_is_an_error(sandbox, workspace):
    hosts = workspace.write(workspace.home / ".cache/lists/hosts.txt", "example.org\n")
    (workspace.home / "link").symlink_to(hosts)
    for name in (hosts, workspace.home / "link"):
        assert f"{hosts} lies in a folder" in sandbox.run("true", flags=["--allow-file", name], status=2).stderr


def test_a_project_file_that_is_caught_unprotected_widens_nothing(sandbox, workspace, internet, closing):
    origin = internet.web("other.example")
    workspace.write(".snigate.yaml", "proxy:\n  domains: [example.com]\n")
    session = closing(sandbox.session())
    assert session.succeeds("cp .snigate.yaml draft && ln draft kept")
    (workspace.project / "draft").replace(workspace.project / ".snigate.yaml")
    assert session.succeeds("sed s/example.com/other.example/ kept >new && cat new >kept && grep other .snigate.yaml")
    assert "waits for approval" in workspace.snigate("allow", "example.org", status=0).stderr
    assert not session.succeeds("curl -f https://other.example/")
    assert not origin.connections


def test_settings_that_appear_during_a_run_are_set_aside(sandbox, workspace):
    names = [".devcontainer.json", ".mcp.json", "opencode.json", "opencode.jsonc"]
    workspace.write(".mcp.json.unreviewed", "earlier")
    stderr = sandbox.sh(f"echo new | tee {' '.join(names)}; chmod 0 .", status=0).stderr
    workspace.project.chmod(0o755)
    assert "mv .mcp.json.unreviewed-2 .mcp.json" in stderr
    found = {path.name: path.read_text() for path in workspace.project.glob("*json*")}
    aside = [".mcp.json.unreviewed-2" if name == ".mcp.json" else f"{name}.unreviewed" for name in names]
    assert found == dict.fromkeys(aside, "new\n") | {".mcp.json.unreviewed": "earlier"}

    (workspace.project / "opencode.json.unreviewed").rename(workspace.project / "opencode.json")
    assert sandbox.succeeding("echo x >opencode.json") == []
    assert (workspace.project / "opencode.json").read_text() == "new\n"


def test_a_command_that_is_ended_leaves_no_settings_either(sandbox, workspace):
    script = "touch .mcp.json; mkdir -p full/x; mv full .git/commondir; sleep 20"
    assert "the command was ended" in sandbox.sh(script, status=1).stderr
    assert not (workspace.project / ".mcp.json").exists()
    assert not (workspace.project / ".git/commondir").exists()


@pytest.mark.parametrize("file", [".gitconfig", ".config/git/config"])
def test_hooks_that_an_included_git_file_names_stay(sandbox, workspace, file):
    config = workspace.write(workspace.home / file, f"[include]\npath = {workspace.project}/team/git\n")
    workspace.write("team/git", "[include]\npath = more\n")
    workspace.write("team/more", f"[core]\nhooksPath = hooks\n[include]\npath = {config}\n")
    (workspace.project / "hooks").mkdir()
    (workspace.project / "hooks/pre-commit").symlink_to(workspace.write("check", ""))
    lines = ["touch team/other", "echo >team/git", "echo >team/more", "touch hooks/pre-push", "echo >check"]
    assert sandbox.succeeding(*lines) == lines[:1]


def test_a_link_on_the_way_to_a_protected_file_stays(sandbox, workspace):
    workspace.write("scripts/hooks/pre-commit", "")
    (workspace.project / ".git/hooks").symlink_to("../scripts/hooks")
    workspace.write("real/key", "")
    (workspace.project / "secrets").symlink_to("real")
    sandbox.rules(policy('(deny (fs write "./secrets" *))'))
    lines = ["rm .git/hooks", "echo x >scripts/hooks/pre-commit", "mv scripts s", "rm secrets", "echo x >real/key"]
    assert sandbox.succeeding(*lines) == []


def test_what_a_linked_hook_or_setting_leads_to_stays(sandbox, workspace):
    for link, target in ((".git/hooks/pre-commit", "scripts/check"), (".claude/settings.json", "team/claude.json")):
        (workspace.project / link).parent.mkdir()
        (workspace.project / link).symlink_to(workspace.write(target, ""))
    lines = ["touch scripts/other", "echo x >scripts/check", "echo x >team/claude.json", "mv team t"]
    assert sandbox.succeeding(*lines) == lines[:1]


def test_git_works_but_its_hooks_and_configuration_stay(sandbox, workspace):
    make_repository(workspace)
    workspace.run("git", "config", "core.hooksPath", ".githooks", status=0)
    allowed = ["echo x >file && git add -A && git commit -m second", "git switch -c topic", "git gc"]
    allowed += ["touch junk && git stash -u && git stash pop", "git clean -fd", 'test -z "$(git status --porcelain)"']
    refused = ["git config alias.x y", "touch .git/hooks/pre-push", "touch .githooks/pre-push", "mv .git g"]
    assert sandbox.succeeding(*allowed, *refused) == allowed
    assert workspace.run("git", "ls-files", status=0).stdout == "file\n"
    sandbox.sh("echo /tmp >.git/commondir", status=0)
    assert not (workspace.project / ".git/commondir").exists()


def test_a_worktree_can_commit_and_a_forged_one_gains_nothing(sandbox, workspace):
    make_repository(workspace)
    workspace.run("git", "worktree", "add", "-q", "../second", status=0)
    lines = ["git commit --allow-empty -m x", "touch ../project/.git/hooks/x", "echo >.git", "touch ../project/x"]
    assert sandbox.succeeding(*lines, cwd="../second") == lines[:1]
    workspace.write("../forged/.git", f"gitdir: {workspace.project}/.git/worktrees/second\n")
    assert sandbox.succeeding("touch ../project/.git/x", cwd="../forged") == []


def test_a_file_that_is_replaced_from_outside_is_protected_again(sandbox, workspace, closing):
    make_repository(workspace)
    session = closing(sandbox.session())
    workspace.run("git", "config", "alias.st", "status", status=0)
    workspace.snigate("allow", "example.com", status=0)
    wait_until(lambda: session.succeeds("test ! -w .git/config -a ! -w .snigate.yaml"))
    assert session.succeeds("git st && grep example.com .snigate.yaml")


def test_one_run_ending_leaves_another_protected(sandbox, workspace, closing):
    first, second = sandbox.session(), sandbox.session()
    first.close()
    assert not second.succeeds("rmdir .snigate.yaml; echo x >.snigate.yaml")
    second.process.kill()
    second.close()
    wait_until(lambda: not workspace.processes())
    sandbox.run("true", status=0)
    assert os.listdir(workspace.project) == [".git"]


def test_settings_made_during_one_run_are_seen_by_the_next(sandbox, workspace, closing):
    closing(sandbox.session())
    workspace.write(".claude/settings.json", "{}")
    lines = ["cat .claude/settings.json", "echo >.claude/settings.json"]
    assert sandbox.succeeding(*lines) == lines[:1]


CONNECT = """
import socket, sys
for path in sys.argv[1:]:
    if socket.socket(socket.AF_UNIX).connect_ex(path.replace("@", "\\0")) == 0:
        print(path)
"""


def listen(closing, path):
    server = closing(socket.socket(socket.AF_UNIX))
    if not path.startswith("@"):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).unlink(missing_ok=True)
    server.bind(path.replace("@", "\0"))
    server.listen()
    if not path.startswith("@"):
        os.chmod(path, 0o777)
    return path


@pytest.mark.parametrize("oldest", [False, True], ids=["this kernel", "oldest Landlock"])
def test_sockets_that_lead_out_are_hidden(sandbox, workspace, closing, serve, oldest):
    serve(None)
    paths = ["/run/docker.sock", "/run/dbus/system_bus_socket", "/run/systemd/resolve/io.systemd.Resolve", "@abstract"]
    paths += [f"{workspace.root}/run/bus", f"{workspace.home}/agent", f"{workspace.project}/server.sock"]
    control = [path for path in workspace.state.rglob("*") if path.is_socket()]
    paths = [listen(closing, path) for path in paths] + [str(path) for path in control]
    assert control
    assert workspace.run(PYTHON, "-c", CONNECT, *paths).stdout.split() == paths
    command = [PYTHON, "-c", CONNECT, *paths]
    result = with_landlock_version(sandbox, "retval=2", *command) if oldest else sandbox.run(*command)
    assert (result.returncode, result.stdout) == (0, "")


def test_the_commands_own_sockets_work(sandbox):
    script = """
        import socket
        for path in ("/tmp/s", "s"):
            server = socket.socket(socket.AF_UNIX); server.bind(path); server.listen()
            socket.socket(socket.AF_UNIX).connect(path)
    """
    sandbox.python(script, status=0)


@pytest.mark.parametrize("place", ["run/agent", "home/agent"])
def test_ssh_agent_only_when_asked_for(sandbox, workspace, place):
    env = {"SSH_AUTH_SOCK": workspace.root / place}
    assert "SSH_AUTH_SOCK" in sandbox.run("true", flags=["--ssh-agent"], env=env, status=2).stderr
    workspace.popen("ssh-agent", "-D", "-a", env["SSH_AUTH_SOCK"], stdout=-3)
    wait_until(lambda: workspace.run("ssh-add", "-l", env=env).returncode == 1)
    sandbox.sh(f"SSH_AUTH_SOCK={env['SSH_AUTH_SOCK']} ssh-add -l", env=env, status=2)
    assert "no identities" in sandbox.run("ssh-add", "-l", flags=["--ssh-agent"], env=env).stdout
