"""`log`, `denied`, `suggest` and `watch`, beside a running gate."""

import contextlib
import json
import os
import pty
import subprocess
import termios

import pytest

from harness import PATIENCE, wait_until
from harness.dns import ask


class Terminal:
    """`snigate watch` on a terminal."""

    def __init__(self, workspace):
        self.near, self.far = pty.openpty()
        os.set_blocking(self.near, False)
        self.text = ""
        self.process = workspace.popen("snigate", "watch", stdin=self.far, stdout=self.far, stderr=self.far)
        self.expect("Watching project")

    def shows(self, words):
        with contextlib.suppress(BlockingIOError):
            self.text += os.read(self.near, 1 << 16).decode()
        return words in self.text

    def expect(self, words):
        wait_until(lambda: self.shows(words), lambda: f"{words!r} in {self.text!r}")

    def press(self, keys):
        self.text = ""
        os.write(self.near, keys.encode())

    def close(self):
        self.process.terminate()
        self.process.wait(PATIENCE)
        os.close(self.near)
        os.close(self.far)


def curl(gate, host):
    return ["curl", "-sS", "--proxy", gate.proxy_url, f"https://{host}/"]


@pytest.fixture
def adopt(workspace, snigate):
    def write_and_trust(text):
        workspace.write(".snigate.yaml", text)
        snigate("trust", "--yes", status=0)

    return write_and_trust


@pytest.fixture
def asking(internet, adopt, serve):
    internet.web("a.example.dev")
    adopt("proxy:\n  ask: [a.example.dev, b.example.dev]  # mine\n")
    return serve()


def test_adopting_by_enforce_false_then_suggest(internet, adopt, serve, snigate, workspace):
    used = ["pypi.org", "files.pythonhosted.org", "api.example.com"]
    for host in [*used, "leak.example.net"]:
        internet.web(host)
    adopt("proxy:\n  mode: allowlist\n  enforce: false\n")
    gate = serve()
    ask(gate.address, "leak.example.net")
    for host in used:
        workspace.run(*curl(gate, host), status=0)
        gate.wait_log(verdict="would-deny", host=host)
    snigate("denied", "--fail", status=1)

    draft = snigate("suggest", status=0).stdout
    assert "- pypi " in draft
    adopt(draft)
    snigate("reload", status=0)
    for host in used:
        workspace.run(*curl(gate, host), status=0)
        gate.wait_log(verdict="allow", host=host)
    assert "403" in workspace.run(*curl(gate, "leak.example.net")).stderr


def test_denied_explains_a_refusal_on_every_entrance(internet, serve, snigate, workspace):
    gate = serve({"domains": ["other.example.com"]})
    ask(gate.address, "a.example.com")
    workspace.run(*curl(gate, "a.example.com"))
    for scheme in ("http", "https"):
        workspace.run("curl", "--connect-to", f"::127.0.0.1:{gate.port}", f"{scheme}://a.example.com/")
    for via in ("dns", "connect", "http", "tls"):
        gate.wait_log(verdict="deny", via=via)
    (host,) = json.loads(snigate("denied", "--json", status=0).stdout)["hosts"]
    assert host["via"] == ["tls", "http", "connect", "dns"]
    assert {cause["command"] for cause in host["causes"]} == {"snigate allow a.example.com"}


def test_the_second_host_of_a_redirect_comes_first(internet, serve, snigate, workspace):
    internet.web("a.example.com").routes["/"] = (302, {"Location": "https://storage.example.net/file"}, b"")
    gate = serve({"domains": ["a.example.com"]})
    workspace.run(*curl(gate, "earlier.example.com"))
    workspace.run(*curl(gate, "a.example.com"), "--location")
    gate.wait_log(host="storage.example.net")
    assert "storage.example.net:443" in snigate("denied", status=0).stdout.splitlines()[1]


def test_all_covers_every_project(serve, snigate, workspace):
    other = workspace.write(workspace.root / "other/.git/HEAD", "").parents[1]
    policy = {"mode": "allowlist"}
    gates = [serve(policy), serve(policy, port=19300, proxy_port=19301, cwd=other)]
    for gate, host in zip(gates * 2, "abc", strict=False):
        workspace.run(*curl(gate, f"{host}.example.com"))
        gate.wait_log(host=f"{host}.example.com")
    lines = map(json.loads, snigate("log", "--all", "--json", status=0).stdout.splitlines())
    assert [(line["project"], line["host"][0]) for line in lines if "verdict" in line] == [
        ("project", "a"),
        ("other", "b"),
        ("project", "c"),
    ]
    reports = json.loads(snigate("denied", "--all", "--json", status=0).stdout)
    assert {report["project"]: report["refusals"] for report in reports} == {"project": 2, "other": 1}
    assert "b.example.com" not in snigate("denied", status=0).stdout


def test_the_log_outlasts_its_gate(serve, snigate, workspace):
    gate = serve({"mode": "allowlist"}, log=None)
    workspace.run(*curl(gate, "a.example.com"))
    gate.stop()
    assert "snigate allow a.example.com" in snigate("denied", status=0).stdout


@pytest.mark.parametrize(
    ("key", "passes", "lasts", "is_written"),
    [("o", True, False, False), ("s", True, True, False), ("a", True, True, True), ("n", False, False, False)],
)
def test_one_key_answers(asking, workspace, closing, key, passes, lasts, is_written):
    terminal = closing(Terminal(workspace))
    client = workspace.popen(*curl(asking, "a.example.dev"), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    terminal.expect("Allow a.example.dev:443?")
    terminal.press(key)
    assert (client.wait(PATIENCE) == 0) == passes
    terminal.press("q")
    assert terminal.process.wait(PATIENCE) == 0
    assert (workspace.run(*curl(asking, "a.example.dev")).returncode == 0) == lasts
    policy = (workspace.project / ".snigate.yaml").read_text()
    assert ("a.example.dev:443" in policy) == is_written and "# mine" in policy


def test_stray_keys_answer_nothing(asking, workspace, closing):
    terminal = closing(Terminal(workspace))
    terminal.press("a")
    terminal.expect("Watching project")
    workspace.popen(*curl(asking, "a.example.dev"), stderr=subprocess.DEVNULL)
    terminal.expect("Allow a.example.dev:443?")
    for keys in ("a pasted sentence", "\x1b[A", "x"):
        terminal.press(keys)
        terminal.expect("Allow a.example.dev:443?")
    terminal.press("n")
    asking.wait_log(reason="answered-no")


def test_watch_without_a_terminal_shows_lines_and_holds_nothing(asking, workspace):
    watcher = workspace.popen("snigate", "watch", "--json", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert b"without answering" in watcher.stderr.readline()
    assert "403" in workspace.run(*curl(asking, "a.example.dev")).stderr
    assert json.loads(watcher.stdout.readline())["reason"] == "ask-rule"


def test_watch_gives_the_terminal_back_when_the_gate_stops(asking, workspace, closing):
    terminal = closing(Terminal(workspace))
    assert not termios.tcgetattr(terminal.far)[3] & termios.ECHO
    asking.stop()
    terminal.expect("the gate has stopped")
    assert terminal.process.wait(PATIENCE) == 1
    assert termios.tcgetattr(terminal.far)[3] & termios.ECHO


def test_watch_needs_a_gate(snigate):
    assert "snigate start" in snigate("watch", status=1).stderr
