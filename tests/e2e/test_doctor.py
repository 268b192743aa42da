"""What `snigate doctor` and `snigate sidecar` say with no engine. tests/engine has the rest."""

import json
import shutil

import pytest


@pytest.fixture(autouse=True)
def no_engine(workspace):
    workspace.env["SNIGATE_ENGINE"] = "no-such-engine"


@pytest.fixture
def doctor(snigate):
    """The findings that are not ok, by their check."""

    def run(**options):
        result = snigate("doctor", "--json", **options)
        report = json.loads(result.stdout)
        findings = {finding["check"]: finding for finding in report["findings"] if finding["status"] != "ok"}
        assert all(finding["fix"] for finding in findings.values())
        assert report["ok"] == all(finding["status"] == "note" for finding in findings.values())
        assert result.returncode == (0 if report["ok"] else 1)
        return findings

    return run


def test_a_gate_that_is_down_and_a_change_that_waits(workspace, snigate, doctor, bridge):
    workspace.write(".snigate.yaml", "proxy:\n  domains: [a.example.com]\n")
    assert "snigate trust" in doctor()["policy"]["fix"]
    assert "snigate start" in doctor()["gate"]["fix"]
    snigate("start", "--yes", status=0)
    assert {check: found["status"] for check, found in doctor().items()} == {"engine": "note", "git-hooks": "note"}
    workspace.write(".snigate.yaml", "proxy:\n  domains: [b.example.com]\n")
    assert ".snigate.yaml" in doctor()["waiting"]["message"]


def test_with_no_bridge_the_gate_listens_and_doctor_says_how_to_reach_it(serve, doctor):
    serve({"domains": ["a.example.com"]}).connect().close()
    findings = doctor()
    assert "gate" not in findings
    assert "pasta" in findings["bridge"]["fix"]


def test_another_projects_gate_on_the_port(workspace, snigate, doctor):
    other = workspace.write(workspace.root / "other/.snigate.yaml", "proxy:\n  domains: [a.example.com]\n").parent
    snigate("start", "--yes", cwd=other, status=0)
    assert "other" in doctor()["wrong-project"]["message"]


def test_a_copied_folder_still_points_at_the_originals_gate(workspace, snigate, doctor):
    snigate("init", "--yes", status=0)
    snigate("start", status=0)
    copy = shutil.copytree(workspace.project, workspace.root / "copy")
    assert "wrong-project" not in doctor()
    assert "wrong-project" in doctor(cwd=copy)


@pytest.mark.parametrize("name", ["devcontainer.json", "snigate/install.sh"])
def test_a_set_up_that_is_out_of_date(workspace, snigate, doctor, name):
    snigate("init", "--yes", status=0)
    assert "set-up" not in doctor()
    workspace.write(f".devcontainer/{name}", "{}")
    assert name in doctor()["set-up"]["message"]


def test_the_ways_to_the_host_are_named_and_stay_text(workspace, snigate, doctor):
    snigate("init", "--yes", status=0)
    workspace.write(".git/hooks/pre-push\x1b[2J\udcff", "")
    findings = doctor(env={"SSH_AUTH_SOCK": "/absent"})
    assert "ssh-agent" in findings["editor-sockets"]["message"]
    assert "pre-push" in findings["git-hooks"]["message"]
    assert findings["engine"]["status"] == "fault"
    assert "pre-push\\x1b[2J" in snigate("doctor", status=1).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run --privileged image", "--privileged"),
        ("run -it --cap-add=net_admin image", "net_admin"),
        ("run --cap-add NET_RAW image", "NET_RAW"),
        ("run --net host image", "host's network"),
        ("run --net container:other image", "one of its own"),
        ("run -v /:/host image", "snigate's own configuration"),
        ("run --rm", "name an image"),
        ("run", "missing"),
        ("up name --rm", "--rm"),
        ("up -p 80:80", "name must come first"),
        ("compose app", "no compose file"),
        ("fly", "no action"),
    ],
)
def test_sidecar_refuses_before_it_starts_anything(snigate, arguments, cause):
    assert cause in snigate("sidecar", *arguments.split(), status=2).stderr


def test_sidecar_compose_reads_no_file_that_a_workload_could_have_added(workspace, snigate):
    def override(*files, status=0):
        arguments = "sidecar", "compose", "app", *files, "--gate", "10.77.0.5"
        return snigate(*arguments, env={"SNIGATE_ENGINE": "true"}, status=status)

    workspace.write("docker-compose.yml", "services: {app: {}, db: {}}")
    before = override().stdout
    planted = "services: {app: {extra_hosts: ['db:172.17.0.1']}}"
    workspace.write("docker-compose.override.yml", planted)
    assert override().stdout == before
    workspace.write("compose.yaml", planted)
    assert "more than one" in override(status=2).stderr
    assert override("docker-compose.yml").stdout == before


def test_sidecar_needs_a_policy_and_an_engine(snigate):
    assert "policy" in snigate("sidecar", "run", "image", status=2).stderr
    assert "SNIGATE_ENGINE" in snigate("sidecar", "image", status=1).stderr


def test_sidecar_never_falls_back_on_an_outer_projects_policy(workspace, snigate):
    workspace.write(".snigate.yaml", "proxy:\n  domains: [a.example.com]\n")
    snigate("trust", "--yes", status=0)
    workspace.write("inner/.snigate.yaml", "proxy:\n  domains: [b.example.com]\n")
    assert "inner" in snigate("sidecar", "run", "image", cwd="inner", status=2).stderr
