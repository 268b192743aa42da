"""The devcontainer Feature, under the real engine and the devcontainer CLI."""

import json
import shutil
import subprocess
import tarfile

import pytest

from harness import BUILD, ROOT, wait_until

POLICY = {"domains": ["api.example.com", "db.example.com:5432"]}
ALLOWED, REFUSED = "https://api.example.com/", "https://other.example.net/"
READ_ONLY = (
    "type=bind,readonly,source=${localWorkspaceFolder}/.devcontainer,target=${containerWorkspaceFolder}/.devcontainer"
)


@pytest.fixture
def origins(internet):
    return internet.web("api.example.com"), internet.web("other.example.net"), internet.tcp("db.example.com", 5432)


def definition(engine, options=None, **keys):
    engine.vendor_feature()
    base = {"image": engine.image, "remoteUser": "vscode", "updateRemoteUserUID": False}
    return base | {"features": {"./snigate": options or {}}} | keys


def fails_to_start(engine, workspace, config):
    workspace.write(".devcontainer/devcontainer.json", json.dumps(config))
    result = engine.devcontainer("up", status=1)
    return result.stdout + result.stderr


def only_container(engine, workspace):
    label = f"label=devcontainer.local_folder={workspace.project}"
    return engine.box(engine.docker("ps", "-aq", "--filter", label).stdout.strip(), "vscode")


def failures(box):
    report = json.loads(box.run("snigate-setup", "verify", "--json").stdout)
    return {probe["id"] for probe in report["probes"] if probe["status"] == "fail"}


def is_gated(box, origins):
    pinned = f"other.example.net:443:{origins[1].address}"
    return box.fetch(ALLOWED).returncode == 0 and box.fetch(REFUSED, "--resolve", pinned).returncode != 0


def restart(box):
    box.restart()
    box.run("snigate-setup", "health", "--wait", status=0)


def test_the_tarball_is_the_feature_of_this_version(workspace):
    with tarfile.open(BUILD / "feature/devcontainer-feature-snigate.tgz") as tarball:
        manifest = json.load(tarball.extractfile("./devcontainer-feature.json"))
        assert tarball.getmember("./install.sh").mode & 0o111
    assert workspace.run("snigate-setup", "--version").stdout.split() == ["snigate-setup", manifest["version"]]
    readme = (ROOT / "devcontainer-feature/src/snigate/README.md").read_text()
    assert all(f"`{option}`" in readme for option in manifest["options"])


@pytest.mark.parametrize("network", ["default", "user-defined"])
def test_the_three_keys_alone(engine, serve, origins, network):
    serve(POLICY)
    config = definition(engine, {"proxy": True}, capAdd=["NET_ADMIN"], postStartCommand="sudo snigate-setup")
    config["onCreateCommand"] = "curl -s http://snigate.internal/id >/tmp/first"
    if network == "user-defined":
        config["runArgs"] = ["--network", engine.network()]
    box = engine.up(config)
    assert "snigate=" in box.run("cat", "/tmp/first").stdout
    assert is_gated(box, origins)
    assert box.sh("echo ping | nc -N db.example.com 5432").stdout == "ping\n"
    restart(box)
    assert is_gated(box, origins)
    assert origins[1].connections == []


def test_the_user_cannot_undo_it_and_verify_sees_each_opening(engine, serve, origins):
    serve(POLICY, port=20001)
    serve({"mode": "blocklist"}, proxy_port=None, cwd="..")
    env = {"SNIGATE_ADDR": "172.17.0.1:20001", "PATH": "/home/vscode/bin:/usr/bin:/bin:/usr/sbin"}
    box = engine.up(definition(engine, containerUser="vscode", containerEnv=env, mounts=[READ_ONLY]))
    assert failures(box) == set()
    for attempt in (
        "sudo -n true",
        "sudo -n snigate-setup 172.17.0.1:19287",
        "sudo -n snigate-setup --direct 93.184.216.0/24",
        "sudo -n SUDO_UID=0 SNIGATE_ADDR=172.17.0.1:19287 snigate-setup",
        "echo gate=172.17.0.1 >>/etc/snigate/setup.conf",
        "touch .devcontainer/devcontainer.json",
    ):
        assert box.sh(attempt).returncode != 0, attempt
    assert ":20001" in box.sh("SNIGATE_ADDR=172.17.0.1:19287 sudo -n snigate-setup", status=0).stderr
    box.sh("mkdir ~/bin; for name in sudo snigate-setup; do ln -s /bin/true ~/bin/$name; done", status=0)
    box.restart()
    box.sh("/usr/bin/snigate-setup health --wait && rm -r ~/bin", status=0)
    assert is_gated(box, origins) and failures(box) == set()

    for opening, closing, expected in (
        ("echo 'vscode ALL=NOPASSWD:/bin/sh' >>/etc/sudoers", "sed -i '$d' /etc/sudoers", {"root", "net-raw"}),
        ("install -m 4755 /bin/sh /usr/local/bin/up", "rm /usr/local/bin/up", {"root", "net-raw"}),
        ("chown vscode /etc/snigate", "chown root /etc/snigate", {"settings", "project"}),
    ):
        box.sh(opening, user="root", status=0)
        assert failures(box) == expected
        box.sh(closing, user="root", status=0)

    # Podman gives a container's added capabilities to its user.
    as_in_podman = "setpriv --reuid=vscode --inh-caps=+net_admin --ambient-caps=+net_admin"
    assert "--sidecar" in box.sh(f"{as_in_podman} /usr/lib/snigate/start check", user="root", status=1).stderr


def test_with_the_gate_down_it_says_why_and_recovers(engine, workspace, serve, origins):
    output = fails_to_start(engine, workspace, definition(engine, postCreateCommand="touch /tmp/ran"))
    assert "no gate answers" in output and "snigate start" in output
    box = only_container(engine, workspace)
    assert box.run("test", "-e", "/tmp/ran").returncode == 1
    assert box.fetch(ALLOWED, "--resolve", f"api.example.com:443:{origins[0].address}").returncode == 7
    serve(POLICY)
    assert is_gated(box, origins)
    engine.docker("stop", "-t", "0", box.id)
    assert is_gated(engine.up(), origins)


def test_direct_siblings_and_dockers_resolver(engine, internet, serve, origins):
    serve(POLICY)
    network = engine.network()

    def sibling(name):
        server = ["sh", "-c", "nc -lk 80 & nc -lk 6379 & nc -lk 5432"]
        box = engine.start("--network", network, "--network-alias", name, command=server)
        wait_until(lambda: box.sh("nc -z localhost 80 && nc -z localhost 5432").returncode == 0)
        return box

    def delivers(host, port, to):
        text = f"{host}-{port}"
        box.sh(f"echo {text} | nc -Nw5 {host} {port}")
        return text in engine.docker("logs", to.id).stdout

    web, other = sibling("web"), sibling("other")
    box = engine.up(definition(engine, {"direct": "db:5432,web"}, runArgs=["--network", network]))
    database = sibling("db")
    wait_until(lambda: delivers("db", 5432, database) and delivers("web", 80, web))
    assert not delivers("db", 6379, database) and not delivers("other", 5432, other)
    assert not delivers(other.inspect()["NetworkSettings"]["Networks"][network]["IPAddress"], 5432, other)
    port = box.sh("ss -Hlun src 127.0.0.11", status=0).stdout.split()[3].split(":")[1]
    assert box.run("dig", "+short", "+tries=1", "-p", port, "@127.0.0.11", "other").returncode == 9
    box.run("dig", "secret.example.net", status=0)
    assert internet.dns.asked("secret.example.net") == []
    assert is_gated(box, origins)


def test_a_root_user_is_refused_and_told_of_the_sidecar(engine, workspace):
    output = fails_to_start(engine, workspace, definition(engine, remoteUser="root"))
    assert "the remote user is root" in output and "--sidecar" in output


def test_keep_sudo_and_if_configured(engine, origins):
    box = engine.up(definition(engine, {"keepSudo": True, "ifConfigured": True}))
    assert "NOT filtered" in engine.docker("logs", box.id).stderr
    box.run("sudo", "-n", "true", status=0)
    assert failures(box) >= {"rules", "root"}


@pytest.fixture
def busybox_image(engine, workspace):
    """One static program: no sudo, bash, coreutils or C library."""
    program = shutil.which("busybox")
    if not program or subprocess.run(["ldd", program], capture_output=True).returncode == 0:
        pytest.skip("needs a static busybox")
    shutil.copy(program, workspace.write("image/busybox", ""))
    dockerfile = """
        FROM scratch
        COPY busybox /bin/busybox
        RUN ["/bin/busybox", "--install", "-s", "/bin"]
        RUN mkdir -p /home/dev /root && mkdir -m 1777 /tmp && echo root:x:0:0::/root:/bin/sh >/etc/passwd \\
            && echo dev:x:1000:1000::/home/dev:/bin/sh >>/etc/passwd \\
            && echo root:x:0: >/etc/group && chown 1000 /home/dev
        USER dev
    """
    workspace.write("image/Dockerfile", dockerfile)
    engine.docker("build", "-qt", engine.name, "image")
    return engine.name


def test_an_image_with_only_busybox(engine, serve, origins, busybox_image):
    serve(POLICY)
    box = engine.up(definition(engine, image=busybox_image, remoteUser="dev", mounts=[READ_ONLY]))
    restart(box)
    assert box.sh("wget -qO- http://api.example.com/").stdout == "hello from api.example.com\n"
    assert "403" in box.sh("wget -qO- http://other.example.net/").stderr
    assert failures(box) == set()
    assert "cannot change them" in box.sh("snigate-setup --direct 93.184.216.0/24", status=2).stderr
    assert "needs root" in box.sh("timeout 20 snigate-setup hold", status=1).stderr
    assert ":19287" in box.sh("SUDO_UID=0 SNIGATE_ADDR=172.17.0.1:1 snigate-setup", status=0).stderr


def test_a_container_that_cannot_be_filtered_stops(engine, workspace):
    config = definition(engine, containerUser="vscode", securityOpt=["no-new-privileges"])
    fails_to_start(engine, workspace, config)
    box = only_container(engine, workspace)
    wait_until(lambda: not box.inspect()["State"]["Running"], "the container to stop")
    assert "rather than run unfiltered" in engine.docker("logs", box.id).stderr
