"""`snigate allow` and `snigate deny`."""

import json
import shlex
import socket
import subprocess
from pathlib import Path

import pytest

PROJECT = ".snigate.yaml"


@pytest.fixture
def in_force(snigate):
    """The verdict of the approved policy."""

    def run(host):
        answer = json.loads(snigate("check", "--json", host).stdout)
        return answer.get("in_force", answer["verdict"])

    return run


@pytest.fixture
def approved(workspace, snigate):
    def write(content, name=PROJECT):
        path = workspace.write(name, content)
        snigate("trust", "--yes", status=0)
        return path

    return write


def fetch(workspace, gate, name):
    return workspace.run("curl", "-sS", "-x", gate.proxy_url, f"https://{name}/").returncode == 0


def test_the_first_allow_makes_the_file(workspace, snigate, in_force):
    snigate("allow", "A.example.", "*.bücher.example", "--preset", "go", "--", "-odd.example", status=0)
    snigate("deny", "x.xn--bcher-kva.example", status=0)
    assert "already in" in snigate("allow", "a.example", status=0).stdout
    assert (workspace.project / PROJECT).read_text() == (
        "proxy:\n  presets:\n    - go\n"
        '  domains:\n    - a.example\n    - "*.xn--bcher-kva.example"\n    - "-odd.example"\n'
        "  deny:\n    - x.xn--bcher-kva.example\n"
    )
    assert [in_force(host) for host in ("a.example", "sum.golang.org", "x.bücher.example")] == [
        "allow",
        "allow",
        "deny",
    ]


def test_a_windows_file_stays_one(snigate, approved):
    text = "# ours\r\nproxy:\r\n  domains:\r\n    - a.example # why\r\n{}\r\n  # never\r\n  deny: [c.example{}]\r\n"
    path = approved(text.format("", "").encode("utf-8-sig"))
    snigate("allow", "b.example", status=0)
    snigate("deny", "d.example", status=0)
    assert path.read_bytes() == text.format("    - b.example\r\n", ", d.example").encode("utf-8-sig")


def test_humans_file_goes_on_holding_the_hosts(workspace, snigate, approved, in_force):
    path = approved("proxy:\n  domains: a.example,b.example\nother: 1\n", ".humanconfig.yaml")
    snigate("allow", "c.example", status=0)
    snigate("deny", "a.example", status=0)
    assert path.read_text() == "proxy:\n  domains: a.example,b.example, c.example\nother: 1\n"
    assert (in_force("c.example"), in_force("a.example")) == ("allow", "deny")


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["*"],
        ["a.example", "https://b.example/"],
        ["--preset", "nope"],
        ["--user", "--session", "a.example"],
        ["a.example\n  enforce: false"],
    ],
)
def test_bad_arguments_change_nothing(workspace, snigate, arguments):
    snigate("allow", *arguments, status=2)
    assert not (workspace.project / PROJECT).exists()


def test_allow_says_what_still_overrides_it(workspace, snigate):
    workspace.write(Path("/etc/snigate/config.yaml"), "proxy:\n  ceiling: [.example, .golang.org, 10.0.0.0/8]\n")
    snigate("deny", "--user", ".a.example", "sum.golang.org", status=0)
    assert "config.yaml:3" in snigate("allow", "x.a.example", status=1).stderr
    assert "sum.golang.org is still refused" in snigate("allow", "--preset", "go", status=1).stderr
    assert "ceiling" in snigate("allow", "b.test", status=1).stderr
    assert "allow --private 10.1.0.0/24" in snigate("allow", "10.1.0.0/24", status=0).stderr


@pytest.mark.parametrize(
    "policy",
    [
        "domains: [a.example]",
        "ask: [b.example, '*.c.example']",
        "mode: blocklist",
        "ports: [22]",
        "mode: blocklist\n  ask: [b.example]",
    ],
)
def test_the_advice_of_a_refusal_lifts_it(snigate, approved, in_force, policy):
    approved(f"proxy:\n  {policy}\n")
    bystander = in_force("bystander.example")
    for host in ("b.example", "x.c.example:8443", "10.0.0.1:5432", "[fd00::1]:22"):
        for _ in range(2):
            if fix := json.loads(snigate("check", "--json", host).stdout).get("fix"):
                snigate(*shlex.split(fix)[1:], status=0)
        assert in_force(host) == "allow"
    assert in_force("bystander.example") == bystander


def test_deny_says_when_nothing_is_enforced(snigate, approved):
    approved("proxy:\n  enforce: false\n")
    assert "still gets through" in snigate("deny", "a.example", status=1).stderr
    snigate("deny", "93.184.216.0/24", status=0)


def test_allow_never_adds_to_a_blocklist(workspace, snigate, approved, in_force):
    workspace.write(workspace.config / "config.yaml", "proxy:\n  mode: blocklist\n  domains: [bad.example]\n")
    approved("proxy:\n  domains: [a.example]\n")
    snigate("allow", "--user", "b.example", status=0)
    assert [in_force(f"{name}.example") for name in ("b", "c", "bad")] == ["allow", "deny", "deny"]


def test_allow_approves_no_other_change(workspace, snigate, in_force):
    snigate("allow", "a.example", status=0)
    workspace.write(PROJECT, "proxy:\n  domains: [a.example, planted.example]\n")
    assert "still waits" in snigate("allow", "b.example", status=0).stderr
    assert (in_force("b.example"), in_force("planted.example")) == ("allow", "deny")


def test_allow_does_not_approve_a_file_at_first_sight(workspace, snigate, in_force):
    workspace.write(PROJECT, "proxy:\n  domains: [planted.example]\n")
    assert "snigate trust" in snigate("allow", "b.example", status=2).stderr
    assert in_force("planted.example") == "none"


@pytest.mark.parametrize("exists", [True, False])
def test_allow_writes_through_no_planted_link(workspace, snigate, exists):
    snigate("allow", "a.example", status=0)
    target = workspace.home / "notes.yaml"
    if exists:
        target.write_text("# mine\n")
    (workspace.project / PROJECT).unlink()
    (workspace.project / PROJECT).symlink_to(target)
    snigate("allow", "b.example")
    assert target.read_text() == "# mine\n" if exists else not target.exists()


def test_the_users_own_link_is_kept(workspace, snigate):
    real = workspace.write(workspace.home / "dotfiles/snigate.yaml", "proxy:\n  domains: []\n")
    workspace.config.mkdir(parents=True)
    (workspace.config / "config.yaml").symlink_to(real)
    snigate("allow", "--user", "a.example", status=0)
    assert real.read_text() == "proxy:\n  domains: [a.example]\n"


@pytest.mark.parametrize("scope", [[], ["--user"]], ids=["one project", "many projects"])
def test_racing_allows_all_count(workspace, in_force, scope):
    names = [f"h{number}.example" for number in range(8)]
    folders = [workspace.root / name if scope else workspace.project for name in names]
    for folder in folders:
        (folder / ".git").mkdir(parents=True, exist_ok=True)
    racers = [
        workspace.popen("snigate", "allow", *scope, name, cwd=folder, stdout=subprocess.DEVNULL)
        for name, folder in zip(names, folders, strict=True)
    ]
    assert [racer.wait(60) for racer in racers] == [0] * len(names)
    assert {in_force(name) for name in names} == {"allow"}


def test_a_session_needs_a_gate(snigate):
    assert "no gate is running" in snigate("allow", "--session", "a.example", status=1).stderr


@pytest.mark.parametrize("scope", [[], ["--user"], ["--session"]], ids=["project", "user", "session"])
def test_a_running_gate_follows_at_once(workspace, snigate, serve, internet, closing, in_force, scope):
    internet.web("b.example")
    snigate("allow", "a.example", status=0)
    gate = serve(None)
    assert not fetch(workspace, gate, "b.example")
    snigate("allow", *scope, "b.example", status=0)
    assert fetch(workspace, gate, "b.example")

    stream = closing(socket.create_connection(gate.proxy_address, 30))
    stream.sendall(b"GET http://b.example/ HTTP/1.1\r\nHost: b.example\r\n\r\n")
    assert b" 200 " in stream.recv(4096)
    assert "cut" in snigate("deny", *scope, "b.example", status=0).stdout
    assert not fetch(workspace, gate, "b.example")

    snigate("allow", *scope, "c.example", status=0)
    gate.stop()
    assert in_force("c.example") == ("deny" if scope == ["--session"] else "allow")


def test_a_users_deny_reaches_the_gates_of_other_projects(workspace, snigate, serve, internet):
    internet.web("a.example")
    snigate("allow", "a.example", status=0)
    gate = serve(None)
    snigate("deny", "--user", "a.example", cwd=workspace.home, status=0)
    assert not fetch(workspace, gate, "a.example")


def test_a_gate_with_a_config_of_its_own(workspace, snigate, serve, internet):
    internet.web("b.example", addresses=[internet.address(internet.PRIVATE)])
    gate = serve({"domains": ["a.example"]})
    assert "in place of that file" in snigate("allow", "--user", "b.example", status=1).stderr
    assert str(gate.config) in snigate("allow", "b.example", status=0).stdout
    assert not fetch(workspace, gate, "b.example")
    snigate("allow", "--private", "b.example", status=0)
    assert fetch(workspace, gate, "b.example")
