"""The gate in the background: start, stop, restart, reload, status and env."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from harness import clients, wait_until
from harness.lifecycle import passes, status_of

NAME, OTHER = "api.example.com", "other.example.org"

# Its resolver says at once that a name does not exist.
pytestmark = pytest.mark.usefixtures("internet")


def policy(*hosts):
    return f"proxy:\n  domains: {json.dumps(hosts)}\n"


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: has_ended(pid))


@pytest.fixture
def second(workspace):
    """The root of another project."""
    return workspace.write(workspace.root / "second/.snigate.yaml", policy(OTHER)).parent


@pytest.mark.parametrize("user", [False, True], ids=["root", "user"])
def test_start_status_stop(workspace, snigate, user):
    workspace.user = user
    assert "not running" in snigate("status", status=1).stdout
    assert "snigate start" in snigate("reload", status=1).stderr
    snigate("stop", status=0)
    snigate("start", "--allow", NAME, status=0)
    assert passes(NAME) and passes(NAME, 19999) and not passes(OTHER)
    pid = status_of(workspace, status=0)["pid"]
    assert "already running" in snigate("start", status=0).stdout
    snigate("start", "--allow", NAME, status=0)
    assert status_of(workspace)["pid"] == pid
    snigate("stop", status=0)
    socket.create_server(("127.0.0.1", 19999)).close()
    assert status_of(workspace, status=1)["running"] is False


def test_no_policy_is_no_gate(snigate):
    assert "no policy" in snigate("start", status=2).stderr
    snigate("status", status=1)


def test_start_does_not_pass_another_policy_off_as_the_one_asked_for(snigate):
    snigate("start", "--allow", NAME, status=0)
    assert f"snigate restart --allow {OTHER}" in snigate("start", "--allow", OTHER, status=1).stderr
    snigate("start", env={"CLEARANCE_ALLOW_HOSTS": OTHER}, status=1)


def test_check_answers_for_the_running_gate(snigate):
    snigate("start", "--allow", NAME, status=0)
    assert "(--allow)" in snigate("check", NAME, status=0).stdout
    snigate("check", "--allow", OTHER, NAME, status=1)


def test_reports_judge_by_the_running_gates_policy(workspace, snigate):
    workspace.write(workspace.config / "config.yaml", policy(OTHER))
    snigate("start", "--config", workspace.write(workspace.root / "strict.yaml", policy(NAME)), status=0)
    assert not passes(OTHER)
    wait_until(lambda: OTHER in snigate("denied").stdout)
    assert "now allows" not in snigate("denied").stdout
    snigate("allow", OTHER, status=0)
    assert "now allows" in snigate("denied").stdout


def test_start_passes_on_the_policys_notices(workspace, snigate):
    workspace.write(".humanconfig.yaml", f"{policy(NAME)}  intercept: [{NAME}]\n")
    assert snigate("start", "--yes", status=0).stderr.count("decrypts nothing") == 1


def test_the_gate_keeps_nothing_of_its_caller(workspace, snigate):
    reader, writer = os.pipe()
    snigate("start", "--allow", NAME, pass_fds=[writer], status=0)
    os.close(writer)
    os.set_blocking(reader, False)
    assert os.read(reader, 1) == b""
    os.close(reader)
    pid = status_of(workspace)["pid"]
    assert os.getsid(pid) == pid


def test_racing_starts_give_one_gate(workspace):
    racers = [workspace.popen("snigate", "start", "--allow", NAME, stdout=subprocess.PIPE) for _ in range(8)]
    outputs = [racer.communicate()[0] for racer in racers]
    assert [racer.returncode for racer in racers] == [0] * len(racers)
    assert sum(output.startswith(b"started") for output in outputs) == 1
    workspace.snigate("stop", status=0)
    wait_until(lambda: not workspace.processes(), "every process to end")


@pytest.mark.parametrize("port", [19287, 19999])
def test_a_stranger_on_the_port_is_not_our_gate(snigate, closing, port):
    closing(socket.create_server(("127.0.0.1", port)))
    snigate("status", status=1)
    assert str(port) in snigate("start", "--allow", NAME, status=1).stderr
    snigate("status", status=1)
    assert "not running" in snigate("stop", status=0).stdout


def test_a_killed_gate_leaves_nothing_that_misleads(workspace, snigate):
    snigate("start", "--allow", NAME, status=0)
    snigate("allow", "--session", OTHER, status=0)
    kill(status_of(workspace)["pid"])
    snigate("status", status=1)
    assert "not running" in snigate("stop", status=0).stdout
    assert "started" in snigate("start", "--allow", NAME, status=0).stdout
    assert passes(NAME) and not passes(OTHER)


def test_a_held_port_names_its_project(workspace, snigate, second):
    snigate("start", "--allow", NAME, status=0)
    assert str(workspace.project) in snigate("start", "--yes", cwd=second, status=1).stderr
    assert snigate("env", cwd=second, status=1).stdout == ""


def test_restart_keeps_flags_and_variables(workspace, snigate):
    workspace.write(workspace.root / "flag.txt", "flag.example.com")
    workspace.write(workspace.root / "variable.txt", "variable.example.com")
    variables = {"CLEARANCE_ALLOW_HOSTS_FILES": "../variable.txt", "CLEARANCE_ALLOW_PORTS": 80, "CLEARANCE_PORT": 20002}
    snigate("start", "--allow-file", "../flag.txt", "--listen", 20001, env=variables, status=0)
    pid = status_of(workspace)["pid"]
    snigate("restart", cwd=".git", status=0)
    assert status_of(workspace)["pid"] != pid
    assert passes("flag.example.com", 20001) and passes("variable.example.com", 20002)

    snigate("restart", env={"CLEARANCE_ALLOW_HOSTS": NAME, "CLEARANCE_ALLOW_PORTS": 80}, status=0)
    assert passes("flag.example.com", 20001) and passes(NAME, 19999) and not passes("variable.example.com", 19999)
    snigate("restart", "--allow", OTHER, status=0)
    assert passes(OTHER) and passes(NAME) and not passes("flag.example.com")


@pytest.mark.parametrize("flags", [["--listen", "bogus"], ["--listen", 20001], ["--log", "no/such/folder"]])
def test_a_restart_that_fails_brings_the_old_gate_back(snigate, closing, flags):
    closing(socket.create_server(("127.0.0.1", 20001)))
    snigate("start", "--allow", NAME, status=0)
    assert snigate("restart", "--allow", OTHER, *flags).returncode != 0
    assert passes(NAME) and not passes(OTHER)


def test_a_broken_file_leaves_the_gate_as_it_is(workspace, snigate):
    config = workspace.write(workspace.config / "config.yaml", policy(NAME))
    snigate("start", status=0)
    pid = status_of(workspace)["pid"]
    config.write_text("proxy:\n  domians: []\n")
    for command in ("reload", "restart"):
        assert "config.yaml:2" in snigate(command, status=2).stderr
    report = status_of(workspace, status=0)
    assert report["pid"] == pid and "config.yaml:2" in report["policy_error"]
    assert passes(NAME)
    config.write_text(policy(OTHER))
    snigate("reload", status=0)
    assert passes(OTHER) and not passes(NAME)


def test_two_projects_side_by_side(workspace, snigate, second):
    workspace.write(".snigate.yaml", policy(NAME))
    reports = []
    for root in (workspace.project, second):
        (root / ".devcontainer/snigate-host").mkdir(parents=True)
        snigate("start", "--yes", cwd=root, status=0)
        reports.append(status_of(workspace, cwd=root))
    for report, own, foreign in zip(reports, (NAME, OTHER), (OTHER, NAME), strict=True):
        assert passes(own, report["port"]) and not passes(foreign, report["port"])

    def refused(report):
        lines = map(json.loads, Path(report["log"]).read_text().split("\n")[:-1])
        return [line["host"] for line in lines if line.get("verdict") == "deny"]

    wait_until(lambda: [refused(report) for report in reports] == [[OTHER], [NAME]], "each refusal in its own log")

    def running():
        return [report.get("pid") for report in status_of(workspace, "--all", cwd="/")]

    pids = running()
    assert snigate("reload", "--all", cwd="/", status=0).stdout.count("reloaded") == 2
    snigate("stop", cwd=second, status=0)
    snigate("restart", "--all", cwd="/", status=0)
    assert running()[0] not in (None, pids[0]) and running()[1] is None
    snigate("stop", "--all", cwd="/", status=0)
    assert snigate("status", "--all", status=1).stdout.count("not running") == 2
    snigate("start", "--all", cwd="/", status=0)
    assert passes(NAME, reports[0]["port"]) and passes(OTHER, reports[1]["port"])


def test_all_gives_each_gate_its_own_variables(workspace, snigate, second):
    snigate("start", env={"CLEARANCE_ALLOW_HOSTS": NAME, "CLEARANCE_ALLOW_PORTS": 80}, status=0)
    snigate("start", "--yes", "--listen", 20001, "--proxy-listen", "off", cwd=second, status=0)
    snigate("restart", "--all", env={"CLEARANCE_ALLOW_HOSTS": "x.example.com", "CLEARANCE_ALLOW_PORTS": 80}, status=0)
    assert passes(NAME) and not passes(NAME, 20001) and not passes("x.example.com")


def test_containers_are_told_the_port(workspace, snigate):
    snigate("start", "--allow", NAME, "--listen", 20001, umask=0o077, status=0)
    project = status_of(workspace)["project"]
    snigate("stop", status=0)
    path = workspace.state / project / "container/gate"
    assert path.read_text() == f"version=1\nproject={project}\nport=20001\n"
    assert [each.stat().st_mode & 0o777 for each in (path, path.parent, path.parent.parent)] == [0o644, 0o755, 0o700]


def test_trust_reaches_the_gate_of_a_running_command(workspace, snigate, internet):
    internet.web(OTHER)
    workspace.write(".snigate.yaml", policy(NAME))
    snigate("trust", status=0)
    script = f"echo; read _; curl -fsS http://{OTHER}/"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = workspace.popen("snigate", "run", "--", "sh", "-c", script, user=True, **pipes)
    command.stdout.readline()
    workspace.write(".snigate.yaml", policy(OTHER))
    snigate("reload", user=True, status=1)
    assert "reloaded" in snigate("trust", user=True, status=0).stdout
    assert command.communicate(b"\n")[0].decode() == f"hello from {OTHER}\n"


def test_outside_any_project(workspace, snigate):
    snigate("start", "--allow", NAME, cwd=workspace.home, status=0)
    assert status_of(workspace, cwd=workspace.root, status=0)["project"] == "user"
    snigate("status", status=1)


def test_any_folder_name_will_do(workspace, snigate):
    root = workspace.root / os.fsdecode(b"a b\n\x1b[2J\xff%")
    workspace.write(root / ".snigate.yaml", policy(NAME))
    for arguments in (["start", "--yes"], ["status"], ["status", "--all"], ["restart", "--all"], ["reload"]):
        result = snigate(*arguments, cwd=root, status=0)
        assert re.fullmatch(r"[ -~\n\ufffd]*", result.stdout + result.stderr)
    assert status_of(workspace, cwd=root)["running"]


def test_a_long_state_path(workspace, snigate):
    workspace.env["XDG_STATE_HOME"] = workspace.root / ("long" * 30)
    # The socket then lives in /tmp, which is this script's own.
    script = f"mount -t tmpfs tmpfs /tmp && snigate start --allow {NAME} && snigate status && snigate stop"
    assert "stopped" in workspace.run("unshare", "-m", "sh", "-c", script, status=0).stdout


def test_status_shows_rules_counters_and_streams(workspace, snigate, internet, closing):
    internet.tcp(NAME, 7000)
    workspace.write(".snigate.yaml", policy(f"{NAME}:7000"))
    snigate("start", "--yes", status=0)
    stream = closing(socket.create_connection(("127.0.0.1", 19999)))
    assert clients.open_tunnel(stream, "connect", NAME, 7000) and clients.echoes(stream, b"x" * 2048)
    assert not passes(OTHER)
    workspace.write(".snigate.yaml", policy(OTHER))

    report = status_of(workspace, status=0)
    assert (report["counters"]["allow"], report["counters"]["deny"], report["waiting"]) == (1, 1, [".snigate.yaml"])
    assert [(each["host"], each["bytes_out"], each["bytes_in"]) for each in report["streams"]] == [(NAME, 2048, 2048)]
    text = snigate("status", status=0).stdout
    for line in (
        rf"allow {NAME}:7000 +\.snigate\.yaml:2",
        r"1 allowed, 1 refused",
        rf"{NAME}:7000 +connect +2\.0 KiB out +2\.0 KiB in",
        r"waiting +\.snigate\.yaml",
    ):
        assert re.search(line, text), text
    assert "1 stream cut" in snigate("trust", status=0).stdout


def test_env_sets_both_cases(snigate):
    url, local = "http://127.0.0.1:19999", "localhost,127.0.0.1,::1"
    upper = {"HTTP_PROXY": url, "HTTPS_PROXY": url, "ALL_PROXY": url, "NO_PROXY": local}
    expected = upper | {name.lower(): value for name, value in upper.items()} | {"NODE_USE_ENV_PROXY": "1"}
    result = snigate("env", "--json", status=0)
    assert json.loads(result.stdout) == expected
    assert "not running" in result.stderr
    assert dict(line.split("=") for line in snigate("env", "--format", "dotenv").stdout.splitlines()) == expected
    assert f"set -gx no_proxy '{local}'\n" in snigate("env", "--format", "fish").stdout
    snigate("env", "--format", "csh", status=2)


@pytest.mark.parametrize("flags", [[], ["--listen", 20001, "--proxy-listen", "off"], ["--proxy-listen", "[::1]:20002"]])
def test_env_leads_curl_to_the_gate(workspace, snigate, internet, flags):
    internet.web(NAME)
    internet.web(OTHER)
    snigate("start", "--allow", NAME, *flags, status=0)
    for scheme in ("http", "https"):
        script = f'eval "$(snigate env)" && curl -fsS {scheme}://{NAME}/ && ! curl -fs {scheme}://{OTHER}/'
        assert workspace.run("sh", "-c", script, status=0).stdout == f"hello from {NAME}\n"


@pytest.fixture
def recent_node(workspace):
    tools = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "snigate/tools/bin")
    for folder in (*os.get_exec_path(), tools):
        if (node := shutil.which("node", path=folder)) and "--use-env-proxy" in workspace.run(node, "--help").stdout:
            return node
    return pytest.skip("no Node here is recent enough for its fetch to use a proxy")


def test_env_leads_nodes_fetch_to_the_gate(workspace, snigate, internet, recent_node):
    internet.web(NAME)
    internet.web(OTHER)
    snigate("start", "--allow", NAME, status=0)
    fetch = "fetch(process.argv[1]).then(reply => reply.text()).then(text => process.stdout.write(text))"
    script = f'eval "$(snigate env)" && "$1" -e "$0" https://{NAME}/ && ! "$1" -e "$0" https://{OTHER}/'
    assert workspace.run("sh", "-c", script, fetch, recent_node, status=0).stdout == f"hello from {NAME}\n"


@pytest.fixture
def booted_with_systemd(cleanup):
    os.makedirs("/run/systemd/system")
    cleanup.callback(shutil.rmtree, "/run/systemd")


def test_at_login(workspace, snigate, booted_with_systemd):
    program = workspace.root / "a b%n$HOME/snigate"
    program.parent.mkdir()
    shutil.copy(workspace.programs / "snigate", program)
    variables = {"CLEARANCE_ALLOW_HOSTS": OTHER, "CLEARANCE_ALLOW_PORTS": 80}
    workspace.run(program, "start", "--at-login", "--allow", NAME, env=variables, status=0)
    (link,) = workspace.home.glob(".config/systemd/user/default.target.wants/*")
    unit = link.resolve()
    assert workspace.run("systemd-analyze", "--user", "verify", unit, status=0).stderr == ""
    assert status_of(workspace)["at_login"]

    # As after a reboot: no gate, and none of the shell's variables.
    arguments = re.search(r'^ExecStart=".*" (.*)', unit.read_text(), re.MULTILINE)[1].split()
    assert "already running" in snigate(*arguments, status=0).stdout
    kill(status_of(workspace)["pid"])
    wait_until(lambda: not workspace.processes())
    service = workspace.popen(program, *arguments, cwd="/", env={"XDG_CONFIG_HOME": None})
    wait_until(lambda: status_of(workspace).get("pid") == service.pid)
    assert passes(NAME) and passes(OTHER)

    snigate("stop", "--no-at-login", status=0)
    assert service.wait() == 0
    assert not unit.exists() and not link.is_symlink()


def test_at_login_without_systemd_says_so(workspace, snigate):
    assert "systemd" in snigate("start", "--at-login", "--allow", NAME, status=1).stderr
    assert not status_of(workspace)["at_login"]
