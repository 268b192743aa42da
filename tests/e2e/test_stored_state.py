"""State as release 0.1.0 stores it opens whole. These texts never change: a new format gets a migration."""

import json

import pytest

from harness import dns
from harness.lifecycle import passes

PORT = 24743
POLICY = "proxy:\n  domains: [good.example.com]\n"
FILES = {
    "approval": f"snigate approval 1\npath 13:.snigate.yaml\ncontent 37:{POLICY}\npath 12:.humanconfig\nend\n",
    "launch": (
        "snigate launch 1\nallow 16:flag.example.com\nvariable 37:CLEARANCE_ALLOW_HOSTS=var.example.com\n"
        "variable 24:CLEARANCE_ALLOW_PORTS=80\nend\n"
    ),
    # The name's second choice, as after a collision.
    "placeholders": "version=1\nr 198.18.122.215 old.example.net\n",
    "log.jsonl": (
        '{"time":"2027-01-05T19:22:44.937Z","event":"policy","reason":"start","mode":"allowlist","rules":3,'
        '"enforce":true,"digest":"6217377a5823cdea"}\n'
        '{"time":"2027-01-05T19:22:46.304Z","verdict":"deny","host":"old.example.net","port":80,"via":"http",'
        '"client":"127.0.0.1","reason":"not-listed"}\n'
    ),
}


def project_id(root):
    value = 0xCBF29CE484222325
    for byte in bytes(root):
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return f"{value:016x}"


@pytest.fixture(autouse=True)
def stored(internet, workspace):
    root = workspace.project
    record = f"snigate project 1\nroot {len(bytes(root))}:{root}\nport 5:{PORT}\nend\n"
    for name, text in (FILES | {"project": record}).items():
        workspace.write(workspace.state / project_id(root) / name, text)
    workspace.write(".snigate.yaml", "proxy:\n  domains: [edited.example.com]\n")


def test_the_port_the_approval_and_the_options(snigate):
    snigate("start", "--all", status=0)
    verdicts = [passes(f"{name}.example.com", PORT) for name in ("good", "flag", "var", "edited")]
    assert verdicts == [True, True, True, False]


def test_the_placeholders(snigate):
    snigate("start", status=0)
    assert dns.ask(("127.0.0.1", PORT), "old.example.net").addresses == ["198.18.122.215"]


def test_the_log(snigate):
    result = snigate("denied", "--json", status=0)
    assert [(row["host"], row["count"]) for row in json.loads(result.stdout)["hosts"]] == [("old.example.net", 1)]
    assert not result.stderr
