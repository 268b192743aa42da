"""A throwaway home and project, and the processes that a test runs in them."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import tempfile
import textwrap
from pathlib import Path

from . import seal
from .paths import BUILD
from .seal import USER, USER_ID
from .waiting import wait_until

__all__ = ["USER", "USER_ID", "Workspace"]

SANITIZER_REPORT = re.compile(r"\w+Sanitizer\b|: runtime error: |==\d+==ERROR")
SANITIZER_STATUS = 86


def as_user(command):
    """The command line that runs `command` as a user with no privileges."""
    if seal.has_other_users():
        return ["setpriv", f"--reuid={USER_ID}", f"--regid={USER_ID}", "--clear-groups", "--", *command]
    return ["unshare", "--user", f"--map-user={USER_ID}", f"--map-group={USER_ID}", "--", *command]


def _text(output):
    return output.decode(errors="replace") if isinstance(output, bytes) else output or ""


class Workspace:
    """`home`, `project` (which holds an empty .git, and is where commands run) and `env`, all under `root`."""

    def __init__(self, authority=None):
        sealed = seal.is_sealed()
        self.root = Path(tempfile.mkdtemp(prefix="t", dir=seal.SCRATCH if sealed else None))
        self.root.chmod(0o755)
        self.programs = seal.PROGRAMS if sealed else BUILD
        self.home, self.project = self.root / "home", self.root / "project"
        self.config, self.state = self.home / ".config/snigate", self.home / ".local/state/snigate"
        self.user = False
        self._reports = self.root / "sanitizer"
        self._children, self._findings = [], []
        for folder in (self.home, self.project / ".git", self._reports):
            folder.mkdir(parents=True)
        self._reports.chmod(0o1777)
        (self.root / "run").mkdir(mode=0o700)
        self.env = self._environment()
        if authority:
            self.ca_file = self.write(self.root / "ca.pem", authority.pem)
            for name in ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"):
                self.env[name] = str(self.ca_file)

    def _environment(self):
        return {
            "PATH": f"{self.programs}:{seal.PATH}",
            "LANG": "C.UTF-8",
            "HOME": str(self.home),
            "XDG_CONFIG_HOME": str(self.config.parent),
            "XDG_STATE_HOME": str(self.state.parent),
            "XDG_CACHE_HOME": str(self.home / ".cache"),
            "XDG_DATA_HOME": str(self.home / ".local/share"),
            "XDG_RUNTIME_DIR": str(self.root / "run"),
            "ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:log_path={self._reports}/report",
            "UBSAN_OPTIONS": f"exitcode={SANITIZER_STATUS}:print_stacktrace=1",
            "TEST_WORKSPACE": str(self.root),
        }

    def write(self, path, content, mode=None):
        """Writes a file, relative to the project. Text is dedented; bytes are written as they are."""
        path = self.project / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        if mode is not None:
            path.chmod(mode)
        return path

    def popen(self, *command, user=None, inside=None, env=None, cwd=None, **options):
        """Starts a process, which ends with the test at the latest. A None in `env` unsets that variable."""
        command = [word if isinstance(word, bytes) else str(word) for word in command]
        cwd = self.project / (cwd or "")
        if self.user if user is None else user:
            self._give_to_user()
            command = as_user(command)
        if inside:
            command = inside.command(command, cwd)
        environment = {name: str(value) for name, value in (self.env | (env or {})).items() if value is not None}
        options = {"stdin": subprocess.DEVNULL, "start_new_session": True} | options
        self._children.append(subprocess.Popen(command, env=environment, cwd=cwd, **options))
        return self._children[-1]

    def run(self, *command, input=None, status=None, timeout=60, text=True, **options):
        """Runs a command to its end, and checks its exit status if `status` is given."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        if input is not None:
            options["stdin"] = subprocess.PIPE
        if text:
            options |= {"encoding": "utf-8", "errors": "backslashreplace"}
        process = self.popen(*command, **options)
        out, err = process.communicate(input, timeout)
        shown = f"{' '.join(map(str, command))} exited {process.returncode}\n{_text(out)}{_text(err)}"
        self.check_sanitizers(_text(err), process.returncode)
        assert status in (None, process.returncode), shown
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def snigate(self, *arguments, **options):
        return self.run(self.programs / "snigate", *arguments, **options)

    def check_sanitizers(self, stderr, status=None):
        """Fails the test, at its end, if this output or status is a sanitizer's."""
        if status == SANITIZER_STATUS or SANITIZER_REPORT.search(stderr):
            self._findings.append(stderr)

    def _give_to_user(self):
        if seal.has_other_users():
            subprocess.run(["chown", "-hRf", f"{USER_ID}:{USER_ID}", self.root], check=False)

    def processes(self):
        """The ids of living processes that were started from this workspace, daemons included."""
        mark, found = f"TEST_WORKSPACE={self.root}".encode(), []
        for path in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if mark in (path / "environ").read_bytes().split(b"\0"):
                    found.append(int(path.name))
        return found

    def _end_processes(self, signal_number):
        for pid in {*self.processes(), *(child.pid for child in self._children if child.poll() is None)}:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal_number)

    def close(self):
        # Politely first, so that a daemon gets as far as its leak check.
        self._end_processes(signal.SIGTERM)
        with contextlib.suppress(AssertionError):
            wait_until(lambda: not self.processes(), timeout=3)
        self._end_processes(signal.SIGKILL)
        for child in self._children:
            with contextlib.suppress(BrokenPipeError), child:
                pass
        self._findings += [report.read_text() for report in self._reports.iterdir()]
        shutil.rmtree(self.root, ignore_errors=True)
        assert not self._findings, "a sanitizer reported:\n" + "\n".join(self._findings)
