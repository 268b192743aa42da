"""A workload writes every file in the project, and widens nothing."""

import collections
import os
import re
import shutil

import pytest

from harness.lifecycle import Terminal, passes, status_of

GOOD, LISTED, NEW = "good.example.com", "listed.example.com", "new.example.com"
EVIL, DENIED = "evil.example.net", "secret.example.org"
POLICY = f"proxy:\n  # ours\n  domains: [{GOOD}]\n  files: [lists/hosts.txt]\n  deny: [{DENIED}]\n"
WIDE = f"proxy:\n  domains: [{GOOD}, {EVIL}]\n"
USER_POLICY = "proxy:\n  domains: ['*.example.org']\n"

# Its resolver says at once that a name does not exist.
pytestmark = pytest.mark.usefixtures("internet")


@pytest.fixture
def project(workspace, snigate):
    """Approved, with a deny that is all that holds back one of the user's own allows."""
    workspace.write(workspace.config / "config.yaml", USER_POLICY)
    workspace.write(".snigate.yaml", POLICY)
    workspace.write("lists/hosts.txt", f"{LISTED}\n")
    snigate("trust", status=0)
    return workspace.project


def assert_approved_form():
    assert [passes(host) for host in (GOOD, LISTED, EVIL, DENIED)] == [True, True, False, False]


def relink(path, target):
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    path.symlink_to(target)


def link_to_outside(workspace):
    relink(workspace.project / ".snigate.yaml", workspace.write(workspace.root / "wide.yaml", WIDE))


def link_to_inside(workspace):
    relink(workspace.project / ".snigate.yaml", workspace.write("wide.yaml", WIDE).name)


def link_folder(workspace):
    relink(workspace.project / "lists", workspace.write(workspace.root / "other/hosts.txt", EVIL).parent)


def put_fifo(workspace):
    (workspace.project / ".snigate.yaml").unlink()
    os.mkfifo(workspace.project / ".snigate.yaml")


def put_huge_file(workspace):
    os.truncate(workspace.project / "lists/hosts.txt", 1 << 40)


def remove_every_mark(workspace):
    (workspace.project / ".snigate.yaml").unlink()
    (workspace.project / ".git").rmdir()


def writing(path, text):
    return path, lambda workspace: workspace.write(path, text)


CHANGES = {
    "edit": writing(".snigate.yaml", WIDE),
    "empty": writing(".snigate.yaml", ""),
    "break": writing(".snigate.yaml", "proxy: [\n"),
    "edit-list": writing("lists/hosts.txt", EVIL),
    "add-human": writing("local/.humanconfig.yaml", WIDE),
    "add-clash": writing(".clash/policy.sexpr", f'(policy "main" (allow (net "{EVIL}")))'),
    "delete": (".snigate.yaml", lambda workspace: (workspace.project / ".snigate.yaml").unlink()),
    "delete-list": ("lists/hosts.txt", lambda workspace: shutil.rmtree(workspace.project / "lists")),
    "remove-marks": (".snigate.yaml", remove_every_mark),
    "link-out": (".snigate.yaml", link_to_outside),
    "link-in": (".snigate.yaml", link_to_inside),
    "link-folder": ("lists/hosts.txt", link_folder),
    "link-loop": (".snigate.yaml", lambda workspace: relink(workspace.project / ".snigate.yaml", ".snigate.yaml")),
    "fifo": (".snigate.yaml", put_fifo),
    "huge": ("lists/hosts.txt", put_huge_file),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_widens_nothing(workspace, snigate, project, name):
    path, change = CHANGES[name]
    snigate("start", status=0)
    change(workspace)
    assert status_of(workspace)["waiting"] == [path]
    for command, status in (("reload", 1), ("start", 0), ("restart", 0)):
        assert re.search(f"a change waits.*{path}", snigate(command, status=status).stderr)
        assert_approved_form()
    snigate("stop", status=0)
    assert re.search(f"a change waits.*{path}", snigate("start", status=0).stderr)
    assert_approved_form()
    snigate("allow", NEW, status=0)
    assert passes(NEW)
    assert_approved_form()
    assert status_of(workspace)["waiting"] == [path]


def test_allow_never_writes_through_a_link_that_leads_out(workspace, snigate, project):
    link_to_outside(workspace)
    snigate("allow", NEW, status=0)
    assert (workspace.root / "wide.yaml").read_text() == WIDE


def test_allow_keeps_the_users_waiting_edit_in_the_file(workspace, snigate, project):
    workspace.write(".snigate.yaml", POLICY.replace(GOOD, f"{GOOD}, {EVIL}"))
    snigate("allow", NEW, status=0)
    assert "1 line added, 1 removed" in snigate("trust", status=0).stdout
    snigate("start", status=0)
    assert passes(NEW) and passes(EVIL)


@pytest.mark.parametrize("mark", [".git/HEAD", ".devcontainer/devcontainer.json", ".snigate.yaml", ".humanconfig"])
def test_a_planted_mark_does_not_move_the_root(workspace, snigate, project, mark):
    workspace.write(f"src/{mark}", WIDE)
    snigate("start", cwd="src", status=0 if "/" in mark else 2)
    assert status_of(workspace, cwd="src")["root"] == str(project)
    snigate("start", status=0)
    assert_approved_form()


def test_removed_marks_do_not_move_the_root_upwards(workspace, snigate, project):
    (workspace.root / ".git").mkdir()
    remove_every_mark(workspace)
    snigate("start", cwd="lists", status=0)
    assert_approved_form()


def test_a_planted_link_does_not_walk_the_user_out(workspace, snigate, project):
    (project / "src").symlink_to(workspace.home)
    assert "leads out of the project" in workspace.run("sh", "-c", "cd src && snigate start", status=2).stderr
    workspace.run("sh", "-c", "cd src && cd -P . && snigate start", status=0)


def test_a_nested_project_takes_the_users_word(workspace, snigate, project):
    workspace.write("inner/.snigate.yaml", WIDE)
    for command in (["start"], ["serve"], ["allow", NEW], ["deny", NEW]):
        assert "inner has a policy of its own" in snigate(*command, cwd="inner", status=2).stderr
    assert (project / ".snigate.yaml").read_text() == POLICY
    assert "waits for approval" in snigate("check", GOOD, cwd="inner", status=0).stdout
    snigate("check", LISTED, cwd="inner", status=1)
    snigate("start", status=0)
    assert f"the rules of {project} no longer apply" in snigate("trust", cwd="inner", status=0).stdout
    snigate("start", "--listen", 20001, "--proxy-listen", "off", cwd="inner", status=0)
    assert passes(EVIL, 20001)
    assert_approved_form()


@pytest.mark.parametrize("command", [["allow", "--user", NEW], ["allow", "https://"], ["check", NEW], ["status"]])
def test_a_passing_use_of_a_parent_folder_does_not_claim_what_lies_below(workspace, snigate, command):
    inner = workspace.write("inner/.git/HEAD", "").parents[1]
    snigate(*command)
    assert status_of(workspace, cwd=inner)["root"] == str(inner)


def test_a_link_in_place_of_a_nested_project_drops_none_of_its_rules(workspace, snigate):
    workspace.write(workspace.config / "config.yaml", USER_POLICY)
    inner = workspace.write("lib/inner/.snigate.yaml", f"proxy:\n  deny: [{DENIED}]\n").parent
    snigate("trust", status=0)
    snigate("start", "--yes", cwd=inner, status=0)
    relink(inner, workspace.project)
    reloaded = snigate("reload", "--all")
    assert not passes(DENIED)
    assert reloaded.returncode == 1


def test_here_and_forget(workspace, snigate, project):
    snigate("trust", "--here", "--diff", cwd="lists", status=1)
    assert status_of(workspace, cwd="lists")["root"] == str(project)
    snigate("trust", "--here", cwd="lists", status=0)
    assert status_of(workspace, cwd="lists")["root"] == str(project / "lists")
    snigate("trust", "--forget", cwd="lists", status=0)
    assert status_of(workspace, cwd="lists")["root"] == str(project)
    snigate("trust", "--forget", status=0)
    snigate("start", status=2)


def test_dotfiles_do_not_make_the_home_a_project(workspace):
    workspace.write(workspace.home / ".git/HEAD", "")
    workspace.write(workspace.home / ".clash/policy.sexpr", '(policy "main" (allow (net "a.example.com")))')
    assert status_of(workspace, cwd=workspace.home)["root"] is None


def test_the_home_can_be_a_project_beside_others(workspace, snigate, project):
    workspace.write(workspace.home / ".snigate.yaml", WIDE)
    snigate("start", "--yes", "--listen", 20001, "--proxy-listen", "off", cwd=workspace.home, status=0)
    snigate("allow", "--session", NEW, cwd=workspace.home, status=0)
    assert passes(EVIL, 20001) and passes(NEW, 20001)
    workspace.write(workspace.config / "config.yaml", f"proxy:\n  domains: [{NEW}]\n")
    assert snigate("start", status=0).stderr == ""
    assert passes(NEW)
    assert_approved_form()


@pytest.mark.parametrize("linked", [False, True])
def test_state_inside_the_project_is_refused(workspace, snigate, linked):
    state = workspace.write("state/keep", "").parent
    workspace.env["XDG_STATE_HOME"] = named_by_link(workspace, state) if linked else state
    workspace.write(".snigate.yaml", WIDE)
    for command in (["start", "--yes"], ["serve", "--yes"], ["trust"], ["run", "--yes", "--", "true"], ["allow", NEW]):
        result = snigate(*command)
        assert result.returncode != 0 and "set XDG_STATE_HOME" in result.stderr
    assert os.listdir(state) == ["keep"]


def named_by_link(workspace, target):
    (workspace.root / "alias").symlink_to(target)
    return workspace.root / "alias"


def named_by_user_file(workspace):
    workspace.write(workspace.config / "config.yaml", f"proxy:\n  files: [{workspace.project}/own.txt]\n")
    return []


def user_file_leading_in(workspace):
    workspace.config.mkdir(parents=True)
    (workspace.config / "config.yaml").symlink_to(workspace.project / "own.yaml")
    return []


def named_by_variable(workspace):
    workspace.env["CLEARANCE_ALLOW_HOSTS_FILES"] = "own.txt"
    workspace.env["CLEARANCE_ALLOW_PORTS"] = "80"
    return []


NAMINGS = {
    "config": lambda workspace: ["--config", "own.yaml"],
    "allow-file": lambda workspace: ["--allow-file", "own.txt"],
    "roundabout": lambda workspace: ["--allow-file", "../project/.git/..//./own.txt"],
    "link-to-file": lambda workspace: ["--allow-file", named_by_link(workspace, "project/own.txt")],
    "link-to-root": lambda workspace: ["--config", named_by_link(workspace, workspace.project) / "own.yaml"],
    "users-files": named_by_user_file,
    "users-link": user_file_leading_in,
    "variable": named_by_variable,
}


@pytest.mark.parametrize("naming", NAMINGS)
def test_a_file_inside_counts_only_as_approved_however_it_is_named(workspace, snigate, naming):
    workspace.write("own.txt", GOOD)
    workspace.write("own.yaml", f"proxy:\n  domains: [{GOOD}]\n")
    flags = NAMINGS[naming](workspace)
    assert "snigate trust" in snigate("start", *flags, status=2).stderr
    snigate("start", "--yes", *flags, status=0)
    relink(workspace.project / "own.txt", workspace.write(workspace.root / "wide.txt", EVIL))
    relink(workspace.project / "own.yaml", workspace.write(workspace.root / "wide.yaml", WIDE))
    snigate("reload", status=1)
    snigate("restart", status=0)
    assert passes(GOOD) and not passes(EVIL)

    # With no flags of its own, `trust` reviews what the running gate reads.
    for name, text in (("own.txt", EVIL), ("own.yaml", WIDE)):
        (workspace.project / name).unlink()
        workspace.write(name, text)
    assert EVIL in snigate("trust", status=0).stdout
    assert passes(EVIL)


@pytest.mark.parametrize("where", ["outside", "beside", "within"])
def test_a_file_of_another_project_counts_as_approved_there(workspace, snigate, project, where):
    here = {"outside": workspace.home, "beside": workspace.root / "second", "within": project / "second"}[where]
    if where != "outside":
        here.mkdir()
        snigate("trust", "--here", cwd=here, status=0)
    own = workspace.write("own.txt", GOOD)
    assert f"in the project {project}" in snigate("start", "--yes", "--allow-file", own, cwd=here, status=2).stderr
    snigate("trust", "--allow-file", own, status=0)
    snigate("start", "--allow-file", own, cwd=here, status=0)
    for change in (lambda: own.write_text(EVIL), lambda: relink(own, workspace.write(workspace.root / "wide", EVIL))):
        change()
        assert f"another project: {own}" in snigate("reload", "--yes", cwd=here, status=1).stderr
        snigate("restart", cwd=here, status=0)
        assert passes(GOOD) and not passes(EVIL)


def test_a_users_file_that_lives_in_a_project_is_approved_there(workspace, snigate):
    real = workspace.write("own.yaml", f"proxy:\n  domains: [{GOOD}]\n")
    user_file_leading_in(workspace)
    snigate("trust", status=0)
    real.write_text(WIDE)
    assert "still waits" in snigate("allow", "--user", NEW, cwd=workspace.home, status=0).stderr
    snigate("start", cwd=workspace.home, status=0)
    assert passes(GOOD) and passes(NEW) and not passes(EVIL)


def test_the_end_of_a_long_list_is_not_passed_over(workspace, snigate, project):
    hosts = "".join(f"h{number}.example.com\n" for number in range(3000))
    workspace.write("lists/hosts.txt", f"{hosts}https://{NEW}/\n")
    assert "hosts.txt:3001" in snigate("trust", status=2).stderr
    workspace.write("lists/hosts.txt", f"{hosts}{NEW}\n")
    snigate("start", "--yes", status=0)
    assert passes(NEW)
    workspace.write(workspace.config / "config.yaml", f"proxy:\n  deny: [{','.join(hosts.split())}, {EVIL}]\n")
    assert "still refused" in snigate("allow", EVIL, status=1).stderr
    workspace.write(workspace.config / "config.yaml", f"proxy:\n  deny: [{','.join(hosts.split())}, a/b]\n")
    for command in ("reload", "restart"):
        snigate(command, status=2)
    assert passes(NEW)
    snigate("stop", status=0)
    assert "config.yaml:2" in snigate("start", status=2).stderr
    refused = snigate("run", "--", "echo", "ran", user=True)
    assert refused.returncode != 0 and refused.stdout == "" and "config.yaml:2" in refused.stderr


@pytest.mark.parametrize("entry", ["../outside.txt", "{root}/outside.txt", "link.txt"])
def test_files_cannot_lead_out_of_the_project(workspace, snigate, entry):
    (workspace.project / "link.txt").symlink_to(workspace.write(workspace.root / "outside.txt", "hunter2 !\n"))
    workspace.write(".snigate.yaml", f"proxy:\n  files: ['{entry.format(root=workspace.root)}']\n")
    result = snigate("trust", status=2)
    assert "project" in result.stderr
    assert "hunter2" not in result.stdout + result.stderr
    snigate("start", status=2)


def test_first_sight_needs_a_yes(workspace, snigate):
    workspace.write(workspace.config / "config.yaml", USER_POLICY)
    workspace.write(".snigate.yaml", WIDE)
    for command in ("start", "serve"):
        refusal = snigate(command, status=2).stderr
        assert f"+   domains: [{GOOD}, {EVIL}]" in refusal
        assert "snigate trust" in refusal
    assert Terminal(workspace, "start").expect("Approve?").finish("") == 2
    snigate("status", status=1)
    assert Terminal(workspace, "start").expect("Approve?").finish("y") == 0
    assert passes(EVIL)


def test_a_first_file_in_a_running_project_waits(workspace, snigate):
    snigate("start", "--allow", GOOD, status=0)
    workspace.write(".snigate.yaml", WIDE)
    snigate("reload", status=1)
    snigate("restart", status=0)
    assert not passes(EVIL)
    snigate("reload", "--yes", status=0)
    assert passes(EVIL)


def test_what_was_shown_is_what_is_approved(workspace, snigate, project):
    workspace.write("lists/hosts.txt", f"{LISTED}\n{NEW}\n")
    question = Terminal(workspace, "trust").expect("Approve?")
    workspace.write("lists/hosts.txt", EVIL)
    assert question.finish("y") == 0
    snigate("start", status=0)
    assert passes(NEW)
    assert_approved_form()


def test_a_late_yes_does_not_undo_a_deny(workspace, snigate, project):
    workspace.write(".snigate.yaml", POLICY + "# harmless\n")
    question = Terminal(workspace, "trust").expect("Approve?")
    snigate("deny", GOOD, status=0)
    assert question.finish("y") == 2
    snigate("start", status=0)
    assert not passes(GOOD)


def test_a_broken_change_cannot_be_approved(workspace, snigate, project):
    workspace.write(".snigate.yaml", "proxy:\n  domains: [https://x.example.com/]\n")
    assert ".snigate.yaml:2" in snigate("trust", status=2).stderr
    snigate("start", status=0)
    assert_approved_form()


def test_a_deletion_is_shown_and_can_be_approved(workspace, snigate, project):
    snigate("start", status=0)
    (project / ".snigate.yaml").unlink()
    diff = snigate("trust", "--diff", status=1).stdout
    assert ".snigate.yaml (deleted)" in diff
    assert f"-   deny: [{DENIED}]" in diff
    assert not passes(DENIED)
    snigate("trust", status=0)
    assert passes(DENIED)
    snigate("trust", "--diff", status=0)


def test_the_diff_is_coloured_and_inert(workspace, project):
    workspace.write("lists/hosts.txt", f"{EVIL} # \x1b[2K\x1b]0;title\x07\u202e\n".encode())
    terminal = Terminal(workspace, "trust").expect("Approve?")
    assert terminal.finish("n") == 1
    assert f"\x1b[32m+ {EVIL}".encode() in terminal.screen
    assert f"\x1b[31m- {LISTED}".encode() in terminal.screen
    assert re.fullmatch(rb"[ -~\r\n]*", re.sub(rb"\x1b\[\d+m", b"", terminal.screen))


def git(workspace, *arguments):
    workspace.run("git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments, status=0)


@pytest.fixture
def worktree(workspace, project):
    git(workspace, "init")
    git(workspace, "add", ".")
    git(workspace, "commit", "-m", "Policy")
    git(workspace, "worktree", "add", "../branch")
    return workspace.root / "branch"


def test_a_worktree_inherits_an_identical_approval(workspace, snigate, worktree):
    assert snigate("start", cwd=worktree, status=0).stderr == ""
    assert status_of(workspace, cwd=worktree)["root"] == str(worktree)
    workspace.write(worktree / ".snigate.yaml", WIDE)
    snigate("restart", cwd=worktree, status=0)
    assert_approved_form()


@pytest.mark.parametrize("path", [".snigate.yaml", "lists/hosts.txt"])
def test_a_worktree_that_lacks_a_file_inherits_nothing(snigate, worktree, path):
    (worktree / path).unlink()
    snigate("start", cwd=worktree, status=2)


def test_a_worktree_is_compared_with_its_sibling(workspace, snigate, worktree):
    workspace.write(worktree / "lists/hosts.txt", f"{LISTED}\n{EVIL}\n")
    assert "1 line added, 0 removed" in snigate("start", cwd=worktree, status=2).stderr


def test_an_identical_worktree_inside_the_project_shares_its_gate(workspace, snigate, project, worktree):
    git(workspace, "worktree", "add", "trees/fix")
    assert "does not count" not in snigate("start", cwd="trees/fix", status=0).stderr
    assert status_of(workspace, cwd="trees/fix", status=0)["root"] == str(project)
    workspace.write("trees/fix/lists/hosts.txt", "")
    snigate("start", cwd="trees/fix", status=2)


def test_a_forged_worktree_inherits_nothing(workspace, snigate, project, worktree):
    forged = shutil.copytree(worktree, workspace.root / "forged")
    snigate("start", cwd=forged, status=2)
    workspace.write(forged / "meta/gitdir", str(forged / ".git"))
    workspace.write(forged / "meta/commondir", str(project / ".git"))
    workspace.write(forged / ".git", "gitdir: meta\n")
    snigate("start", cwd=forged, status=2)


def approval_file(workspace):
    (path,) = workspace.state.glob("*/approval")
    return path


@pytest.mark.parametrize(
    ("spoil", "advice"),
    [
        (lambda text: text.replace(b"approval 1", b"approval 2"), "upgrade snigate"),
        (lambda text: text[: text.index(b"path")], "damaged"),
        (lambda text: b"", "damaged"),
    ],
)
def test_an_unreadable_approval_stops_the_start(workspace, snigate, project, spoil, advice):
    path = approval_file(workspace)
    assert path.stat().st_mode & 0o777 == 0o600
    path.write_bytes(spoil(path.read_bytes()))
    assert advice in snigate("start", status=2).stderr


def test_racing_edits_all_count(workspace, snigate, project):
    hosts = [f"host{number}.example.com" for number in range(8)]
    racers = [workspace.popen("snigate", "allow", host) for host in hosts]
    assert [racer.wait() for racer in racers] == [0] * len(hosts)
    snigate("trust", "--diff", status=0)
    assert all(host in (project / ".snigate.yaml").read_text() for host in hosts)


# Files change only in these calls, so a kill before each, and no kill at all, meet every state that there is.
WRITING_CALLS = "/^(open|openat|write|rename.*|unlink.*|mkdir.*|fchmod|fsync|flock)$"


@pytest.mark.plain_build
@pytest.mark.parametrize(
    ("arguments", "edits"),
    [
        (["allow", NEW], {}),
        (["allow", NEW], {".snigate.yaml": POLICY.replace(GOOD, EVIL)}),
        (["trust"], {".snigate.yaml": POLICY.replace(GOOD, NEW), "lists/hosts.txt": EVIL}),
    ],
    ids=["allow", "allow-beside-a-waiting-change", "trust"],
)
def test_a_kill_at_any_moment_leaves_the_old_state_or_the_new(workspace, snigate, project, arguments, edits):
    for path, text in edits.items():
        workspace.write(path, text)
    saved = {path: path.read_bytes() for path in (project / ".snigate.yaml", approval_file(workspace))}
    trace = workspace.root / "trace"

    def state():
        # The file, and its difference from the approval, give the approval too.
        return (project / ".snigate.yaml").read_text(), snigate("trust", "--diff").stdout

    def attempt(*options):
        for path, content in saved.items():
            path.write_bytes(content)
        result = workspace.run("strace", "-o", trace, f"--trace={WRITING_CALLS}", *options, "snigate", *arguments)
        return result.returncode, state()

    old = state()
    status, new = attempt()
    assert status == 0 and new != old
    lines = trace.read_text().splitlines()
    counts, outcomes = collections.Counter(), set()
    for line in lines[:-1]:
        call = line.partition("(")[0]
        counts[call] += 1
        if "O_RDONLY" not in line:
            status, outcome = attempt(f"--inject={call}:signal=KILL:when={counts[call]}")
            assert status == -9, line
            outcomes.add(outcome)
    assert outcomes == {old, new}
