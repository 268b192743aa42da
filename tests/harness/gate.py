"""A running `snigate serve`."""

import itertools
import json
import os
import signal
import socket
from pathlib import Path

from .waiting import PATIENCE, wait_until
from .workspace import SANITIZER_STATUS

_numbers = itertools.count()


def policy_text(policy):
    """A policy file with these keys under `proxy:`. JSON's lists and strings are YAML's too."""
    return "proxy:\n" + "".join(f"  {key}: {json.dumps(value)}\n" for key, value in policy.items())


class Gate:
    """Starts the gate and waits until it listens.

    `policy` is the keys under `proxy:`, or a file's whole text; it is given by --config, from outside the project.
    With None, the gate finds its own. `wrapper` goes before the command, and must exec it. `log=None` leaves the
    log in its default place. Other options are those of Workspace.popen.
    """

    def __init__(self, workspace, policy=None, *arguments, port=19287, proxy_port=19999, **options):
        self._workspace, self.port, self.proxy_port = workspace, port, proxy_port
        self.address, self.proxy_address = ("127.0.0.1", port), ("127.0.0.1", proxy_port)
        self.proxy_url = f"http://127.0.0.1:{proxy_port}"
        self.folder = workspace.root / f"gate{next(_numbers)}"
        (self.folder / "log").mkdir(parents=True)
        self.config, self._output = self.folder / "policy.yaml", self.folder / "output"
        self.log_file = options.pop("log", self.folder / "log/log.jsonl")
        command = [*options.pop("wrapper", ()), workspace.programs / "snigate", "serve", *arguments]
        command += ["--listen", port] if port != 19287 else []
        command += ["--proxy-listen", proxy_port or "off"] if proxy_port != 19999 else []
        command += ["--log", self.log_file] if self.log_file else []
        if policy is not None:
            self.write_policy(policy)
            command += ["--config", self.config]
        # A confined gate can open no file for a sanitizer's report, so that goes to standard error.
        options["env"] = {"ASAN_OPTIONS": f"exitcode={SANITIZER_STATUS}"} | options.get("env", {})
        with self._output.open("ab") as output, (self.folder / "stdout").open("ab") as stdout:
            self.process = workspace.popen(*command, **{"stdout": stdout, "stderr": output} | options)
        self.pid, self._stopped = self.process.pid, False
        wait_until(lambda: "listening on" in self.stderr or self.process.poll() is not None, "the gate to listen")
        assert self.process.poll() is None, f"the gate exited {self.process.returncode}:\n{self.stderr}"

    @property
    def stderr(self):
        return self._output.read_text(errors="backslashreplace")

    def write_policy(self, policy):
        self._workspace.write(self.config, policy_text(policy) if isinstance(policy, dict) else policy)

    def log(self, **fields):
        """The log's lines so far, or those with these values. None stands for a field that is absent."""
        path = Path(self.log_file or next(self._workspace.state.rglob("*.jsonl")))
        lines = [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]
        return [line for line in lines if all(line.get(name) == value for name, value in fields.items())]

    def wait_log(self, timeout=PATIENCE, **fields):
        """Waits for a line with these values, and returns the last such."""
        return wait_until(lambda: self.log(**fields), lambda: f"{fields} in {self.log()[-20:]}", timeout)[-1]

    def reload(self, policy=None):
        """Sends SIGHUP, and returns the log's line on the outcome."""

        def outcomes():
            return self.log(event="policy", reason="reload"), self.log(event="policy-error")

        if policy is not None:
            self.write_policy(policy)
        before = outcomes()
        self.process.send_signal(signal.SIGHUP)
        return wait_until(lambda: [now[-1] for now, old in zip(outcomes(), before, strict=True) if now != old])[0]

    def connect(self, address=None):
        sock = socket.create_connection(address or self.address, PATIENCE)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return sock

    def status_field(self, name):
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return next(line.split()[1] for line in lines if line.startswith(f"{name}:"))

    def memory(self):
        """Resident bytes of its own, which leaves out libraries."""
        return int(self.status_field("RssAnon")) * 1024

    def descriptors(self):
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def kill(self):
        self._stopped = True
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Sends SIGTERM. A gate that crashed, or does not end cleanly, fails the test."""
        if self._stopped:
            return
        self._stopped = True
        self.process.terminate()
        status = self.process.wait(PATIENCE)
        self._workspace.check_sanitizers(self.stderr, status)
        assert status == 0, f"the gate exited {status}:\n{self.stderr}"
