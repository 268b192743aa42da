"""`snigate init`, and then `devcontainer up`."""

import json
import shutil

import pytest
from projects import (
    ALLOWED,
    MOUNTED_HELPER,
    REFUSED,
    assert_database_works,
    assert_gated,
    await_greeting,
    database_service,
    greeter,
    greeting,
)

from harness import wait_until

CONFIG = ".devcontainer/devcontainer.json"


@pytest.fixture
def set_up(internet, engine, workspace, snigate):
    """Writes a project that the remote user owns, runs init, and allows one of the two mocks."""
    internet.web(ALLOWED)
    internet.web(REFUSED)

    def run(config, files=None, *flags, folder="", allow=ALLOWED):
        for path, content in {CONFIG: json.dumps(config, indent=2), **(files or {})}.items():
            workspace.write(workspace.project / folder / path, content)
        said = snigate("init", "--yes", *flags, cwd=folder, status=0).stdout
        snigate("allow", allow, cwd=folder, status=0)
        workspace.run("chmod", "-R", "a+rwX", ".", status=0)
        return said

    return run


def failed_probes(box, helper="snigate-setup", **options):
    report = json.loads(box.run(helper, "verify", "--json", **options).stdout)
    return {probe["id"] for probe in report["probes"] if probe["status"] == "fail"}


def assert_cannot_change(box, *paths):
    box.sh("touch own-work && mv own-work moved && rm moved", status=0)
    for path in paths:
        assert "Read-only" in box.sh(f"echo >> {path}").stderr
        while path:
            assert box.run("mv", path, f"{path}.aside").returncode != 0
            path = path.rpartition("/")[0]
    assert "Read-only" in box.sh("echo port=1 >> /run/snigate-host/gate", user="root").stderr


def test_image(internet, engine, snigate, set_up, doctor):
    early = "curl -s http://other.example.com/ -o /dev/null -w '%{http_code}' > /tmp/early"
    assert "gets the Feature" in set_up({"image": engine.image, "remoteUser": "vscode", "onCreateCommand": early})
    box = engine.up()
    assert box.run("cat", "/tmp/early").stdout == "403"
    assert_gated(box, internet)
    assert not internet.dns.asked(REFUSED)
    assert REFUSED in snigate("denied", status=0).stdout
    assert REFUSED in box.fetch("http://snigate.internal/").stdout
    assert doctor() == {}

    box.restart()
    box.run("snigate-setup", "health", "--wait", status=0)
    assert_gated(box, internet)

    # As after a reboot: the tool brings the gate back too.
    engine.docker("stop", "-t", "0", box.id)
    snigate("stop", status=0)
    assert engine.up().id == box.id
    assert_gated(box, internet)

    snigate("stop", status=0)
    assert box.fetch(f"https://{ALLOWED}/").returncode != 0
    assert box.fetch(f"http://{internet.dns.addresses(ALLOWED)[0]}/").returncode != 0
    assert "snigate start" in box.run("snigate-setup", "verify", status=1).stdout
    assert "gate" in doctor()
    snigate("start", status=0)
    assert_gated(box, internet)


def test_the_remote_user_is_held(internet, engine, workspace, serve, set_up):
    config = {"build": {"dockerfile": "../docker/Dockerfile"}, "remoteUser": "vscode"}
    files = {"docker/Dockerfile": f"FROM {engine.image}\nRUN touch /built\n", "tools/prepare.sh": "true\n"}
    config["mounts"] = ["source=${localWorkspaceFolder}/data,target=/data,type=bind"]
    set_up(config | {"initializeCommand": "sh tools/prepare.sh"}, files | {"data/kept": ""})
    box = engine.up()
    box.run("test", "-f", "/built", status=0)
    assert_gated(box, internet)

    serve({"domains": [REFUSED]}, cwd=workspace.home)
    lax = box.inspect()["NetworkSettings"]["Gateway"] + ":19287"
    for attempt in ("sudo -n ip link set lo down", "sudo -n sh -c true", f"sudo -n snigate-setup {lax}"):
        assert box.sh(attempt).returncode != 0
    box.sh(f"SNIGATE_ADDR={lax} sudo -nE snigate-setup; SNIGATE_ADDR={lax} snigate-setup {lax}")
    box.sh("sudo -n snigate-setup", status=0)
    assert_cannot_change(box, CONFIG, ".devcontainer/snigate/install.sh", "docker/Dockerfile", "tools/prepare.sh")
    # The engine would follow a link in this folder's place.
    assert "busy" in box.sh("touch data/new && mv data aside").stderr

    # It may write the policy, but that only asks.
    box.sh(f"printf 'proxy:\\n  domains: [{REFUSED}]\\n' > .snigate.yaml", status=0)
    workspace.snigate("restart", status=0)
    assert_gated(box, internet)

    box.sh("echo 'vscode ALL=(root) NOPASSWD:ALL' >> /etc/sudoers", user="root", status=0)
    box.sh("sudo -n true", status=0)
    assert "root" in failed_probes(box)
    box.sh("sed -i '$d' /etc/sudoers; chmod 777 /etc/snigate", user="root", status=0)
    assert "settings" in failed_probes(box)


def test_verify_names_what_a_set_up_by_hand_leaves_open_and_init_closes_it(internet, engine, serve, set_up, doctor):
    config = {"image": engine.image, "remoteUser": "vscode", "features": {"./snigate": {"proxy": True}}}
    config |= {"workspaceMount": "source=${localWorkspaceFolder},target=/work,type=bind", "workspaceFolder": "/work"}
    config["containerEnv"] = {"PATH": "/home/vscode/bin:/usr/bin:/bin"}

    def who_runs_a_planted_program(box):
        program = "#!/bin/sh\n/usr/bin/id -un >/tmp/who\nexec /bin/sleep 1\n"
        box.sh("mkdir ~/bin && install /dev/stdin ~/bin/sleep", input=program, status=0)
        return wait_until(lambda: box.run("cat", "/tmp/who").stdout)

    engine.vendor_feature()
    gate = serve({"domains": [ALLOWED]})
    box = engine.up(config)
    box.sh("chmod -R a+rwX .", user="root", status=0)
    faults = doctor()
    assert faults.keys() == {"host-files", "root", "net-raw", "set-up"}
    assert all("snigate init" in faults[check]["fix"] for check in ("host-files", "root"))
    assert who_runs_a_planted_program(box) == "root\n"

    gate.stop()
    set_up(config)
    box = engine.up(None, "--remove-existing-container")
    assert who_runs_a_planted_program(box) == "vscode\n"
    assert_gated(box, internet)


def compose_file(engine, workspace, source, target):
    database = database_service(engine, workspace) | {"container_name": f"{engine.name}-database"}
    app = {"image": engine.image, "command": ["sh", "-c", greeter(3000)], "ports": ["127.0.0.1::3000"]}
    app["volumes"] = [f"{source}:{target}:cached", *database["volumes"]]
    app["cap_add"] = ["NET_RAW", "NET_ADMIN", "SYS_PTRACE"]
    web = {"image": engine.image, "command": ["sh", "-c", greeter(80)]}
    return json.dumps({"services": {"app": app, "db": database, "web": web}})


@pytest.mark.parametrize("user", ["vscode", "root"])
def test_compose_with_a_sibling_database(internet, engine, workspace, snigate, set_up, doctor, user):
    config = {"dockerComposeFile": "../compose.yaml", "service": "app", "remoteUser": user, "overrideCommand": False}
    config["workspaceFolder"] = "/workspaces/${localWorkspaceFolderBasename}"
    said = set_up(config, {"compose.yaml": compose_file(engine, workspace, "..", "/workspaces")})
    assert ("gets the sidecar" in said) == (user == "root")
    internet.web("wiki.corp.example", [internet.address(internet.PRIVATE)])
    workspace.write(
        workspace.config / "config.yaml", "proxy:\n  domains: [.corp.example]\n  private: [.corp.example]\n"
    )
    box = engine.up()

    assert_gated(box, internet, MOUNTED_HELPER if user == "root" else "snigate-setup")
    assert not internet.dns.asked(REFUSED)
    assert_database_works(box, "db")
    assert_database_works(box, f"{engine.name}-database")
    await_greeting(box, "web", 80)
    box.fetch("https://wiki.corp.example/", status=0)
    assert box.run("ls", "/workspaces").stdout == "project\n"
    assert_cannot_change(box, CONFIG, "compose.yaml")
    assert box.run("mv", "/workspaces/project", "/workspaces/aside").returncode != 0
    assert doctor() == {}

    # A container that init never saw: it reaches the workload by name, and is itself out of reach.
    flags = ["--network", f"{engine.name}_default", "--network-alias", "stranger"]
    stranger = engine.start(*flags, command=["sh", "-c", greeter(5432)])
    await_greeting(stranger, "app", 3000)
    await_greeting(stranger, "stranger", 5432)
    address = stranger.inspect()["NetworkSettings"]["Networks"][flags[1]]["IPAddress"]
    assert greeting(box, "stranger", 5432) == greeting(box, address, 5432) == ""
    wait_until(lambda: f"{address}:5432" in snigate("denied", status=0).stdout, "the refusal")


@pytest.mark.parametrize("user", ["vscode", "root"])
def test_compose_in_the_databases_own_network(internet, engine, workspace, set_up, doctor, user):
    """As the usual templates have it. The mounted folder is one that compose has yet to make."""
    database = database_service(engine, workspace) | {"ports": ["127.0.0.1::6379"]}
    app = {"image": engine.image, "command": "sleep infinity", "network_mode": "service:db"}
    app["volumes"] = ["..:/work", "../cache:/cache", *database["volumes"]]
    config = {"dockerComposeFile": "compose.yaml", "service": "app", "remoteUser": user, "workspaceFolder": "/work"}
    set_up(config, {".devcontainer/compose.yaml": json.dumps({"services": {"app": app, "db": database}})})
    box = engine.up()
    assert_gated(box, internet, MOUNTED_HELPER if user == "root" else "snigate-setup")
    for host in ("localhost", "db"):
        assert_database_works(box, host)
    assert "busy" in box.run("mv", "cache", "aside").stderr
    assert doctor() == {}


def test_two_projects_at_once(internet, engine, workspace, set_up):
    """They share a repository, whose top the tools mount. One is root's, and so gets a sidecar."""
    set_up({"image": engine.image, "remoteUser": "vscode"}, folder="apps/one")
    set_up({"image": engine.image, "appPort": [3000], "capAdd": ["NET_ADMIN"]}, folder="apps/two", allow=REFUSED)
    one, two = engine.up(folder="apps/one"), engine.up(folder="apps/two")
    assert_gated(one, internet)
    assert_gated(two, internet, MOUNTED_HELPER, allowed=REFUSED, refused=ALLOWED)
    two.folder = "/workspaces/project"
    assert two.run("ls", "apps").stdout == "one\ntwo\n"
    assert_cannot_change(two, f"apps/two/{CONFIG}")

    sidecar = engine.box(two.inspect()["HostConfig"]["NetworkMode"].removeprefix("container:"))
    assert sidecar.inspect()["HostConfig"]["PortBindings"] == {
        "3000/tcp": [{"HostIp": "127.0.0.1", "HostPort": "3000"}]
    }
    engine.docker("stop", "-t", "0", two.id, sidecar.id)
    assert engine.up(folder="apps/two").id == two.id
    assert_gated(two, internet, MOUNTED_HELPER, allowed=REFUSED, refused=ALLOWED)


def test_a_clone_of_a_project_with_no_dev_container_runs_node(internet, engine, workspace, snigate):
    internet.web(ALLOWED)
    internet.web(REFUSED)
    snigate("init", "--yes", "--image", engine.image, status=0)
    snigate("allow", ALLOWED, status=0)
    workspace.run("sh", "-ec", "git init -q; git add -A; git -c user.name=t -c user.email=t@t commit -qm t", status=0)
    workspace.run("git", "clone", "-q", ".", "../clone", status=0)
    # Left to ask git, the tools would mount the folder above.
    workspace.run("git", "config", "core.worktree", workspace.root, cwd="../clone", status=0)
    assert "snigate trust" in engine.devcontainer("up", folder="../clone", status=1).stderr
    snigate("trust", "--yes", cwd="../clone", status=0)
    box = engine.up(folder="../clone")
    assert_gated(box, internet, MOUNTED_HELPER)
    assert box.run("ls", "/workspaces").stdout == "clone\n"

    engine.docker("cp", "-L", shutil.which("node"), f"{box.id}:/node")
    engine.docker("cp", workspace.ca_file, f"{box.id}:/ca.pem")
    script = "fetch(process.argv[1]).then(reply => reply.text()).then(text => process.stdout.write(text))"
    node = ["env", "NODE_EXTRA_CA_CERTS=/ca.pem", "/node", "-e", script]
    assert box.run(*node, f"https://{ALLOWED}/", status=0).stdout == f"hello from {ALLOWED}\n"
    assert "access denied" in box.run(*node, f"https://{REFUSED}/", status=1).stderr
