"""Policies as people write them, seen through `snigate check` and `snigate presets`."""

import json
import re
from pathlib import Path

import pytest

from harness import ROOT

SYSTEM = Path("/etc/snigate/config.yaml")
PROJECT = ".snigate.yaml"


@pytest.fixture
def check(snigate):
    def run(host, *arguments, **options):
        result = snigate("check", "--json", host, *arguments, **options)
        assert result.returncode in (0, 1), result.stderr
        answer = json.loads(result.stdout)
        assert result.returncode == (answer["verdict"] in ("deny", "ask"))
        return answer

    return run


@pytest.fixture
def expect(check):
    """expect({host: reason}, ...) checks each host."""

    def run(reasons, *arguments, **options):
        assert {host: check(host, *arguments, **options)["reason"] for host in reasons} == reasons

    return run


CLEAN = """\
# the team's hosts
proxy:
  mode: allowlist
  domains:
    - api.example.com   # this name
    - "*.example.org"
    - .bücher.example
    - git.example.com:22
  files: [hosts.txt]
  deny: [gist.example.org]
"""
HOSTS = "# more\n\nпример.example.  # a comment\n\t93.184.216.0/24:5432\n"
SAVINGS = {
    "clean": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "trailing blanks": lambda text: text.replace("\n", " \n").encode(),
    "capitals": lambda text: text.upper().replace("HOSTS.TXT", "hosts.txt").encode(),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_verdicts_however_the_files_were_saved(workspace, expect, saving):
    workspace.write(PROJECT, SAVINGS[saving](CLEAN))
    workspace.write("hosts.txt", SAVINGS[saving](HOSTS))
    expect(
        {
            "API.example.com.": "allow-rule",
            "x.api.example.com": "not-listed",
            "a.b.example.org:80": "allow-rule",
            "example.org": "not-listed",
            "gist.example.org": "deny-rule",
            "xn--bcher-kva.example": "allow-rule",
            "git.example.com:22": "allow-rule",
            "git.example.com": "port-not-listed",
            "ПРИМЕР.example": "allow-rule",
            "93.184.216.9:5432": "allow-rule",
            "93.184.217.9:5432": "address-not-listed",
        }
    )


def test_utf16(workspace, snigate, expect):
    workspace.write(PROJECT, "proxy:\r\n  domains: [a.example]\r\n".encode("utf-16"))
    expect({"a.example": "allow-rule"})
    workspace.write("hosts.txt", "b.example\r\n".encode("utf-16"))
    assert "UTF-16" in snigate("check", "a.example", "--allow-file", "hosts.txt", status=2).stderr


MISTAKES = [
    ("  domains:\n    - https://API.example.com/v1", 3, "is a URL", "write: api.example.com"),
    ("  domains:\n    - example.com/path", 3, "is a URL", "write: example.com"),
    ("  domains:\n    - *.example.com", 3, "needs quotes", 'write: "*.example.com"'),
    ('  domains: ["*.a.example", *.b.example]', 2, "needs quotes", 'write: "*.b.example"'),
    ('  domains: ["*example.com"]', 2, "is not a wildcard", 'write: "*.example.com"'),
    ('  domains: ["*"]', 2, "every name", "mode: blocklist"),
    ("  domians: [a.example]", 2, 'no key "domians"', "write: domains"),
    ("  allow: [a.example]", 2, 'no key "allow"', "write: domains"),
    ("  deny: [a.example]\n  ask: []\n  deny: []", 4, "the first is on line 2", "merge"),
    ("  deny: []\nproxy:\n  ask: []", 3, "the first is on line 1", "merge"),
    ("  deny: []\ndomains: [a.example]", 3, "no section", "indent it under"),
    ("  deny: []\n---\nproxy:\n  deny: [a.example]", 4, "second YAML document", "merge"),
    ("  deny:\n    -a.example\n    -b.example", 3, "starts with a dash", "a space after the dash"),
    ("  deny:\n    - a.example\n      b.example", 3, "not one rule", "of its own"),
    ("  deny:\n    - a.example: 22", 3, "a list or a mapping", "no space"),
    ("  deny:\n    -\n    - a.example", 3, "is empty", "remove its dash"),
    ("  domains:\n    - ! a.example", 3, "YAML tag", "`deny`"),
    ("  deny: [a.example:99999]", 2, "no valid port", "65535"),
    ("  deny: [10.1.0.5/24]", 2, "past its prefix", "10.1.0.0/24"),
    ("  deny: [10.1.0.0/33]", 2, "not a range", "10.1.0.0/24"),
    ("  deny: [010.1.0.1]", 2, "not a host name", "a rule looks like"),
    ("\tdeny: []", 2, "not valid YAML", "indent with spaces"),
    ("  deny: [a.example,\n    b.example", 2, "not valid YAML", "missing"),
    ("  deny: []\n\u00a0\u00a0ask: []", 3, "no section", "no-break space"),
    ("  mode: whitelist", 2, "no mode", "mode: allowlist"),
    ("  enforce: maybe", 2, "neither true nor false", "enforce: true"),
    ("  enforce:", 2, "takes one value", "remove the key"),
    ("  ports: []", 2, "is empty", "80 and 443"),
    ("  ports: [https]", 2, "not a port", "65535"),
    ("  presets: [githb]", 2, "no preset", "write: github"),
    ("  presets: [go]\n  mode: blocklist", 2, "is a blocklist", "remove `presets`"),
    ("  files: [absent.txt]", 2, "does not exist", "correct its name"),
    ("  ceiling: [a.example]", 2, "only the system's file", str(SYSTEM)),
]


@pytest.mark.parametrize(("text", "line", "cause", "fix"), MISTAKES)
def test_a_mistake_gets_file_line_and_fix(workspace, snigate, text, line, cause, fix):
    workspace.write(PROJECT, f"proxy:\n{text}\n")
    first, rest = snigate("check", "a.example", status=2).stderr.split("\n", 1)
    assert f"{PROJECT}:{line}: " in first
    assert cause in first
    assert fix in rest


def test_a_mistake_in_a_host_file_is_shown_as_text(workspace, snigate):
    workspace.write("hosts.txt", b"a.example\r\n\r\nb\x1b[2J.example\r\n")
    message = snigate("check", "a.example", "--allow-file", "hosts.txt", status=2).stderr
    assert "hosts.txt:3: " in message
    assert "\x1b" not in message


@pytest.mark.parametrize(
    "key",
    [
        "listen",
        "proxy_listen",
        "clients",
        "dns_servers",
        "upstream_proxy",
        "upstream_credentials_env",
        "no_proxy",
        "log",
    ],
)
def test_a_projects_file_sets_no_host_facing_key(workspace, snigate, key):
    for name, arguments in [("other.yaml", ["--config", "other.yaml"]), (".humanconfig", []), (PROJECT, [])]:
        workspace.write(name, f"proxy:\n  {key}: 127.0.0.1\n")
        assert f"{name}:2: `{key}` concerns the host" in snigate("check", "a.example", *arguments, status=2).stderr


@pytest.mark.parametrize(
    "name", ["../outside.txt", "sub/../../outside.txt", "{root}/outside.txt", "~/x", "link", "up/outside.txt"]
)
def test_a_projects_files_cannot_lead_out(workspace, snigate, name):
    outside = workspace.write(workspace.root / "outside.txt", "private words\n")
    (workspace.project / "sub").mkdir()
    (workspace.project / "link").symlink_to(outside)
    (workspace.project / "up").symlink_to("..")
    workspace.write(PROJECT, f"proxy:\n  files: ['{name.format(root=workspace.root)}']\n")
    message = snigate("check", "a.example", status=2).stderr
    assert "out of the project" in message
    assert "private words" not in message


def test_no_policy_and_an_empty_one(workspace, snigate, expect):
    assert "there is no policy" in snigate("check", "a.example", status=2).stderr
    workspace.write(PROJECT, "")
    expect({"a.example": "not-listed"})


def test_layers(workspace, expect):
    workspace.write(SYSTEM, "proxy:\n  deny: [bad.a.example]\n")
    workspace.write(workspace.config / "config.yaml", "proxy:\n  mode: blocklist\n  domains: [.b.example]\n")
    expect(
        {
            "c.example": "not-blocked",
            "c.example:22": "port-not-listed",
            "b.example.": "deny-rule",
            "93.184.216.1": "address-not-listed",
        }
    )
    workspace.write(PROJECT, "proxy:\n  deny: [c.example]\n")
    expect({"c.example": "deny-rule", "d.example": "not-blocked"})
    workspace.write(PROJECT, "proxy:\n  domains: [.a.example, bad.a.example, b.example]\n")
    expect(
        {"a.example": "allow-rule", "bad.a.example": "deny-rule", "b.example": "deny-rule", "d.example": "not-listed"}
    )
    other = workspace.write(workspace.root / "other.yaml", "proxy:\n  domains: [b.example, bad.a.example]\n")
    expect(
        {"a.example": "not-listed", "b.example": "allow-rule", "bad.a.example": "deny-rule", "e.example": "allow-rule"},
        "--config",
        other,
        "--allow",
        "e.example",
    )


def test_the_ceiling_holds_against_every_other_source(workspace, expect):
    workspace.write(SYSTEM, "proxy:\n  ceiling: [.corp.example]\n")
    workspace.write(PROJECT, "proxy:\n  enforce: false\n  domains: [a.corp.example, a.corp.example:22, b.example]\n")
    expect(
        {"a.corp.example": "allow-rule", "a.corp.example:22": "above-ceiling"}
        | {f"{name}.example": "above-ceiling" for name in "bcde"},
        "--allow=c.example",
        env={"CLEARANCE_ALLOW_HOSTS": "d.example"},
    )


def test_enforce(workspace, snigate, check):
    workspace.write(PROJECT, "proxy:\n  enforce: false\n")
    assert check("a.example")["verdict"] == "would-deny"
    assert check("93.184.216.1")["verdict"] == "deny"
    workspace.write(SYSTEM, "proxy:\n  enforce: true\n")
    assert "pins it" in snigate("check", "a.example", status=1).stderr


def test_an_unreadable_system_file_is_not_skipped(workspace, snigate):
    SYSTEM.mkdir(parents=True)
    assert str(SYSTEM) in snigate("check", "a.example", "--allow", "a.example", status=2).stderr


@pytest.mark.parametrize("name", [".humanconfig.yaml", ".humanconfig", "local/.humanconfig.yml"])
def test_humans_file(workspace, snigate, expect, name):
    workspace.write(
        name,
        """\
        jiras:
          - &work {name: work, url: "https://jira.example"}
        more: *work
        proxy:
          mode: allowlist
          domains: "a.example, *.b.example"
          intercept: [c.example]
        """,
    )
    expect(
        {"a.example": "allow-rule", "x.b.example": "allow-rule", "b.example": "not-listed", "c.example": "not-listed"}
    )
    assert "decrypts nothing" in snigate("check", "a.example", status=0).stderr


def test_only_the_first_of_humans_files_counts(workspace, snigate):
    workspace.write(".humanconfig.yaml", "proxy:\n  domains: [a.example]\n")
    workspace.write("local/.humanconfig.yaml", "proxy:\n  domains: [b.example]\n")
    assert "is not read" in snigate("check", "b.example", status=1).stderr


def test_clearances_variables(workspace, expect):
    first = workspace.write(workspace.root / "first", "c.example.  # why\n\n")
    second = workspace.write(workspace.root / "second", "10.0.0.1\n")
    env = {
        "CLEARANCE_ALLOW_HOSTS": "a.example, *.b.example x.example",
        "CLEARANCE_ALLOW_HOSTS_FILES": f"{first}:{second}",
    }
    expect({"x.b.example": "allow-rule", "c.example": "allow-rule", "a.example:80": "port-not-listed"}, env=env)
    expect(
        {"a.example:8443": "allow-rule", "a.example": "port-not-listed"}, env=env | {"CLEARANCE_ALLOW_PORTS": "80,8443"}
    )
    expect({"10.0.0.1": "private-address"}, env=env | {"CLEARANCE_ALLOW_PRIVATE_IPS": "true"})
    expect({"10.0.0.1": "allow-rule"}, env=env | {"CLEARANCE_ALLOW_PRIVATE_IPS": "1"})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("ALLOW_HOSTS", "a.example,https://b.example"),
        ("ALLOW_HOSTS_FILES", "/absent"),
        ("ALLOW_PORTS", "443,x"),
        ("PORT", "70000"),
        ("LISTEN_HOST", "a b"),
        ("MAX_SOCKETS", "-1"),
    ],
)
def test_no_bad_value_of_clearances_is_dropped(snigate, name, value):
    env = {"CLEARANCE_ALLOW_HOSTS": "a.example", f"CLEARANCE_{name}": value}
    assert f"CLEARANCE_{name}: " in snigate("check", "a.example", env=env, status=2).stderr


def test_clearance_with_no_hosts(snigate):
    snigate("check", "a.example", env={"CLEARANCE_ALLOW_HOSTS": " , "}, status=2)


@pytest.mark.parametrize(
    "line",
    [
        "upstream_proxy: http://ann:hunter2@proxy.example:3128",
        "upstream_proxy: 'http://ann:hunter2@proxy.example",
        "upstream_credentials_env: ann:hunter2",
        "upstream_credentials_file: ann:hunter2",
        "upstream_credentials_env: LOGIN",
        "upstream_credentials_file: login",
        "upstream_credentials_file: ../../../project/login",
    ],
)
def test_no_message_shows_a_password(workspace, snigate, line):
    workspace.write(workspace.config / "config.yaml", f"proxy:\n  {line}\n")
    workspace.write(workspace.config / "login", "ann:x\nhunter2\n")
    workspace.write("login", "ann:hunter2\n")
    result = snigate("check", "a.example", env={"LOGIN": "hunter2"}, status=2)
    assert "config.yaml:2: " in result.stderr
    assert "hunter2" not in result.stdout + result.stderr


def test_check_says_when_its_verdict_waits(workspace, snigate, check):
    snigate("allow", "a.example", status=0)
    workspace.write(PROJECT, "proxy:\n  domains: [a.example, b.example]\n")
    assert check("a.example")["waiting"] == []
    answer = check("b.example")
    assert (answer["verdict"], answer["in_force"], answer["waiting"], answer["line"]) == ("allow", "deny", [PROJECT], 2)
    assert "snigate trust" in snigate("check", "b.example", status=0).stdout


@pytest.mark.parametrize("arguments", [[], ["*.example.com"], ["https://a.example/"], ["a.example", "--exec", "ls"]])
def test_check_takes_one_host(snigate, arguments):
    snigate("check", "--allow", "a.example", *arguments, status=2)


def test_many_rules(workspace, check):
    hosts = workspace.write(workspace.root / "hosts", "".join(f"h{n}.example\nsame.example\n" for n in range(100_000)))
    assert check("h99999.example", "--allow-file", hosts)["line"] == 199_999
    assert check("h100000.example", "--allow-file", hosts)["verdict"] == "deny"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".humanconfig", "other: " + "[" * 100_000),
        (PROJECT, f"proxy:\n  ports: {list(range(1, 1026))}"),
        (PROJECT, f"proxy:\n  domains: {[f'a.example:{port}' for port in range(1, 258)]}"),
        (PROJECT, f"proxy:\n  presets: {['go'] * 4097}"),
    ],
    ids=["nesting", "ports", "one host", "references"],
)
def test_limits(workspace, snigate, name, text):
    workspace.write(name, text)
    assert "the limit of" in snigate("check", "a.example", status=2).stderr


def test_a_file_past_the_limit(workspace, snigate):
    with workspace.write("hosts", "").open("wb") as file:
        file.truncate(65 << 20)
    assert "limit" in snigate("check", "a.example", "--allow-file", "hosts", status=2).stderr


def test_presets(workspace, snigate, expect):
    listed = {preset["name"]: preset for preset in json.loads(snigate("presets", "--json", status=0).stdout)}
    assert sorted(listed) == sorted(path.stem for path in (ROOT / "presets").glob("*.txt"))
    assert listed["go"]["hosts"] == [
        {"rule": "proxy.golang.org", "shared": True},
        {"rule": "sum.golang.org", "shared": False},
    ]
    assert all(name in snigate("presets", status=0).stdout for name in ("claude", "docker-hub"))
    assert "write: github" in snigate("presets", "gitgub", status=2).stderr
    workspace.write("copy.txt", snigate("presets", "go", status=0).stdout)
    workspace.write(PROJECT, "proxy:\n  presets: [github]\n  files: copy.txt\n")
    expect({"github.com": "allow-rule", "sum.golang.org": "allow-rule", "gitlab.com": "not-listed"})


def test_the_manuals_policies_load(workspace, snigate):
    places = {
        "# .snigate.yaml": PROJECT,
        "# ~/.config/snigate/config.yaml": workspace.config / "config.yaml",
        f"# {SYSTEM}": SYSTEM,
    }
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/policy.md").read_text(), re.DOTALL)
    assert len(examples) >= 3
    workspace.write("team-hosts.txt", "")
    for example in examples:
        path = workspace.write(places[example.split("\n")[0]], example)
        snigate("check", "93.184.216.1", status=1)
        path.unlink()
