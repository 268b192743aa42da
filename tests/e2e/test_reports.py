"""`log`, `denied` and `suggest`, on logs that the test writes."""

import json
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from harness import wait_until


def line(verdict, host, reason="not-listed", port=443, minutes_ago=0, **fields):
    time = (datetime.now(UTC) - timedelta(minutes=minutes_ago)).strftime("%Y-%m-%dT%H:%M:%S.%f")[:-3] + "Z"
    entry = {"time": time, "verdict": verdict, "host": host, "port": port, "via": "tls", "reason": reason} | fields
    return json.dumps({name: value for name, value in entry.items() if value is not None}) + "\n"


def lookup(host):
    return line("deny", host, port=None, via="dns")


@pytest.fixture
def log(workspace):
    """log(*lines) appends to the file that the user's policy names; log.path is that."""

    def append(*lines):
        with append.path.open("a") as file:
            file.writelines(lines)

    append.path = workspace.home / "gate.log"
    workspace.write(workspace.config / "config.yaml", f"proxy:\n  log: {append.path}\n")
    return append


@pytest.fixture
def report(snigate):
    return lambda *arguments: json.loads(snigate(*arguments, "--json", status=0).stdout)


def hosts_in(output):
    return [json.loads(text)["host"] for text in output.splitlines()]


def test_log_reads_the_rotated_files_first(log, snigate, workspace):
    workspace.write(f"{log.path}.kept", line("deny", "kept.example"))
    workspace.write(f"{log.path}.1", line("deny", "old.example"))
    log(line("allow", "new.example"))
    assert hosts_in(snigate("log", "--json", status=0).stdout) == ["kept.example", "old.example", "new.example"]


def test_since(log, snigate):
    log(line("deny", "old.example", minutes_ago=120), line("deny", "new.example", minutes_ago=30))
    assert hosts_in(snigate("log", "--json", "--since", "1h").stdout) == ["new.example"]
    local = (datetime.now(UTC) + timedelta(hours=4)).strftime("%Y-%m-%d %H:%M")
    assert hosts_in(snigate("log", "--json", "--since", local, env={"TZ": "EAST-5"}).stdout) == ["new.example"]
    snigate("denied", "--fail", "--since", "10m", status=0)
    assert "10m" in snigate("log", "--since", "yesterday", status=2).stderr


def test_follow_crosses_a_rotation(log, workspace):
    output = workspace.home / "output"
    log(line("deny", "a.example"))
    with output.open("w") as file:
        workspace.popen("snigate", "log", "--follow", "--json", stdout=file)
    wait_until(output.read_text)
    log(line("deny", "b.example"))
    log.path.rename(f"{log.path}.1")
    log(line("deny", "c.example"))
    wait_until(lambda: "c.example" in output.read_text())
    assert hosts_in(output.read_text()) == ["a.example", "b.example", "c.example"]


def test_follow_ends_with_its_reader(log, workspace):
    log(line("deny", "a.example"))
    follower = workspace.popen("snigate", "log", "--follow", stdout=subprocess.PIPE)
    assert b"a.example" in follower.stdout.readline()
    follower.stdout.close()
    wait_until(lambda: follower.poll() is not None)


@pytest.mark.parametrize("command", ["log", "denied", "suggest"])
def test_a_clients_bytes_stay_text(log, snigate, command):
    nasty = "a\x1b[2J\n\u202e$(id)"
    log(line("deny", nasty, detail=nasty, rule=nasty), line("deny", "b.example", nasty, client=nasty))
    output = snigate(command, status=0).stdout
    assert "\x1b" not in output and "\u202e" not in output and "snigate allow" not in output
    assert ("\\x1b[2J\\x0a" in output) == (command != "suggest")


def test_denied_groups_by_host_and_sets_errors_apart(log, snigate, report):
    log(lookup("a.example"), line("deny", "a.example"), line("deny", "a.example", port=80, via="http", count=5))
    log(lookup("git.example"), line("deny", "git.example", "port-not-listed", 22), line("allow", "fine.example"))
    log(line("error", "gone.example", "no-such-name"), line("would-deny", "trial.example"))
    refused, would, failed = snigate("denied", status=0).stdout.split("\n\n")
    assert "7  a.example:443,80" in refused
    assert sorted(text.strip() for text in refused.splitlines() if "snigate" in text) == [
        "snigate allow a.example",
        "snigate allow git.example:22",
    ]
    assert "snigate allow trial.example" in would
    assert "does not resolve" in failed and "snigate allow" not in failed
    counts = {(host["verdict"], host["host"]): host["count"] for host in report("denied")["hosts"]}
    assert counts == {
        ("deny", "a.example"): 7,
        ("deny", "git.example"): 2,
        ("would-deny", "trial.example"): 1,
        ("error", "gone.example"): 1,
    }


def test_the_command_that_denied_prints_works(log, snigate, workspace, report):
    log(line("deny", "a.example"), line("deny", "2606:2800::1", "address-not-listed", 22))
    for host in report("denied")["hosts"]:
        workspace.run("sh", "-c", host["causes"][0]["command"], status=0)
    assert snigate("denied").stdout.count("the policy now allows it") == 2
    snigate("denied", "--fail", status=1)


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (line("allow", "a.example") + line("error", "b.example", "no-such-name"), 0),
        (line("deny", "a.example"), 1),
        (line("would-deny", "a.example"), 1),
        ('{"event":"suppressed","count":3}\n', 1),
        ('{"event":"lost","count":3}\n', 1),
        ("damaged\n", 1),
    ],
    ids=["clean", "deny", "would-deny", "suppressed", "lost", "damaged"],
)
def test_fail(log, snigate, text, status):
    log(text)
    snigate("denied", "--fail", status=status)


def test_no_log_does_not_pass_for_a_clean_one(snigate):
    assert "snigate start" in snigate("denied", "--fail", status=2).stderr
    snigate("denied", "--fail", "--all", status=2)
    snigate("denied", "--log", "missing", status=2)
    snigate("denied", status=0)


def test_a_log_as_an_editor_saves_it(log, snigate):
    log("\ufeff", line("deny", "a.example").replace("\n", "\r\n"), "\r\n", line("deny", "b.example").strip())
    result = snigate("log", "--json", status=0)
    assert (hosts_in(result.stdout), result.stderr) == (["a.example", "b.example"], "")


def test_damaged_lines_are_skipped_and_counted(log, snigate):
    log('{"time":"20\n', "x" * 500_000 + "\n", line("deny", "a.example"))
    result = snigate("log", "--json", status=0)
    assert hosts_in(result.stdout) == ["a.example"] and "2 damaged lines" in result.stderr


@pytest.mark.parametrize(("ending", "encoding"), [("\r", "utf-8"), ("", "utf-16")])
def test_a_log_in_another_form_does_not_pass_for_an_empty_one(log, snigate, ending, encoding):
    log.path.write_bytes((line("deny", "a.example").replace("\n", ending) * 2).encode(encoding))
    assert "UTF-8" in snigate("denied", "--fail", status=1).stderr


def test_a_flood_of_names_hides_neither_earlier_nor_later_refusals(log, report):
    flood = lookup("n%d.flood.example")
    log(line("deny", "before.example"), *(flood % n for n in range(40_000)), line("deny", "after.example"))
    result = report("denied")
    assert {"before.example", "after.example"} < {host["host"] for host in result["hosts"]}
    assert result["crowded_out"] > 0
    assert sum(host["count"] for host in result["hosts"]) + result["crowded_out"] == result["refusals"] == 40_002


def test_suggest_makes_up_no_wildcard(log, report):
    hosts = [f"{name}.{parent}" for parent in ("co.uk", "github.io", "s3.amazonaws.com") for name in "abcdefgh"]
    log(*(line("would-deny", host) for host in hosts))
    assert sorted(report("suggest")["domains"]) == sorted(hosts)


@pytest.mark.parametrize(
    ("hosts", "presets", "domains"),
    [
        (["pypi.org", "files.pythonhosted.org", "a.example"], ["pypi"], ["a.example"]),
        (["github.com", "codeload.github.com"], ["github"], []),
        (["raw.githubusercontent.com"], [], ["raw.githubusercontent.com"]),
        (["github.com", "api.github.com"], [], ["github.com", "api.github.com"]),
        (["cdn.hf.co", "nothf.co"], ["huggingface"], ["nothf.co"]),
    ],
)
def test_suggest_uses_presets_that_fit(log, report, hosts, presets, domains):
    log(*(line("would-deny", host) for host in hosts))
    draft = report("suggest")
    assert (draft["presets"], draft["domains"]) == (presets, domains)


def test_suggest_leaves_out_what_is_doubtful(log, snigate, workspace, report):
    workspace.write(".snigate.yaml", "proxy:\n  deny: [since.example]\n")
    snigate("trust", "--yes", status=0)
    log(lookup("used.example"), line("would-deny", "used.example"), lookup("c2vjcmv0.leak.example"))
    log(line("would-deny", "typo.example"), line("error", "typo.example", "no-such-name"))
    log(line("would-deny", "lan.example"), line("deny", "lan.example", "private-address", address="10.0.0.1"))
    log(line("deny", "10.0.0.2", "address-not-listed"), line("deny", "no.example", "answered-no"))
    log(line("allow", "since.example", "allow-rule"), line("deny", "inner.example", "name-mismatch"))
    draft = report("suggest")
    assert draft["domains"] == ["used.example"]
    assert draft["left_out"] == {
        "not-public": ["10.0.0.2", "lan.example"],
        "barred": ["no.example", "since.example"],
        "unresolved": ["typo.example"],
        "failed": [],
        "looked-up": ["c2vjcmv0.leak.example"],
    }


def test_the_draft_is_a_policy(log, snigate, workspace):
    log(lookup("leak.example"), line("would-deny", "null"), line("would-deny", "-a.example", port=22))
    log(line("would-deny", "2606:2800::1", "address-not-listed", 22), line("would-deny", "b.example", port=80))
    draft = workspace.write(workspace.home / "draft.yaml", snigate("suggest", status=0).stdout)
    for target in ("null", "-a.example:22", "[2606:2800::1]:22", "b.example:80"):
        snigate("check", "--config", draft, "--", target, status=0)
    for target in ("leak.example", "-a.example:443"):
        snigate("check", "--config", draft, "--", target, status=1)


def test_suggest_with_no_traffic_says_how_to_get_some(snigate):
    assert "enforce: false" in snigate("suggest", status=1).stderr
