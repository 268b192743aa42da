"""What a gate could do if a workload took it over. A preloaded library makes the attempts from inside it."""

import shutil
from pathlib import Path

import pytest

from harness import faults
from harness.clients import tls_outcome

NAME = "api.example.com"


@pytest.fixture(params=[False, True], ids=["root", "user"])
def gate(request, internet, workspace, serve):
    internet.tcp(NAME, 443)
    for folder in (workspace.home / ".ssh", workspace.project, workspace.state / "another-project"):
        workspace.write(folder / "file", "text")
    made = faults.serve_with_faults(workspace, serve, {"domains": [NAME]}, user=request.param, log=None)
    # It says that it listens just before it confines itself; it serves only after.
    assert tls_outcome(made, NAME) == "relayed"
    return made


@pytest.mark.plain_build
def test_the_users_files_are_out_of_reach(workspace, gate):
    files = [*workspace.root.rglob("file"), gate.config]
    attempts = [(action, file) for file in files for action in ("read", "write", "delete")]
    attempts += [("create", folder / "new") for folder in (workspace.home, workspace.project, workspace.state)]
    attempts += [("write", Path("/etc/hosts"))]
    assert [attempt for attempt in attempts if faults.attempt(gate, *attempt)] == []
    assert faults.attempt(gate, "read", Path("/etc/hosts"))


@pytest.mark.plain_build
def test_it_cannot_write_itself_an_approval_or_a_session_rule(workspace, snigate, gate):
    snigate("allow", "--session", "cdn.example.com", status=0, user=gate.status_field("Uid") != "0")
    folders = [path for path in workspace.state.rglob("*") if path.is_dir()]
    assert folders and [folder for folder in folders if faults.attempt(gate, "create", folder / "new")] == []


def test_it_cannot_run_a_program(gate):
    assert (gate.status_field("Seccomp"), gate.status_field("NoNewPrivs")) == ("2", "1")
    assert not faults.attempt(gate, "execute", Path(shutil.which("true")))


def test_reloads_still_work(gate):
    gate.reload({"domains": ["cdn.example.com"]})
    assert tls_outcome(gate, NAME) == "denied"


@pytest.mark.plain_build
def test_the_program_is_hardened(workspace):
    facts = workspace.run("readelf", "-W", "-l", "-d", "--dyn-syms", workspace.programs / "snigate", status=0).stdout
    assert [
        mark for mark in ("PIE", "GNU_RELRO", "BIND_NOW", "__stack_chk_fail", "printf_chk") if mark not in facts
    ] == []
    assert "RWE" not in facts
