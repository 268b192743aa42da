"""Fixtures for tests under a real engine: whichever `docker` answers. With none, the tests are skipped.

    def test_example(engine, internet, serve):
        internet.web("api.example.com")
        serve({"domains": ["api.example.com"]})
        engine.vendor_feature()
        box = engine.up({"image": engine.image, "remoteUser": "vscode", "features": {"./snigate": {}}})
        assert box.fetch("https://api.example.com/").stdout == "hello from api.example.com\\n"

SNIGATE_TEST_IMAGE names a local Debian image with curl, dig, nc, ip, git, sudo, and a user `vscode` who may sudo.
Nothing is pulled. `internet` adds a link and routes, so it works only in a sealed lab: namespaces that hold the engine
and these tests, have no route out, and say so by setting LAB_BRIDGE_IP. Elsewhere its tests are skipped.
"""

import json
import os
import shutil
import subprocess
import types
from pathlib import Path

import pytest

import harness.network
from harness import BUILD, Internet

IMAGE = os.environ.get("SNIGATE_TEST_IMAGE", "lab-base")
RESOLV_CONF = Path("/etc/resolv.conf")


def succeeds(*command):
    return bool(shutil.which(command[0])) and subprocess.run(command, capture_output=True).returncode == 0


def in_sealed_lab():
    """The variable alone is not believed: there must be no way out, and no resolver but the lab's own."""
    bridge = os.environ.get("LAB_BRIDGE_IP")
    if not bridge or RESOLV_CONF.read_text().split() != ["nameserver", bridge]:
        return False
    return not any(subprocess.check_output(["ip", family, "route", "show", "default"]) for family in ("-4", "-6"))


class Box:
    """A running container. Commands run as `user` unless told otherwise, and take the options of Workspace.run."""

    def __init__(self, engine, identifier, user=None, folder=None):
        self._engine, self.id, self.user, self.folder = engine, identifier, user, folder

    def run(self, *command, user=None, **options):
        user = user or self.user
        flags = [*(["-u", user] if user else []), *(["-w", self.folder] if self.folder else [])]
        return self._engine.docker("exec", "-i", *flags, self.id, *command, **{"status": None} | options)

    def sh(self, script, **options):
        return self.run("sh", "-c", script, **options)

    def fetch(self, url, *flags, **options):
        """curl, trusting the test's authority."""
        command = ["curl", "-fsS", "-m", "20", "--cacert", "/dev/stdin", *flags, url]
        return self.run(*command, input=self._engine.authority_pem, **options)

    def inspect(self):
        return json.loads(self._engine.docker("inspect", self.id).stdout)[0]

    def restart(self):
        self._engine.docker("restart", "-t", "0", self.id)


class Engine:
    """docker, compose and the devcontainer CLI. The containers and networks that a test makes end with it."""

    image = IMAGE

    def __init__(self, workspace):
        self._workspace = workspace
        self.authority_pem = workspace.ca_file.read_text()
        # Unique to the test: part of every name that it gives, and of its containers' labels.
        self.name = "snigate-test-" + workspace.root.name.replace("_", "0").lower()
        workspace.env |= {name: value for name, value in os.environ.items() if name.startswith("DOCKER_")}
        workspace.env.setdefault("DOCKER_CONFIG", str(Path.home() / ".docker"))
        workspace.env |= {"PATH": f"{workspace.programs}:{os.environ['PATH']}", "COMPOSE_PROJECT_NAME": self.name}

    def docker(self, *arguments, **options):
        return self._workspace.run("docker", *arguments, **{"status": 0, "timeout": 150} | options)

    def network(self, *flags):
        """A user-defined network's name."""
        self.docker("network", "create", *flags, self.name)
        return self.name

    def start(self, *flags, command=("sleep", "infinity"), image=IMAGE):
        made = self.docker("run", "-d", "--label", f"snigate.test={self.name}", *flags, image, *command)
        return Box(self, made.stdout.strip())

    def box(self, identifier, user=None, folder=None):
        return Box(self, identifier, user, folder)

    def vendor_feature(self, folder=""):
        shutil.copytree(BUILD / "feature/snigate", self._workspace.project / folder / ".devcontainer/snigate")

    def devcontainer(self, command, *arguments, folder="", **options):
        if not shutil.which("devcontainer"):
            pytest.skip("needs the devcontainer CLI")
        where = ["--workspace-folder", self._workspace.project / folder]
        return self._workspace.run("devcontainer", command, *where, *arguments, **{"timeout": 150} | options)

    def up(self, config=None, *arguments, folder=""):
        """Writes devcontainer.json if a config is given, and brings the container up."""
        if config is not None:
            self._workspace.write(Path(folder, ".devcontainer/devcontainer.json"), json.dumps(config))
        outcome = json.loads(self.devcontainer("up", *arguments, folder=folder, status=0).stdout.splitlines()[-1])
        return Box(self, outcome["containerId"], outcome["remoteUser"], outcome["remoteWorkspaceFolder"])

    def _own(self, *listing):
        lines = self.docker(*listing, "--no-trunc").stdout.splitlines()
        return [line.split()[0] for line in lines if self.name in line or f"{self._workspace.root}/" in line]

    def close(self):
        if containers := self._own("ps", "-a", "--format", "{{.ID}} {{.Labels}}"):
            self.docker("rm", "-fv", *containers, status=None)
        if networks := self._own("network", "ls", "--format", "{{.ID}} {{.Name}}"):
            self.docker("network", "rm", *networks, status=None)


@pytest.fixture(scope="session")
def engine_answers():
    if not succeeds("docker", "version"):
        pytest.skip("needs a Docker engine")
    if not succeeds("docker", "image", "inspect", IMAGE):
        pytest.skip(f"needs the image {IMAGE}; SNIGATE_TEST_IMAGE names another")


@pytest.fixture
def engine(engine_answers, workspace, closing):
    return closing(Engine(workspace))


@pytest.fixture
def internet(engine_answers, workspace, authority, cleanup, closing):
    """The harness's internet. The engine routes to it, so a container with no filter reaches every mock."""
    if not in_sealed_lab():
        pytest.skip("changes the network, so it needs a sealed lab")
    # The lab is this run's seal, but for the network alone: /etc here is the machine's own.
    patch = cleanup.enter_context(pytest.MonkeyPatch.context())
    patch.setattr(harness.network, "seal", types.SimpleNamespace(**vars(harness.seal) | {"is_sealed": lambda: True}))
    cleanup.callback(RESOLV_CONF.write_text, RESOLV_CONF.read_text())
    return closing(Internet(workspace, authority))


@pytest.fixture
def doctor(engine, snigate):
    """doctor() gives the faults that `snigate doctor` finds, by their check."""

    def run(**options):
        findings = json.loads(snigate("doctor", "--json", **options).stdout)["findings"]
        faults = {finding["check"]: finding for finding in findings if finding["status"] == "fault"}
        assert all(fault["fix"] for fault in faults.values())
        return faults

    return run
