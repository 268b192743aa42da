"""Network namespaces around the sealed one, which plays the host: the internet, and containers behind bridges."""

import contextlib
import itertools
import os
import socket
import subprocess
from pathlib import Path

from . import seal
from .dns import Resolver
from .origins import Origin, WebOrigin, echo
from .sshd import GitServer
from .waiting import PATIENCE, wait_until

_link_numbers = itertools.count()


def ip(*commands):
    assert seal.is_sealed(), "the network is changed only inside sealed namespaces"
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def sysctl(name, value):
    assert seal.is_sealed(), "the network is changed only inside sealed namespaces"
    Path("/proc/sys", name.replace(".", "/")).write_text(str(value))


def _skip_duplicate_address_detection():
    """It would leave each new IPv6 address unusable for a second or two."""
    sysctl("net.ipv6.conf.all.accept_dad", 0)
    sysctl("net.ipv6.conf.default.accept_dad", 0)


def _forward():
    sysctl("net.ipv4.ip_forward", 1)
    sysctl("net.ipv6.conf.all.forwarding", 1)


def _wait_for_link(name):
    """The kernel takes note of a link's carrier lazily, unless it is asked about that link."""
    wait_until(lambda: b"state UP" in subprocess.check_output(["ip", "link", "show", name]), f"{name} to come up")


class Namespace:
    """A network namespace. Sockets made while it is entered stay in it."""

    def __init__(self, flags=(), prepare=""):
        # The holder waits on a pipe, so it cannot outlive this process.
        command = ["unshare", "--net", *flags, "bash", "-ec", f"{prepare}\nip link set lo up; echo; read -r"]
        self._holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline(), "the namespace could not be made"
        self.pid = self._holder.pid
        self._link = None
        with self.entered():
            _skip_duplicate_address_detection()

    @contextlib.contextmanager
    def entered(self):
        with open("/proc/thread-self/ns/net") as before, open(f"/proc/{self.pid}/ns/net") as inside:
            seal.libc_call("setns", inside.fileno(), seal.CLONE_NEWNET)
            try:
                yield
            finally:
                seal.libc_call("setns", before.fileno(), seal.CLONE_NEWNET)

    def command(self, command, cwd):
        return ["nsenter", f"--target={self.pid}", "--net", "--", *command]

    def socket(self, family=socket.AF_INET, kind=socket.SOCK_STREAM):
        with self.entered():
            made = socket.socket(family, kind)
        made.settimeout(PATIENCE)
        return made

    def connect(self, address, port, timeout=PATIENCE):
        with self.entered():
            return socket.create_connection((address, port), timeout)

    def _plug_in(self, link, outside, inside):
        """Joins it to the host by a veth pair, named `link` there and eth0 here, and configures both ends."""
        _skip_duplicate_address_detection()
        _forward()
        self._link = link
        ip(f"link add {link} type veth peer name eth0 netns {self.pid}", f"link set {link} up", *outside)
        with self.entered():
            ip("link set eth0 up", *inside)
            _wait_for_link("eth0")
        _wait_for_link(link)

    def close(self):
        if self._link:
            ip(f"link del {self._link}")
            self._link = None
        self._holder.stdin.close()
        self._holder.wait()
        self._holder.stdout.close()


class Internet(Namespace):
    """The far side of the host's default route. Its resolver, `dns`, is the one in /etc/resolv.conf.

    Any address of these ranges can be listened on. They look public, and exist in this namespace alone.
    """

    PUBLIC, PUBLIC6 = "93.184.216.", "2606:2800:220:1::"
    PRIVATE, PRIVATE6 = "10.77.0.", "fd77::"
    RESOLVER = "93.184.216.253"
    # What is sent to these gets no answer of any kind.
    SILENT, SILENT6 = "93.184.217.1", "2606:2800:220:2::1"
    # The host's own addresses on this link.
    HOST, HOST6 = "192.168.77.2", "fd00:77::2"

    def __init__(self, workspace, authority):
        super().__init__()
        self._workspace, self._authority = workspace, authority
        self._servers = []
        self._numbers = itertools.count(10)
        self._route()
        self.dns = self.resolver(self.RESOLVER)
        Path("/etc/resolv.conf").write_text(f"nameserver {self.RESOLVER}\n")

    def _route(self):
        with self.entered():
            _forward()
            sysctl("net.ipv6.ip_nonlocal_bind", 1)
            sysctl("net.ipv4.ip_unprivileged_port_start", 0)  # sshd runs as a user
        outside = [f"addr add {self.HOST}/24 dev uplink", f"addr add {self.HOST6}/64 dev uplink"]
        outside += ["route add default via 192.168.77.1", "route add ::/0 via fd00:77::1"]
        inside = ["addr add 192.168.77.1/24 dev eth0", "addr add fd00:77::1/64 dev eth0"]
        inside += [f"route add 172.16.0.0/12 via {self.HOST}", f"route add fd00::/16 via {self.HOST6}"]
        inside += [f"route add local {prefix}0/24 dev lo" for prefix in (self.PUBLIC, self.PRIVATE)]
        inside += [f"route add local {prefix}/64 dev lo" for prefix in (self.PUBLIC6, self.PRIVATE6)]
        inside += [f"route add blackhole {self.SILENT}/32", f"route add blackhole {self.SILENT6}/128"]
        self._plug_in("uplink", outside, inside)

    def address(self, prefix=PUBLIC):
        """An address that nothing uses yet. Connections to it are refused."""
        return f"{prefix}{next(self._numbers)}"

    def _place(self, name, addresses):
        """Where a server for `name` listens: as told, or where the name points, or at a new IPv4 address."""
        addresses = addresses or self.dns.addresses(name) or [self.address()]
        if name:
            self.dns.set(name, *addresses)
        return addresses

    def _keep(self, make, *arguments, **options):
        with self.entered():
            self._servers.append(make(*arguments, **options))
        return self._servers[-1]

    def resolver(self, address=None, port=53):
        return self._keep(Resolver, address or self.address(), port)

    def tcp(self, name, port, handler=echo, addresses=None):
        return self._keep(Origin, self._place(name, addresses), port, handler)

    def tls(self, name, port=443, handler=echo, addresses=None):
        return self._keep(Origin, self._place(name, addresses), port, handler, self._authority.server(name))

    def web(self, name, addresses=None, http=80, https=443):
        addresses = self._place(name, addresses)
        return self._keep(WebOrigin, addresses, self._authority.server(name, *addresses), http, https)

    def git(self, name, port=22, addresses=None):
        return self._keep(GitServer, self._workspace, name, self._place(name, addresses)[0], port)

    def close(self):
        for server in self._servers:
            server.close()
        super().close()


class Bridge:
    """A container engine's bridge on the host, for 172.NUMBER.0.0/16 and fd00:NUMBER::/64."""

    def __init__(self, name="docker0", number=17):
        self.name, self.prefix, self.prefix6 = name, f"172.{number}.0.", f"fd00:{number}::"
        self.address, self.address6 = self.prefix + "1", self.prefix6 + "1"
        self.numbers = itertools.count(2)
        _skip_duplicate_address_detection()
        # With no address of its own, a bridge's changes as ports come and go.
        ip(
            f"link add {name} address 02:42:ac:{number:02x}:00:01 type bridge mcast_snooping 0",
            f"addr add {self.address}/16 dev {name}",
            f"addr add {self.address6}/64 dev {name}",
            f"link set {name} up",
        )

    def close(self):
        ip(f"link del {self.name}")


class Container(Namespace):
    """Network, mount and process namespaces behind a bridge, with an /etc and a /run of their own.

    It is routed to the internet, and so unfiltered, until snigate-setup runs in it.
    """

    def __init__(self, workspace, bridge, ipv6=True):
        prepare = "mount -nt tmpfs -o mode=755 tmpfs /run; mount -nt sysfs sysfs /sys\n"
        prepare += "cp -a /etc /run/.etc; rm -rf /run/.etc/snigate; mount -n --bind /run/.etc /etc"
        super().__init__(["--mount", "--pid", "--fork", "--kill-child", "--mount-proc"], prepare)
        self._workspace, self.bridge = workspace, bridge
        number, link = next(bridge.numbers), f"veth{next(_link_numbers)}"
        self.address, self.address6 = f"{bridge.prefix}{number}", f"{bridge.prefix6}{number}"
        inside = [f"addr add {self.address}/16 dev eth0", f"route add default via {bridge.address}"]
        if ipv6:
            inside += [f"addr add {self.address6}/64 dev eth0", f"route add ::/0 via {bridge.address6}"]
        self._plug_in(link, [f"link set {link} master {bridge.name}"], inside)
        _wait_for_link(bridge.name)
        self.path("/etc/resolv.conf").write_text(f"nameserver {Internet.RESOLVER}\n")

    def path(self, path):
        """A file as the container sees it."""
        return Path(f"/proc/{self.pid}/root", os.fspath(path).lstrip("/"))

    def command(self, command, cwd):
        processes = f"--pid=/proc/{self.pid}/ns/pid_for_children"
        return ["nsenter", f"--target={self.pid}", "--net", "--mount", processes, "--", "env", "-C", cwd, *command]

    def run(self, *command, **options):
        return self._workspace.run(*command, inside=self, **{"user": False} | options)

    def popen(self, *command, **options):
        return self._workspace.popen(*command, inside=self, **{"user": False} | options)

    def setup(self, *arguments, **options):
        return self.run(self._workspace.programs / "snigate-setup", *arguments, **options)
