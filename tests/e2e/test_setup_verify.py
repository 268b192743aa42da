"""`verify` passes in a sound container, and fails for each way out that is opened on purpose."""

import json
import socket

import pytest
from setup_support import engine_resolver, write

POLICY = {"domains": ["api.example.com"]}


def verify(container, *arguments, capabilities="", **options):
    """As root with no capabilities but these, which is how a sidecar's workload runs."""
    return container.run(
        "setpriv", f"--bounding-set=-all{capabilities}", "snigate-setup", "verify", *arguments, **options
    )


def findings(container, level="fail", **options):
    result = verify(container, "--json", **options)
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["ok"] else 1)
    assert all(probe.get("fix") for probe in report["probes"] if probe["status"] != "ok")
    return {probe["id"] for probe in report["probes"] if probe["status"] == level}


@pytest.fixture
def gate(internet, container, serve):
    started = serve(POLICY)
    container.setup(status=0)
    return started


def test_it_passes_and_leaves_no_trace(internet, container, gate):
    output = verify(container, status=0).stdout
    assert "ok    rules" in output and output.endswith(" 0 failed\n")
    assert gate.log(verdict="deny") == []
    assert internet.dns.queries == []


def test_with_no_rules_it_sends_nothing(container):
    counter = "table inet t { chain c { type filter hook output priority 0; oif != lo meta nfproto ipv4 counter; }; }"
    container.run("nft", counter, status=0)
    assert findings(container) == {"rules", "net-admin"}
    assert "packets 0 " in container.run("nft", "list", "ruleset").stdout


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (["output meta nfproto ipv4 udp dport 443"], "udp"),
        (["output meta nfproto ipv6 udp dport 53"], "ipv6-udp"),
        (["output meta nfproto ipv6 tcp dport 443"], "ipv6-tcp"),
        (["output icmp type echo-request"], "icmp"),
        (["output ip daddr 127.0.0.11"], "docker-resolver"),
        (["output tcp dport 9", "nat-output tcp dport 9"], "other-ports"),
        (["nat-output tcp dport 443"], "tls"),
        (["nat-output udp dport 53"], "dns"),
    ],
)
def test_a_hole_in_the_rules(container, gate, rules, expected):
    container.run("sysctl", "net.ipv4.ping_group_range=0 0", status=0)
    for rule in rules:
        container.run("nft", f"insert rule inet snigate {rule} accept", status=0)
    assert findings(container) == {expected}


def test_queries_that_reach_the_engines_resolver(container, gate, closing):
    closing(engine_resolver(container))
    assert findings(container) == set()
    for chain in ("nat-output", "output"):
        container.run("nft", f"insert rule inet snigate {chain} ip daddr 127.0.0.11 accept", status=0)
    assert findings(container) == {"dns", "docker-resolver"}


@pytest.mark.parametrize(
    ("capability", "expected"), [("net_admin", "root"), ("net_raw", "net-raw"), ("sys_admin", "privileged")]
)
def test_a_capability(container, gate, capability, expected):
    assert findings(container, capabilities=f",+{capability}") == {expected}


def test_the_gates_faults(container, gate):
    gate.reload(POLICY | {"enforce": False})
    assert findings(container) == {"enforce"}
    gate.reload({"mode": "blocklist"})
    assert "enforce" in findings(container, "warn")
    write(container, "/run/snigate-host/gate", "version=1\nproject=0123abcd\nport=19287\n")
    assert findings(container) == {"project"}
    gate.stop()
    assert findings(container) == {"gate"}
    assert "snigate start" in verify(container, status=1).stdout
    container.run("ip", "route", "del", "default", status=0)
    assert "route" in findings(container)


def test_ways_to_the_host(workspace, container, gate, closing):
    closing(socket.socket(socket.AF_UNIX)).bind(str(container.path("/run/docker.sock")))
    assert findings(container) == {"docker-socket"}
    assert "editor-socket" in findings(container, "warn", env={"SSH_AUTH_SOCK": "/run/docker.sock"})


@pytest.mark.parametrize(
    ("config", "up"),
    [
        (".devcontainer/devcontainer.json", "../"),
        (".devcontainer/web/devcontainer.json", "../../"),
        (".devcontainer.json", ""),
    ],
)
def test_files_that_the_host_acts_on(workspace, container, gate, config, up):
    def protect(path):
        container.run("mount", "--bind", "-o", "ro", path, path, status=0)

    workspace.write(config, json.dumps({"dockerComposeFile": [f"{up}compose.yaml"]}))
    workspace.write("compose.yaml", "")
    assert findings(container) == {"host-files"}
    assert "run `snigate init`" in verify(container, status=1).stdout
    protect(config.split("/")[0])
    assert "compose.yaml" in verify(container, status=1).stdout
    protect("compose.yaml")
    assert findings(container) == set()


def test_a_project_is_found_wherever_it_is_mounted(workspace, container, gate):
    workspace.write(".devcontainer/devcontainer.json", "{}")
    container.run("sh", "-ec", "mkdir '/run/my work'; mount --bind . '/run/my work'", status=0)
    assert "/run/my work/.devcontainer" in verify(container, cwd="/", status=1).stdout
