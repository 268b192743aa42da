"""Where the helper gets its gate from, who may tell it, and what it does when there is none."""

import urllib.request

import pytest
from setup_support import SUDO, engine_resolver, fetches, ruleset, write

from harness import Origin, wait_until

POLICY = {"domains": ["api.example.com"]}
ALLOWED = "https://api.example.com/"
CONFIG, NOTE = "/etc/snigate/setup.conf", "/run/snigate-host/gate"


@pytest.fixture
def origin(internet):
    return internet.web("api.example.com")


def is_closed(container, origin):
    return not fetches(container, ALLOWED, "--resolve", f"api.example.com:443:{origin.address}")


def project_of(gate):
    request = urllib.request.Request(f"http://127.0.0.1:{gate.port}/id", headers={"Host": "snigate.internal"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return dict(line.split("=", 1) for line in reply.read().decode().splitlines())["project"]


def test_sources_in_their_order(internet, container, serve):
    project = project_of(serve(POLICY))

    def port(*arguments, **env):
        container.run("nft", "flush", "ruleset", status=0)
        return int(container.setup(*arguments, env=env).stderr.split("172.17.0.1:")[1][:5])

    assert port() == 19287
    env = {"HUMAN_PROXY_ADDR": "172.17.0.1:20001"}
    assert port(**env) == 20001
    env["SNIGATE_ADDR"] = "172.17.0.1:20002"
    assert port(**env) == 20002
    write(container, NOTE, f"version=1\nproject={project}\nport=20003\nlater=key\n")
    assert port(**env) == 20003
    write(container, CONFIG, "version=1\ngate=172.17.0.1:20004\n")
    assert port(**env) == 20004
    assert port("172.17.0.1:20005", **env) == 20005


@pytest.mark.parametrize("name", ["host.docker.internal", "host.containers.internal"])
def test_the_host_is_found_in_the_hosts_file(internet, container, serve, origin, name):
    serve(POLICY)
    write(container, "/etc/hosts", f"127.0.0.1 localhost\n{internet.HOST}\tother {name} # the host\n")
    assert f"{internet.HOST}:19287" in container.setup(status=0).stderr
    assert fetches(container, ALLOWED)


def test_a_host_known_to_dns_alone_is_kept_while_the_gate_is_down(internet, container, serve, origin, closing):
    closing(engine_resolver(container)).set("host.docker.internal", internet.HOST)
    assert f"{internet.HOST}:19287" in container.setup(status=1).stderr
    assert is_closed(container, origin)
    serve(POLICY)
    assert fetches(container, ALLOWED)
    assert f"{internet.HOST}:19287" in container.setup(status=0).stderr


def test_a_gate_named_in_dns_survives_a_second_run(internet, container, serve, origin):
    serve(POLICY)
    internet.dns.set("gate.example.com", internet.HOST)
    container.setup("gate.example.com", status=0)
    container.setup(status=0, env=SUDO)
    assert fetches(container, ALLOWED)


def test_with_no_gate_it_closes_and_the_network_returns_with_the_gate(container, serve, origin):
    assert not is_closed(container, origin)
    assert "no network until the gate answers" in container.setup(status=1).stderr
    assert is_closed(container, origin)
    serve(POLICY)
    assert fetches(container, ALLOWED)


def test_only_the_projects_own_gate_is_used(container, serve, origin):
    gate = serve(POLICY, port=20001)
    write(container, NOTE, "version=1\nproject=0123abcd\nport=20001\n")
    assert "another project's" in container.setup(status=1).stderr
    assert is_closed(container, origin)
    with pytest.raises(ConnectionRefusedError):
        container.connect("172.17.0.1", 20001)
    # Nor after a run in which it kept quiet.
    gate.stop()
    container.setup(env=SUDO, status=1)
    gate = serve(POLICY, port=20001)
    assert is_closed(container, origin)
    write(container, NOTE, f"version=1\nproject={project_of(gate)}\nport=20001\n")
    container.setup(status=0)
    assert fetches(container, ALLOWED)


def test_a_listener_that_is_no_gate_gets_no_traffic(container, bridge, origin, closing):
    stranger = closing(Origin([bridge.address], 19287, lambda peer: peer.sendall(peer.recv()[:3])))
    assert "is not a gate" in container.setup(status=1).stderr
    assert is_closed(container, origin)
    assert len(stranger.connections) == 1


@pytest.mark.parametrize(
    ("arguments", "env", "files", "status", "message"),
    [
        (["http://gate"], {}, {}, 2, "write HOST:PORT"),
        (["--direct", "*.example.com"], {}, {}, 2, "is not a name"),
        (["--direct", ",".join(f"s{number}" for number in range(65))], {}, {}, 2, "more than 64"),
        ([], {"SNIGATE_ADDR": "a b"}, {}, 2, "SNIGATE_ADDR"),
        ([], {}, {CONFIG: ("version=1\ndirekt=db\n", 0o644)}, 2, "setup.conf:2: unknown key"),
        ([], {}, {CONFIG: ("version=1\n", 0o666)}, 2, "can be written by others"),
        ([], {}, {NOTE: ("version=1\nproject=a\nport=19287\n", 0o666)}, 2, "mount it read-only"),
        ([], {}, {NOTE + ".old": ("", 0o644)}, 2, "snigate start"),
        (["nowhere.example.com"], {}, {}, 1, "cannot find the address of nowhere.example.com"),
        (["127.0.0.1:19287"], {}, {}, 1, "own address"),
    ],
)
def test_bad_settings_close_the_network(container, serve, origin, arguments, env, files, status, message):
    serve(POLICY)
    for path, (text, mode) in files.items():
        write(container, path, text, mode)
    assert message in container.setup(*arguments, env=env, status=status).stderr
    assert is_closed(container, origin)
    if env:
        container.setup(env=SUDO, status=2)


def test_settings_saved_on_windows_mean_the_same(container):
    write(container, CONFIG, "version=1\ngate=gate.example:1\ndirect=db:5432,cache\n")
    clean = container.setup("check-config", status=0).stdout
    assert "direct=db:5432\n" in clean
    write(container, CONFIG, "\ufeffversion=1\r\n\r\n gate =\tGATE.example:1 # here\r\ndirect=DB:5432, cache")
    assert container.setup("check-config", status=0).stdout == clean


def test_if_configured_skips_only_when_no_gate_is_named(container, origin):
    assert "NOT filtered" in container.setup("--if-configured", status=0).stderr
    assert ruleset(container) == ""
    container.setup("--if-configured", env={"HUMAN_PROXY_ADDR": "172.17.0.1:19287"}, status=1)
    container.setup("--if-configured", status=1)
    assert is_closed(container, origin)


@pytest.mark.parametrize("configured", [False, True])
def test_a_user_with_sudo_cannot_choose(container, serve, configured):
    serve(POLICY, port=20001)
    serve({"mode": "blocklist"}, proxy_port=None, cwd="..")
    if configured:
        write(container, CONFIG, "version=1\n")
    container.setup(env=SUDO | {"SNIGATE_ADDR": "172.17.0.1:20001"}, status=0)
    settled = ruleset(container)
    assert "172.17.0.1:20001" in settled
    for arguments in (["172.17.0.1:19287"], ["--direct", "93.184.216.0/24"], ["--project", "other"]):
        assert "cannot change them" in container.setup(*arguments, env=SUDO, status=2).stderr
    for env in ({}, {"SNIGATE_ADDR": "172.17.0.1:19287"}, {"HUMAN_PROXY_ADDR": "172.17.0.1"}):
        container.setup("--if-configured", env=SUDO | env, status=0)
    assert ruleset(container) == settled


def test_missing_privileges_are_named(container):
    result = container.run("setpriv", "--bounding-set=-net_admin", "snigate-setup", status=1)
    assert "--cap-add NET_ADMIN" in result.stderr
    assert "sudo snigate-setup" in container.setup(user=True, status=1).stderr


def test_it_refuses_the_hosts_own_network(container):
    """A container of the test's own, made to show the setting that only a first namespace has."""
    script = "mount -t tmpfs tmpfs /proc/sys/net/core; touch /proc/sys/net/core/netdev_max_backlog; snigate-setup"
    assert "--network host" in container.run("sh", "-ec", script, status=1).stderr
    assert ruleset(container) == ""


@pytest.mark.parametrize("arguments", [["--bogus"], ["a", "b"], ["verify", "--direct", "db"], ["--direct"]])
def test_bad_usage(container, arguments):
    assert "--help" in container.setup(*arguments, status=2).stderr


def test_a_holder_waits_for_its_own_gate(container, serve, origin):
    project = project_of(gate := serve(POLICY))
    write(container, NOTE, "version=1\nproject=0123abcd\nport=19287\n")
    container.setup("health", status=1)
    holder = container.popen("sh", "-c", "echo $$ >/run/holder; exec snigate-setup hold")
    container.setup("health", "--wait", user=True, status=0)
    assert is_closed(container, origin)
    write(container, NOTE, f"version=1\nproject={project}\nport={gate.port}\n")
    wait_until(lambda: not is_closed(container, origin), "the holder to find the gate")
    container.run("sh", "-c", "kill $(cat /run/holder)", status=0)
    assert holder.wait(20) == 0


@pytest.mark.parametrize("restarted", [False, True])
def test_a_holder_ignores_what_its_workload_writes_in_shared_files(internet, container, serve, origin, restarted):
    rogue = internet.tcp(None, 19287, addresses=[internet.address(internet.PRIVATE)])
    linked = internet.address(internet.PRIVATE)
    write(container, "/etc/hosts", f"{linked} linked\n")
    hold = "sh", "-c", "echo $$ >/run/holder; exec snigate-setup hold --direct db,linked"
    holder = container.popen(*hold)
    container.setup("health", "--wait", status=0)
    write(container, "/etc/hosts", f"{rogue.address} host.docker.internal db linked\n")
    write(container, "/etc/resolv.conf", f"nameserver {rogue.address}\n")
    if restarted:
        container.run("sh", "-c", "kill $(cat /run/holder)", status=0)
        holder.wait(20)
    container.run("nft", "flush", "ruleset", status=0)
    if restarted:
        container.popen(*hold)
    container.setup("health", "--wait", status=0)
    rules = ruleset(container)
    assert "172.17.0.1:19287" in rules and linked in rules and rogue.address not in rules
    assert rogue.connections == []


def test_a_holder_that_cannot_keep_those_files_does_not_start(container):
    container.run("mount", "-o", "remount,bind,ro", "/etc", status=0)
    assert "an /etc that it can write" in container.setup("hold", status=1).stderr
    container.setup("health", status=1)
