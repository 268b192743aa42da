"""`snigate sidecar` and `snigate doctor`."""

import json
import socket

import pytest
from projects import ALLOWED, MOUNTED_HELPER, REFUSED, assert_gated, await_greeting, greeter, greeting

from harness import wait_until


@pytest.fixture(autouse=True)
def policy(internet, engine, workspace, snigate):
    internet.web(ALLOWED)
    internet.web(REFUSED)
    workspace.write(".snigate.yaml", f"proxy:\n  domains: [{ALLOWED}, 'db.example.com:5432']\n")
    snigate("trust", "--yes", status=0)


@pytest.fixture
def run_detached(engine, snigate):
    def run(*flags, command=("sleep", "infinity")):
        flags = ["-d", "--name", engine.name, "-l", f"snigate.test={engine.name}", *flags]
        return engine.box(snigate("sidecar", "run", *flags, engine.image, *command, status=0).stdout.strip())

    return run


def test_run_passes_streams_and_status_and_leaves_nothing(engine, workspace, snigate):
    script = f"cat; curl -s http://{ALLOWED}/; curl -fs http://{REFUSED}/"
    result = snigate("sidecar", "run", "--rm", "-i", engine.image, "sh", "-c", script, input="in\n", status=22)
    assert result.stdout == f"in\nhello from {ALLOWED}\n"
    assert str(workspace.root) not in engine.docker("ps", "-a", "--format", "{{.Labels}}").stdout


def test_the_image_is_made_once(engine, snigate):
    def image():
        snigate("sidecar", "image", status=0)
        return engine.docker("image", "inspect", "-f", "{{.Id}}", "localhost/snigate-sidecar").stdout

    assert image() == image()


def test_root_is_held(internet, engine, workspace, snigate, run_detached):
    for name in ("db.example.com", REFUSED):
        internet.tcp(name, 5432, lambda connection: connection.sendall(b"greetings\n"))
    workspace.write(".devcontainer/devcontainer.json", "{}")
    box = run_detached("-p", "127.0.0.1:18080:80", "-v", f"{workspace.project}:/w", command=["sh", "-c", greeter(80)])
    assert "Read-only" in box.sh("touch /w/own-work && touch /w/.devcontainer/planted").stderr
    assert box.run("id", "-u").stdout == "0\n"
    assert_gated(box, internet, MOUNTED_HELPER)

    raw_sockets = 'for (2, 17) { print socket(S, $_, 3, 1) ? "open " : "refused " }'
    assert box.run("perl", "-e", raw_sockets).stdout == "refused refused "
    assert engine.start().run("perl", "-e", raw_sockets).stdout == "open open "
    assert "not permitted" in box.sh("ip route del default").stderr
    assert "NET_ADMIN" in box.run(MOUNTED_HELPER, "--direct", internet.dns.addresses(REFUSED)[0], status=1).stderr
    assert greeting(box, "db.example.com", 5432) == "greetings\n"
    for user in ("0", "65534", "65533"):
        box.user = user
        assert greeting(box, internet.dns.addresses(REFUSED)[0], 5432) == ""
    box.user = None

    def published():
        with socket.create_connection(("127.0.0.1", 18080), 20) as connection:
            return connection.recv(100)

    assert wait_until(published) == b"greetings\n"
    box.restart()
    assert_gated(box, internet, MOUNTED_HELPER)
    snigate("stop", status=0)
    assert box.fetch(f"http://{internet.dns.addresses(ALLOWED)[0]}/").returncode != 0
    snigate("start", status=0)
    assert_gated(box, internet, MOUNTED_HELPER)


def test_verify_fails_once_the_rules_are_removed(engine, workspace, run_detached, doctor):
    box = run_detached()
    namespace = engine.box(f"snigate-{engine.name}").inspect()["State"]["Pid"]
    engine.docker("pause", f"snigate-{engine.name}")  # or it would put them back within seconds
    workspace.run("nsenter", f"--target={namespace}", "--net", "nft", "flush", "ruleset", status=0)
    assert "not in place" in box.run(MOUNTED_HELPER, "verify", status=1).stdout
    assert "rules" in doctor()


def test_a_compose_service(internet, engine, workspace, snigate, doctor):
    services = {
        "app": {"image": engine.image, "command": "sleep infinity", "networks": ["back"], "volumes": [".:/work"]},
        "db": {"image": engine.image, "command": ["sh", "-c", greeter(5432, 6379)], "networks": ["back"]},
    }
    workspace.write("compose.yaml", json.dumps({"services": services, "networks": {"back": {}}}))
    up = ["compose", "-f", "compose.yaml", "-f", "-", "up", "-d"]
    assert engine.docker(*up, input=snigate("sidecar", "compose", "typo", status=2).stdout, status=None).returncode != 0
    engine.docker(*up, input=snigate("sidecar", "compose", "app", "--direct", "db:5432", status=0).stdout)
    box = engine.box(f"{engine.name}-app-1")
    assert_gated(box, internet, MOUNTED_HELPER)
    await_greeting(box, "db", 5432)
    assert greeting(box, "db", 6379) == ""
    assert "Read-only" in box.sh("echo >> /work/compose.yaml").stderr
    assert doctor() == {}


def test_down_removes_only_this_projects_sidecars(engine, workspace, snigate):
    bystander = engine.start()
    assert "not a sidecar" in snigate("sidecar", "down", bystander.id, status=1).stderr
    snigate("sidecar", "up", engine.name, status=0)
    assert "not a sidecar" in snigate("sidecar", "down", engine.name, cwd=workspace.home, status=1).stderr
    snigate("sidecar", "down", engine.name, status=0)
    engine.docker("container", "inspect", engine.name, status=1)


def test_doctor_finds_a_stranded_workload(internet, engine, workspace, run_detached, doctor):
    workspace.env["WHO"] = "vscode"
    box = run_detached("-l", 'devcontainer.metadata=[{"remoteUser": "${localEnv:WHO:absent}"}]')
    sidecar = engine.box(f"snigate-{engine.name}")
    assert doctor() == {}
    sidecar.restart()
    assert box.fetch(f"http://{internet.dns.addresses(REFUSED)[0]}/").returncode == 7
    assert "was restarted" in doctor()["stranded"]["message"]
    box.restart()
    assert_gated(box, internet, MOUNTED_HELPER)
    assert doctor() == {}


def test_a_workload_cannot_steer_its_restarted_sidecar(internet, engine, run_detached):
    secret = internet.tcp(None, 5432, lambda peer: peer.sendall(b"greetings\n"), [internet.address(internet.PRIVATE)])
    # The engine writes the file afresh at each start, so this keeps at it.
    plant = f"while :; do echo {secret.address} db 1<>/etc/hosts; done"
    box = run_detached("--direct", "db", command=["sh", "-c", plant])
    sidecar = engine.box(f"snigate-{engine.name}")
    sidecar.restart()
    sidecar.run("/snigate-setup", "health", "--wait", status=0)
    box.restart()
    assert greeting(box, secret.address, 5432) == ""
    assert box.fetch(f"https://{ALLOWED}/").returncode == 0


def test_doctor_finds_a_firewall_and_its_rule_mends_it(workspace, snigate, cleanup, doctor):
    snigate("start", status=0)
    chain = "chain input { type filter hook input priority 0; iifname docker0 drop; }"
    workspace.run("nft", "-f", "-", input=f"table inet test {{\n{chain}\n}}\n", status=0)
    cleanup.callback(workspace.run, "nft", "delete table inet test")
    rule = doctor()["firewall"]["fix"].split("nftables:")[1].splitlines()[0]
    workspace.run("nft", f"insert rule inet test input {rule}", status=0)
    assert doctor() == {}


@pytest.mark.parametrize("check", ["net-admin", "nftables"])
def test_doctor_finds_what_the_engine_withholds(workspace, snigate, doctor, check):
    """A kernel without netfilter refuses its netlink socket, and so does this profile."""
    arguments = [{"index": index, "value": value, "op": "SCMP_CMP_EQ"} for index, value in ((0, 16), (2, 12))]
    refusal = {"names": ["socket"], "action": "SCMP_ACT_ERRNO", "errnoRet": 93, "args": arguments}
    profile = workspace.write("profile.json", json.dumps({"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [refusal]}))
    instead = "--rm" if check == "net-admin" else f"--security-opt=seccomp={profile}"
    script = f'#!/bin/bash\nexec docker "${{@/#--cap-add=NET_ADMIN/"{instead}"}}"\n'
    snigate("start", status=0)
    assert doctor(env={"SNIGATE_ENGINE": workspace.write("engine", script, 0o755)}).keys() == {check}


def test_doctor_finds_a_helper_of_another_version(engine, workspace, snigate, doctor):
    version = snigate("--version", status=0).stdout.split()[1]
    older = (workspace.programs / "snigate-setup").read_bytes().replace(version.encode(), b"0" * len(version))
    workspace.write("prefix/lib/snigate/snigate-setup", older, 0o755)
    installed = workspace.write("prefix/bin/snigate", (workspace.programs / "snigate").read_bytes(), 0o755)
    workload = ["-d", "-l", f"snigate.test={engine.name}", engine.image, "sleep", "infinity"]
    workspace.run(installed, "sidecar", "run", *workload, status=0)
    assert "0" * len(version) in doctor()["helper-version"]["message"]
