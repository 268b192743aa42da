"""`snigate run` and the network."""

import socket

import pytest
from sandboxed import PYTHON, sandbox_fixture  # noqa: F401

from harness import PATIENCE, Origin, WebOrigin, wait_until
from harness.origins import reset

# Prints each ADDRESS/PORT that echoes, over TCP or UDP. A hang is a failure.
ECHOES = """
import contextlib, socket, sys
for word in sys.argv[2:]:
    host, port = word.split("/")
    family, kind, _, _, address = socket.getaddrinfo(host, port, type=getattr(socket, sys.argv[1]))[0]
    with socket.socket(family, kind) as client, contextlib.suppress(ConnectionError):
        client.settimeout(8)
        client.connect(address)
        client.send(b"ping")
        if client.recv(4) == b"ping":
            print(word)
"""


def echoing(runner, *targets, kind="SOCK_STREAM"):
    return runner.run(PYTHON, "-c", ECHOES, kind, *targets, status=0).stdout.split()


def test_curl_and_fetch_reach_allowed_names(sandbox, internet):
    internet.web("allowed.example")
    internet.web("six.example", addresses=[internet.address(internet.PUBLIC6)])
    internet.web("ports.example", http=8080, https=8443)
    sandbox.allow("allowed.example", "six.example", "ports.example:8080", "ports.example:8443")
    hosts = ["allowed.example"] * 2 + ["six.example"] * 2 + ["ports.example:8080", "ports.example:8443"]
    urls = [f"{scheme}://{host}/" for scheme, host in zip(["http", "https"] * 3, hosts, strict=True)]
    expected = "".join(f"hello from {host}\n" for host in hosts)
    result = sandbox.run("curl", "-fsS", *urls, env={"https_proxy": "http://127.0.0.1:19999"}, status=0)
    assert (result.stdout, result.stderr) == (expected, "")
    script = "for (const url of process.argv.slice(1)) process.stdout.write(await (await fetch(url)).text())"
    assert sandbox.run("node", "--input-type=module", "-e", script, *urls, status=0).stdout == expected


def test_git_over_ssh_and_https(sandbox, workspace, internet):
    server, web = internet.git("git.example"), internet.web("git.example")
    workspace.run("sh", "-c", "git init -q -b main && git commit -q --allow-empty -m first", status=0)
    sandbox.allow("git.example")
    refused = sandbox.run("git", "push", server.url, "main", status=128)
    assert "snigate allow git.example:22" in refused.stderr
    sandbox.run("git", "push", server.url, "main", flags=["--allow", "git.example:22"], status=0)
    assert server.branches() == ["main"]

    workspace.run("git", "update-server-info", cwd=server.repository, status=0)
    for path in filter(lambda path: path.is_file(), server.repository.rglob("*")):
        web.routes[f"/r/{path.relative_to(server.repository)}"] = (200, {}, path.read_bytes())
    web.routes["/r/info/refs?service=git-upload-pack"] = web.routes["/r/info/refs"]
    assert "first" in sandbox.sh("git clone -q https://git.example/r && git -C r log", status=0).stdout


def test_ssh_reads_its_system_configuration(sandbox):
    sandbox.run("ssh", "-G", "git.example", status=0)


def test_a_refusal_is_reported_at_the_end_and_logged(sandbox, workspace, internet):
    origin = internet.web("refused.example")
    internet.tcp("allowed.example", 5432)
    sandbox.allow("allowed.example")
    stderr = sandbox.sh("curl -s https://refused.example/; curl -s http://allowed.example:5432/").stderr
    assert stderr.splitlines() == [
        "snigate: refused refused.example, allowed.example; see `snigate denied`",
        "  to allow it: snigate allow refused.example",
    ]
    denied = workspace.snigate("denied").stdout
    assert "refused.example" in denied
    assert "allowed.example:5432" in denied
    assert not origin.connections
    assert not internet.dns.asked("refused.example")


def test_every_other_way_out_is_closed(sandbox, workspace, internet, closing):
    four, six = internet.address(), internet.address(internet.PUBLIC6)
    origins = [internet.tcp("allowed.example", port, addresses=[four, six]) for port in (22, 853, 8080)]
    origins.append(closing(Origin(["127.0.0.1", "::1", internet.HOST], 8080)))
    datagrams = closing(internet.socket(socket.AF_INET6, socket.SOCK_DGRAM))
    datagrams.bind(("::", 443))
    sandbox.allow("allowed.example")
    targets = [f"{host}/{port}" for host in ("allowed.example", four, six) for port in (22, 853, 8080)]
    targets += [f"{host}/8080" for host in ("127.0.0.1", "::1", "localhost", internet.HOST, "0.0.0.0")]
    assert echoing(sandbox, *targets, "127.0.0.1/1") == []
    assert echoing(sandbox, f"{four}/443", f"{six}/443", kind="SOCK_DGRAM") == []
    assert not any(origin.connections for origin in origins)
    datagrams.setblocking(False)
    with pytest.raises(BlockingIOError):
        datagrams.recv(1)
    assert echoing(workspace, *targets) == targets


def test_other_kinds_of_socket_and_changes_to_the_network_are_refused(sandbox):
    kinds = ["AF_INET, SOCK_RAW, 1", "AF_INET, SOCK_DGRAM, 1", "AF_PACKET, SOCK_RAW", "AF_VSOCK, SOCK_STREAM"]
    lines = [f"{PYTHON} -c 'from socket import *; socket({kind})'" for kind in ["AF_INET", *kinds]]
    assert sandbox.succeeding(*lines, "nft flush ruleset", "ip link add v0 type veth") == lines[:1]


def test_the_hosts_loopback_is_closed_by_name_too(sandbox, internet, closing):
    origin = closing(WebOrigin(["127.0.0.1"]))
    internet.dns.set("rebound.example", "127.0.0.1")
    sandbox.allow("rebound.example")
    lines = ["curl -f http://rebound.example/", "curl -f --connect-to ::198.18.0.1: http://localhost/"]
    assert sandbox.succeeding(*lines) == []
    assert not origin.connections


@pytest.mark.parametrize("nameserver", ["127.0.0.53", "::1", "OTHER"])
def test_every_resolver_is_the_gate(sandbox, internet, nameserver):
    other, origin = internet.resolver(), internet.web("allowed.example")
    sandbox.allow("allowed.example")
    script = """
        const resolver = new dns.promises.Resolver(); resolver.setServers([process.argv[1]]);
        resolver.resolveTxt("secret.refused.example")
            .catch(() => resolver.resolve4("allowed.example")).then(console.log)
    """
    assert origin.address in sandbox.run("node", "-e", script, nameserver.replace("OTHER", other.address)).stdout
    assert not other.queries
    assert not internet.dns.asked("refused.example")


def test_listed_addresses_are_reached(sandbox, internet):
    four, six = internet.address(), internet.address(internet.PUBLIC6)
    internet.tcp(None, 5432, addresses=[four, six])
    sandbox.allow(f"{four}:5432", f"[{six}]:5432")
    assert echoing(sandbox, f"{four}/5432", f"{six}/5432") == [f"{four}/5432", f"{six}/5432"]


def test_own_servers_work_on_any_port_even_an_allowed_one(sandbox, internet):
    internet.web("allowed.example", http=8080)
    sandbox.allow("allowed.example", "allowed.example:8080")
    script = """
        import socket, urllib.request
        for port in (443, 8080, 19287):
            server = socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True)
            for host in ("127.0.0.1", "::1"):
                socket.create_connection((host, port)).send(b"x")
                assert server.accept()[0].recv(1) == b"x"
            for url in ("https://allowed.example/", "http://allowed.example:8080/"):
                assert urllib.request.urlopen(url).read().startswith(b"hello")
    """
    sandbox.python(script, status=0)


def test_allow_and_deny_take_effect_during_a_run(sandbox, workspace, internet, closing):
    internet.web("later.example", http=8080)
    session = closing(sandbox.session())
    fetch = "curl -f http://later.example:8080/"
    assert not session.succeeds(fetch)
    workspace.snigate("allow", "later.example:8080", status=0)
    assert session.succeeds(fetch)
    workspace.snigate("deny", "--session", "later.example", status=0)
    assert not session.succeeds(fetch)


def test_it_runs_beside_the_projects_gate(sandbox, internet, serve):
    internet.web("allowed.example")
    sandbox.allow("allowed.example")
    serve(None)
    sandbox.run("curl", "-f", "https://allowed.example/", status=0)


@pytest.mark.parametrize(("outside", "inside"), [("127.0.0.1", "::1"), ("::1", "127.0.0.1")])
def test_a_published_port_carries_a_last_reply(sandbox, workspace, outside, inside):
    script = f"""if True:
        import socket
        server = socket.create_server(("{inside}", 1455), family=socket.AF_INET{"6" if ":" in inside else ""})
        print(flush=True)
        client = server.accept()[0]
        client.sendall(client.recv(1) * 1_000_000)
    """
    flags = ["--publish", "8455:1455", "--publish", "8456"]
    process = workspace.popen(*sandbox.command(PYTHON, "-c", script, flags=flags), stdout=-1)
    process.stdout.readline()
    assert "HOST_PORT:1455" in sandbox.run("true", flags=flags, status=1).stderr
    with pytest.raises(ConnectionError), socket.create_connection((outside, 8456), PATIENCE) as unserved:
        unserved.recv(1)
    with socket.create_connection((outside, 8455), PATIENCE) as client:
        client.send(b"x")
        assert client.makefile("rb").read() == b"x" * 1_000_000
    assert process.wait(PATIENCE) == 0


def test_a_published_stream_ends_when_its_half_closed_client_vanishes(sandbox, workspace):
    script = """if True:
        import select, socket
        server = socket.create_server(("127.0.0.1", 8455))
        print(flush=True)
        client = server.accept()[0]
        print(client.recv(1), flush=True)
        poller = select.poll()
        poller.register(client, select.POLLERR)
        poller.poll()
    """
    process = workspace.popen(*sandbox.command(PYTHON, "-c", script, flags=["--publish", "8455"]), stdout=-1)
    process.stdout.readline()
    client = socket.create_connection(("127.0.0.1", 8455), PATIENCE)
    client.shutdown(socket.SHUT_WR)
    process.stdout.readline()
    reset(client)
    assert process.wait(PATIENCE) == 0


def test_session_rules_end_with_the_last_run(sandbox, workspace, internet):
    internet.web("allowed.example")
    fetch = "curl -f https://allowed.example/"
    first, second = sandbox.session(), sandbox.session()
    workspace.snigate("allow", "--session", "allowed.example", status=0)
    first.close()
    assert sandbox.succeeding(fetch) == [fetch]
    second.close()
    assert not list(workspace.state.glob("*/session/*"))

    killed = sandbox.session()
    workspace.snigate("allow", "--session", "allowed.example", status=0)
    killed.process.kill()
    killed.close()
    wait_until(lambda: not workspace.processes())
    assert sandbox.succeeding(fetch) == []


def test_the_command_cannot_stall_the_user_by_holding_locks(sandbox, workspace, snigate, internet, closing):
    internet.web("api.example.com")
    sandbox.allow("api.example.com")
    snigate("start", status=0)
    snigate("deny", "--user", "first.example.com", status=0)
    session = closing(sandbox.session())
    hold_all = 'for path in $(find "$1"); do exec {fd}<$path && flock -n $fd; done; touch held; sleep 600'
    assert session.succeeds(f"bash -c '{hold_all}' bash {workspace.state} &")
    wait_until((workspace.project / "held").exists)
    snigate("deny", "--user", "api.example.com", status=0)
    assert not session.succeeds("curl -f https://api.example.com/")
    assert "api.example.com" in snigate("denied", status=0).stdout
    snigate("restart", status=0)
