"""A real sshd that serves one git repository."""

import socket

from .seal import USER
from .waiting import wait_until


class GitServer:
    """`url` names the bare `repository`. The workspace's git is set up to log in; `ssh` is its command line."""

    def __init__(self, workspace, name, address, port):
        self.address, self.port, self._workspace = address, port, workspace
        folder = workspace.root / f"sshd-{address}-{port}"
        self.repository = folder / "repository.git"
        self.url = f"ssh://{USER}@{name}:{port}{self.repository}"
        workspace.run("git", "init", "-q", "--bare", "-b", "main", self.repository, status=0)
        key = self._set_up_client()
        settings = {
            "ListenAddress": f"[{address}]:{port}",
            "HostKey": self._make_key(folder / "host-key"),
            "AuthorizedKeysFile": f"{key}.pub",
            "PidFile": "none",
            "StrictModes": "no",
        }
        config = workspace.write(folder / "config", "".join(f"{name} {value}\n" for name, value in settings.items()))
        self.log = folder / "log"
        self._process = workspace.popen("/usr/sbin/sshd", "-D", "-f", config, "-E", self.log, user=True)
        wait_until(self._listens, lambda: f"sshd to listen: {self.log.read_text()}")

    def _make_key(self, path):
        if not path.exists():
            self._workspace.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path, status=0)
        return path

    def _set_up_client(self):
        key = self._make_key(self._workspace.root / "ssh-key")
        options = ["BatchMode=yes", "StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "LogLevel=ERROR"]
        self.ssh = ["ssh", "-F/dev/null", f"-i{key}", *(f"-o{option}" for option in options)]
        self._workspace.env["GIT_SSH_COMMAND"] = " ".join(self.ssh)
        identity = "[user]\nname = Tester\nemail = tester@example.com\n[safe]\ndirectory = *\n"
        self._workspace.write(self._workspace.home / ".gitconfig", identity)
        return key

    def _listens(self):
        try:
            socket.create_connection((self.address, self.port)).close()
        except ConnectionRefusedError:
            return False
        return True

    def branches(self):
        git = ["git", f"--git-dir={self.repository}", "branch", "--format=%(refname:short)"]
        return self._workspace.run(*git, status=0).stdout.split()

    def close(self):
        self._process.terminate()
        self._process.wait()
