"""`snigate run` as a process: statuses, signals, the terminal and job control."""

import json
import os
import re
import select
import signal
from pathlib import Path

import pytest
from sandboxed import PYTHON, sandbox_fixture  # noqa: F401

from harness import PATIENCE, USER_ID, wait_until

# Prints each signal's name, up to SIGUSR2.
REPORT_SIGNALS = """
import signal
watched = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR2, signal.SIGWINCH, signal.SIGRTMIN}
signal.pthread_sigmask(signal.SIG_BLOCK, watched)
print("ready", flush=True)
while (number := signal.sigwait(watched)) != signal.SIGUSR2:
    print(signal.Signals(number).name, flush=True)
"""


class Terminal:
    """An interactive shell on a terminal of its own."""

    def __init__(self, workspace):
        self.fd, inner = os.openpty()
        os.fchmod(inner, 0o666)
        self._unread = ""
        shell = ["setsid", "--ctty", "bash", "--norc", "--noediting", "-ib"]
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), inner)
        self.process = workspace.popen(*shell, env={"PS1": "outer> "}, start_new_session=False, **streams)
        os.close(inner)
        self.expect("outer> ")

    def type(self, text):
        os.write(self.fd, text.encode())

    def expect(self, pattern):
        """Returns what came up to the end of the match."""
        while not (match := re.search(pattern, self._unread)):
            assert select.select([self.fd], [], [], PATIENCE)[0], f"no {pattern!r} in {self._unread!r}"
            self._unread += os.read(self.fd, 4096).decode(errors="replace")
        seen, self._unread = self._unread[: match.end()], self._unread[match.end() :]
        return seen

    def close(self):
        os.close(self.fd)


@pytest.fixture
def terminal(sandbox, workspace, closing):
    return closing(Terminal(workspace))


def is_stopped(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("T")


def test_status_streams_and_arguments_pass_through(sandbox):
    result = sandbox.run("sh", "-c", 'cat; echo "$1 $(id -u)" >&2; exit 42', "sh", "--help", input="in", status=42)
    assert (result.stdout, result.stderr) == ("in", f"--help {USER_ID}\n")
    sandbox.sh("kill -TERM $$", status=-signal.SIGTERM)
    sandbox.sh("kill -KILL $$", status=-signal.SIGKILL)


def test_redirections_and_substitutions_work(sandbox, workspace):
    workspace.run("bash", "-c", "snigate run -- sh -c 'cat $0 >/dev/stdout' <(echo piped) >~/out", status=0)
    assert (workspace.home / "out").read_text() == "piped\n"
    workspace.run("bash", "-c", "snigate run -- sh -c 'exit 7' <&- >&- 2>&-", status=7)


def test_failures_to_start(sandbox, workspace):
    assert "cannot run no-such-program" in sandbox.run("no-such-program", status=127).stderr
    sandbox.run("/etc/passwd", status=126)
    workspace.snigate("run", status=2)
    assert "HOST_PORT:PORT" in sandbox.run("true", flags=["--publish", "http"], status=2).stderr
    assert "already inside" in sandbox.run("snigate", "run", "true", status=2).stderr
    (workspace.config / "config.yaml").unlink()
    assert "policy" in sandbox.run("true", status=2).stderr


def test_a_policy_that_is_not_approved_runs_nothing(sandbox, workspace):
    workspace.write(".snigate.yaml", "proxy:\n  domains: [example.com]\n")
    assert "snigate trust" in workspace.snigate("run", "touch", "ran", status=2).stderr
    assert not (workspace.project / "ran").exists()
    sandbox.run("true", status=0)
    sandbox.rules('(policy "main" (allow (fs write *)))')
    assert "snigate trust" in workspace.snigate("run", "touch", workspace.home / "x").stderr
    assert not (workspace.home / "x").exists()


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["process", "group"])
def test_each_signal_arrives_once(sandbox, workspace, send):
    process = workspace.popen(*sandbox.command(PYTHON, "-c", REPORT_SIGNALS), stdout=-1, text=True)
    assert process.stdout.readline() == "ready\n"
    # A real-time signal is queued, so a second one would show.
    for number in (signal.SIGRTMIN, signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGWINCH):
        send(process.pid, number)
        assert process.stdout.readline() == f"{number.name}\n"
    send(process.pid, signal.SIGUSR2)
    assert (process.stdout.read(), process.wait(PATIENCE)) == ("", 0)


def test_nothing_outlives_the_run(sandbox, workspace):
    sandbox.sh("setsid sleep 600 &", status=0)
    assert not workspace.processes()
    session = sandbox.session()
    assert session.succeeds("setsid sleep 600 &")
    session.process.kill()
    wait_until(lambda: not workspace.processes(), "every process to end")


def test_other_processes_are_out_of_reach(sandbox, workspace):
    other = workspace.popen("sleep", "600")
    lines = [f"kill {other.pid}", f"cat /proc/{other.pid}/environ", "cat /proc/1/environ", "strace -p 1"]
    assert sandbox.succeeding(*lines) == []
    assert other.poll() is None


@pytest.mark.parametrize("user", [True, False], ids=["user", "root"])
def test_the_command_has_no_capabilities(sandbox, workspace, user):
    workspace.user = user
    status = sandbox.run("cat", "/proc/self/status", status=0).stdout
    assert re.findall(r"Cap(?:Prm|Eff|Amb):\t(\w+)", status) == ["0" * 16] * 3


def test_suspend_resume_and_interrupt(terminal):
    terminal.type("snigate run -- sed -u s/^/got-/\none\n")
    terminal.expect("got-one")
    terminal.type("\x1a")
    terminal.expect(r"Stopped(?s:.*)outer> ")
    terminal.type("bg; wait %1; echo status $?\n")
    terminal.expect(f"status {128 + signal.SIGTTIN}")
    terminal.type("fg\ntwo\n")
    terminal.expect("got-two")
    terminal.type("\x03")
    terminal.expect("outer> ")
    terminal.type("echo status $?\n")
    terminal.expect("status 130")


def test_a_command_that_suspends_itself_suspends_the_job(terminal):
    terminal.type("sh -c \"snigate run -- sh -c 'kill -TSTP 0; echo re-\\$((1+1))'; true\"\n")
    terminal.expect(r"Stopped(?s:.*)outer> ")
    terminal.type("fg\n")
    terminal.expect("re-2")


def test_a_command_that_is_continued_alone_wakes_the_run(sandbox, workspace):
    script = "mkfifo /tmp/go; exec 3<&0; (read -r <&3; kill -CONT $$) & kill -STOP $$; exit 7"
    process = workspace.popen(*sandbox.command("bash", "-c", script), stdin=-1)
    wait_until(lambda: is_stopped(process.pid))
    process.communicate(b"\n", PATIENCE)
    assert process.returncode == 7


@pytest.mark.parametrize("shell", ["bash --norc --noediting", "dash"])
@pytest.mark.parametrize("caller", ["{}; echo status $?", "sh -c '{}; echo status $?; head -n1 </dev/tty'"])
def test_a_shell_inside_has_job_control(terminal, shell, caller):
    terminal.type(caller.format(f"PS1=inner\\>\\  snigate run -- {shell}") + "\n")
    terminal.expect("inner> ")
    terminal.type("sed -u s/^/got-/\n")
    terminal.type("one\n")
    terminal.expect("got-one")
    terminal.type("\x1a")
    terminal.expect(r"Stopped(?s:.*)inner> ")
    terminal.type("fg\n\x04")
    terminal.expect("inner> ")
    terminal.type("exit 3\n")
    assert "annot" not in terminal.expect("status 3")
    terminal.type("true\necho after-$?\n")
    assert "Stopped" not in terminal.expect("after-0")


def test_the_terminal_works_but_takes_no_pushed_input(terminal, workspace):
    script = """
        import ctypes, os, pty, termios
        libc = ctypes.CDLL(None, use_errno=True)
        tty = os.open("/dev/tty", os.O_RDWR)
        for request in (termios.TIOCSTI, termios.TIOCSTI | 1 << 32, termios.TIOCLINUX):
            print(libc.ioctl(tty, ctypes.c_ulong(request), b"#"), ctypes.get_errno(), end=" ")
        print(os.ttyname(0), os.listdir("/dev/pts"), os.ttyname(pty.openpty()[1]))
    """
    terminal.type(f"snigate run -- {PYTHON} {workspace.write('push.py', script).name}\n")
    assert "-1 1 -1 1 -1 1 /dev/console ['ptmx'] /dev/pts/0" in terminal.expect("outer> ")


def hook_lines(workspace):
    lines = map(json.loads, workspace.snigate("log", "--json", status=0).stdout.splitlines())
    return [line for line in lines if line.get("event") == "hook"]


def test_a_hooks_decision_inside_is_logged(sandbox, workspace):
    sandbox.rules('(policy "main" (deny (exec "git" "push" *)))')
    call = json.dumps({"tool_name": "Bash", "tool_input": {"command": "git push"}})
    sandbox.run("snigate", "hook", "claude", input=call, status=2)
    [line] = hook_lines(workspace)
    assert (line["agent"], line["decision"], line["subject"]) == ("claude", "deny", "git")


def test_the_command_can_log_nothing_but_a_few_decisions(sandbox, workspace):
    script = """
        import socket
        out, to = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM), b"\\0snigate-decisions".ljust(108, b"\\0")
        for text in [b"", b"not JSON", *[b'{"decision":"a\\\\nb","verdict":"deny","time":"then"}'] * 5000]:
            out.sendto(text, to)
    """
    sandbox.python(script, status=0)
    lines = hook_lines(workspace)
    assert lines
    assert all(line.keys() == {"time", "event", "decision"} and line["decision"] == "a\nb" for line in lines)
    assert len(lines) <= 100 * (len({line["time"][:19] for line in lines}) + 1)


def test_a_bad_rule_far_down_a_list_is_a_fault_of_the_policy(sandbox, workspace):
    hosts = workspace.write(workspace.home / "hosts", "".join(f"h{n}.example.com\n" for n in range(2000)) + "a b/\n")
    assert "hosts:2001" in sandbox.run("touch", "ran", flags=["--allow-file", hosts], status=2).stderr
    assert not (workspace.project / "ran").exists()


def test_changing_the_policy_from_inside_says_where_to_do_it(sandbox):
    result = sandbox.run("snigate", "allow", "example.com")
    assert result.returncode != 0
    assert "another terminal" in result.stderr
