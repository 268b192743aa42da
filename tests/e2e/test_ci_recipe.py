"""The script in docs/ci.md, as it is printed there."""

import pytest

from harness.manual import ci_recipe, open_pull_request

BASE = {".snigate.yaml": "proxy:\n  files: [hosts.txt]\n", "hosts.txt": "api.example.com\n"}
WIDENINGS = {
    "none": {},
    "policy": {".snigate.yaml": "proxy:\n  enforce: false\n  domains: [other.example.com]\n"},
    "host-file": {"hosts.txt": "other.example.com\n"},
    "clash": {".clash/policy.sexpr": '(policy "main" (allow (net "other.example.com")))'},
    "broken": {".snigate.yaml": "proxy: ["},
}


@pytest.fixture
def job(workspace):
    def run(build, changes=None, base=BASE, **options):
        workspace.user = True
        open_pull_request(workspace, base, {"Makefile": f"test:\n\t@{build}\n", **(changes or {})})
        return workspace.run("bash", "-c", ci_recipe(), **options)

    return run


def test_a_clean_build_passes(job, internet):
    internet.web("api.example.com")
    assert "hello from api.example.com" in job("curl -fsS https://api.example.com/", status=0).stdout


@pytest.mark.parametrize("changes", WIDENINGS.values(), ids=WIDENINGS)
def test_a_hidden_refusal_ends_the_job(job, internet, changes):
    origin = internet.web("other.example.com")
    build = "curl -s https://other.example.com/; rm -rf $$XDG_STATE_HOME/*; true"
    assert "snigate allow other.example.com" in job(build, changes, status=1).stdout
    assert not origin.requests


def test_a_failed_build_fails_the_job(job):
    assert "Error 7" in job("exit 7", status=2).stderr


def test_nothing_runs_without_a_policy_on_the_base_branch(job, workspace):
    job("touch ran", BASE, base={}, status=2)
    assert not (workspace.project / "ran").exists()
