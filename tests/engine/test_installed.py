"""snigate as it is shipped: built from the tarball, installed or packed, and used with its sources gone."""

import json
import os
import shutil
import subprocess

import pytest
from projects import ALLOWED, REFUSED, assert_gated

from harness import ROOT
from harness.manual import ci_recipe, open_pull_request

# The first test waits for a whole build.
pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def shipped(engine_answers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("shipped")
    subprocess.run(["make", "-s", "-C", ROOT, "dist", f"DIST={folder}"], check=True)
    subprocess.run(["tar", "-xf", next(folder.glob("*.tar.gz"))], cwd=folder, check=True)
    sources = next(folder.glob("snigate-*/Makefile")).parent
    native = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    make = ["make", "-s", f"-j{os.cpu_count()}", "CFLAGS=-O0", f"FEATURE_ARCHITECTURES={native}"]
    subprocess.run([*make, "install", f"PREFIX={folder}/source/usr"], cwd=sources, check=True)
    subprocess.run([*make, "deb"], cwd=sources, check=True)
    subprocess.run(["dpkg-deb", "-x", next(sources.glob("build/dist/*.deb")), folder / "package"], check=True)
    shutil.rmtree(sources)
    return folder


@pytest.fixture(params=["source", "package"])
def installed(request, shipped, engine, internet, workspace):
    workspace.programs = shipped / request.param / "usr/bin"
    workspace.env["PATH"] = f"{workspace.programs}:{os.environ['PATH']}"
    internet.web(ALLOWED)
    internet.web(REFUSED)


def test_init_and_up(installed, internet, engine, workspace, snigate):
    workspace.write(".devcontainer/devcontainer.json", json.dumps({"image": engine.image, "remoteUser": "vscode"}))
    snigate("init", "--yes", status=0)
    snigate("allow", ALLOWED, status=0)
    assert_gated(engine.up(), internet)


def test_the_ci_recipe_with_a_sidecar(installed, engine, workspace):
    base, widened = ({".snigate.yaml": f"proxy:\n  domains: [{name}]\n"} for name in (ALLOWED, REFUSED))
    workspace.write("build.sh", f"curl -s http://{ALLOWED}/ http://{REFUSED}/; true")
    open_pull_request(workspace, base, widened)
    # The test's image has no make.
    script = ci_recipe(in_container=True).replace("make test", "sh build.sh")
    said = workspace.run("bash", "-c", script, env={"IMAGE": engine.image}, status=1, timeout=150).stdout
    assert f"hello from {ALLOWED}" in said
    assert f"hello from {REFUSED}" not in said
    assert "Refused" in said
