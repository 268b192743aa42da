"""Moves this process into network and mount namespaces of its own, with a private /etc and /run."""

import ctypes
import os
import resource
import shutil
import subprocess
from pathlib import Path

from .paths import BUILD, ROOT

CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWNET = 0x20000, 0x10000000, 0x40000000
USER, USER_ID = "tester", 4242
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:" + os.environ["PATH"]

# Covered by a tmpfs. Not under /tmp, which sandboxes treat specially, and never over the checkout.
SCRATCH = next(path for path in map(Path, ("/srv", "/mnt", "/media")) if path.is_dir() and path not in ROOT.parents)
# The build again, where every user can reach it even if the checkout is in a closed home.
PROGRAMS = SCRATCH / "bin"

_libc = ctypes.CDLL(None, use_errno=True)
_sealed = False


def libc_call(name, *arguments):
    if getattr(_libc, name)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def is_sealed():
    return _sealed


def has_other_users():
    """False in the user namespace that seal() makes, which maps one user alone."""
    return int(Path("/proc/self/uid_map").read_text().split()[2]) > USER_ID


def mount(*arguments):
    subprocess.run(["mount", "--no-mtab", *map(str, arguments)], check=True)


def _become_root():
    uid, gid = os.getuid(), os.getgid()
    libc_call("unshare", CLONE_NEWUSER)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"0 {uid} 1")
    Path("/proc/self/gid_map").write_text(f"0 {gid} 1")
    # pytest names its folder in /tmp after the user, and the real root's is not ours.
    os.environ["LOGNAME"] = f"uid{uid}"


def _unwanted(folder, names):
    """What not everybody may read stays out of the copy, and so does this machine's own policy."""
    paths = [Path(folder, name) for name in names]
    return [path.name for path in paths if path.name == "snigate" or not path.lstat().st_mode & 0o004]


def _replace(path, text):
    path.unlink(missing_ok=True)  # it may be a link that leads out of the copy
    path.write_text(text)


def _cover_etc():
    copy = SCRATCH / "etc"
    shutil.copytree("/etc", copy, symlinks=True, ignore=_unwanted)
    for name, line in (("passwd", f"*:{USER_ID}:{USER_ID}::{SCRATCH}:/bin/sh"), ("group", f"x:{USER_ID}:")):
        others = [other for other in (copy / name).read_text().splitlines() if not other.startswith(f"{USER}:")]
        _replace(copy / name, "\n".join([f"{USER}:{line}", *others, ""]))
    _replace(copy / "nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n")
    mount("--bind", copy, "/etc")


def reset_etc():
    """Undoes what a test may have written."""
    assert _sealed
    _replace(Path("/etc/resolv.conf"), "nameserver 127.0.0.1\n")
    _replace(Path("/etc/hosts"), "127.0.0.1 localhost\n::1 localhost\n")
    shutil.rmtree("/etc/snigate", ignore_errors=True)


def seal():
    """Call it before any thread starts: the namespaces are the calling thread's, and its later children's."""
    global _sealed
    os.environ["PATH"] = PATH
    os.umask(0o022)
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    if os.geteuid() != 0:
        _become_root()
    libc_call("unshare", CLONE_NEWNET | CLONE_NEWNS)
    mount("--make-rprivate", "/")
    for folder in (SCRATCH, "/run"):
        mount("-t", "tmpfs", "-o", "mode=755", "tmpfs", folder)
    # The inherited /sys lists the interfaces of the namespace that was left.
    mount("-t", "sysfs", "sysfs", "/sys")
    _cover_etc()
    PROGRAMS.mkdir()
    BUILD.mkdir(parents=True, exist_ok=True)
    mount("--bind", BUILD, PROGRAMS)
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    _sealed = True
    reset_etc()
