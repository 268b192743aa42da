"""The harness itself: other tests prove nothing if its mocks cannot be reached, or its seal leaks."""

import socket

import pytest

from harness import USER_ID, Workspace, dns


def test_nothing_leads_out():
    assert [name for _, name in socket.if_nameindex()] == ["lo"]


@pytest.mark.parametrize("family", ["-4", "-6"])
def test_host_and_container_reach_an_origin(workspace, internet, container, family):
    origin = internet.web("a.example.com", [internet.address(), internet.address(internet.PUBLIC6)])
    for run in (workspace.run, container.run):
        for scheme in ("http", "https"):
            result = run("curl", "-sS", family, f"{scheme}://a.example.com/x", status=0, user=True)
            assert result.stdout == "hello from a.example.com\n"
    assert [connection.sni for connection in origin.used] == [None, "a.example.com"] * 2
    assert origin.used[-1].peer in (container.address, container.address6)
    assert internet.dns.asked("a.example.com")


@pytest.mark.parametrize("tcp", [False, True])
def test_resolver_answers_and_records(internet, tcp):
    internet.dns.set("*.example.com", "192.0.2.1")
    server = (internet.RESOLVER, 53)
    assert dns.ask(server, "a.b.example.com", tcp=tcp).addresses == ["192.0.2.1"]
    assert dns.ask(server, "example.org", tcp=tcp).rcode == dns.NXDOMAIN
    assert [query.name for query in internet.dns.queries] == ["a.b.example.com", "example.org"]


def test_silent_addresses_give_no_answer(internet):
    for address in (internet.SILENT, internet.SILENT6):
        with pytest.raises(TimeoutError):
            socket.create_connection((address, 443), 0.2)


def test_user_has_no_privileges(workspace):
    result = workspace.run("sh", "-c", "id -u; grep CapEff /proc/self/status; touch file ~/file", user=True, status=0)
    assert result.stdout.split() == [str(USER_ID), "CapEff:", "0" * 16]


def test_git_pushes_over_ssh(internet, container):
    server = internet.git("git.example.com")
    script = f"git init -q && git commit -q --allow-empty -m first && git push -q {server.url} HEAD:main"
    container.run("sh", "-c", script, status=0, user=True)
    assert server.branches() == ["main"]


def test_a_sanitizer_report_fails_the_test():
    workspace = Workspace()
    workspace.run("sh", "-c", "echo 'a.c:1:1: runtime error: overflow' >&2")
    with pytest.raises(AssertionError, match="overflow"):
        workspace.close()
