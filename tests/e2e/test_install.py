"""`make install` and `make deb`. tests/engine/test_installed.py goes on from the tarball, with real containers."""

import hashlib
import json
import os
import re
import shutil
import subprocess

import pytest

from harness import BUILD, ROOT

pytestmark = pytest.mark.plain_build

VERSION = re.search(r"^VERSION := (.*)", (ROOT / "Makefile").read_text(), re.MULTILINE)[1]


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def make(*arguments):
    subprocess.run(
        ["make", "-s", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}", *arguments], check=True, umask=0o77
    )


def files(folder):
    return [path for path in folder.rglob("*") if not path.is_dir()]


@pytest.fixture
def prefix(workspace):
    make("install", f"DESTDIR={workspace.root}/a stage", "PREFIX=/opt/snigate")
    return workspace.root / "a stage/opt/snigate"


def test_both_programs_and_the_feature_have_the_version(prefix):
    assert output(prefix / "bin/snigate", "--version") == f"snigate {VERSION}\n"
    assert output(prefix / "lib/snigate/snigate-setup", "--version") == f"snigate-setup {VERSION}\n"
    assert json.loads((prefix / "lib/snigate/feature/devcontainer-feature.json").read_text())["version"] == VERSION


def test_everyone_can_read_it_and_uninstall_leaves_only_what_is_not_ours(prefix, workspace):
    assert {path.stat().st_mode & 0o777 for path in [prefix, *prefix.rglob("*")]} == {0o644, 0o755}
    other = workspace.write(prefix / "bin/other", "")
    make("uninstall", f"DESTDIR={workspace.root}/a stage", "PREFIX=/opt/snigate")
    assert files(prefix) == [other]


def test_install_builds_nothing_after_make(workspace):
    """Under sudo, that would leave root's files in the checkout."""
    make()
    plan = output("make", "-n", "-C", ROOT, "install", f"STATIC_CACHE={workspace.root}/another-home")
    assert "install -m 755" in plan
    assert not re.search(r" -o build|static-libs|touch ", plan)


def test_manual_pages(prefix):
    for page, phrase in {"snigate": "--allow-file", "snigate-policy": "ceiling", "snigate-setup": "--direct"}.items():
        text = output("env", "MANWIDTH=200", "man", "-M", prefix / "share/man", page)
        assert re.search(rf"^NAME\s+{page} - ", text, re.MULTILINE)
        assert phrase in text


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("sta", ["start", "status"]),
        ("denied --f", ["--fail"]),
        ("hook c", ["claude", "codex"]),
        ("sidecar c", ["compose"]),
        ("serve --config ", []),
        ("run -- ls --a", []),
    ],
)
def test_bash_completion(line, offered, workspace):
    script = workspace.write("completion", output(ROOT / "packaging/help/render", "bash", BUILD / "snigate"))
    probe = '. "$0"; COMP_WORDS=(snigate "$@") COMP_CWORD=$#; _snigate; echo "${COMPREPLY[@]}"'
    assert output("bash", "-c", probe, script, *line.split(" ")).split() == offered


def test_zsh_completion(prefix, workspace):
    """A real zsh on a terminal completes each line, and then shows it in place of running it."""
    driver = """
        zmodload zsh/zpty
        zpty shell zsh -f -i
        zpty -w shell "fpath=(${(q)1} \\$fpath); autoload compinit; compinit -uD; snigate() { echo \\"<\\$*>\\" }"
        for line in "${@:2}"; do
            zpty -w shell "snigate $line"$'\\t'
            zpty -r shell answer $'*<[a-z]*>\\r\\n'
            print -r -- "${answer##*<}"
        done
    """
    workspace.write("team.yaml", "")
    lines = ["doc", "denied --fa", "hook cl", "serve --config te", "allow a.example --se", "run -- whoam"]
    result = workspace.run("zsh", "-fc", driver, "zsh", prefix / "share/zsh/site-functions", *lines, status=0)
    completed = [
        "doctor",
        "denied --fail",
        "hook claude",
        "serve --config team.yaml",
        "allow a.example --session",
        "run -- whoami",
    ]
    assert re.findall(r"(.*)>", result.stdout) == completed


def test_the_package(workspace, internet, container):
    make("deb", f"DIST={workspace.root}/dist")
    (package,) = files(workspace.root / "dist")
    depends = output("dpkg-deb", "-f", package, "Depends")
    assert all(name in depends for name in ("libc6", "ares", "libev", "yaml", "jansson", "idn2", "pcre2", "seccomp"))
    assert {line.split()[1] for line in output("dpkg-deb", "-c", package).splitlines()} == {"root/root"}
    root = workspace.root / "unpacked"
    output("dpkg-deb", "-x", package, root)
    assert "License: GPL-2+" in (root / "usr/share/doc/snigate/copyright").read_text()

    internet.web("api.example.com")
    internet.web("other.example.com")
    workspace.programs = root / "usr/bin"
    workspace.snigate("start", "--allow", "api.example.com", status=0)
    container.run(root / "usr/lib/snigate/snigate-setup", status=0)
    assert container.run("curl", "-sS", "https://api.example.com/").stdout == "hello from api.example.com\n"
    assert "access denied" in container.run("curl", "-sS", "https://other.example.com/").stderr


def test_init_vendors_a_feature_that_was_built_elsewhere(workspace):
    """As on macOS, and through a link, as Homebrew makes one."""
    released = shutil.copytree(BUILD / "feature/snigate", workspace.root / "released")
    (released / "mark").write_text("released")
    make("install", f"PREFIX={workspace.root}/cellar", f"FEATURE_FROM={released}")
    (workspace.root / "snigate").symlink_to("cellar/bin/snigate")
    workspace.run(workspace.root / "snigate", "init", "--yes", "--feature", status=0)
    assert (workspace.project / ".devcontainer/snigate/mark").read_text() == "released"


def test_the_formula_pins_both_downloads(workspace):
    parts = [workspace.write(name, name) for name in ("snigate-1.tar.gz", "feature.tgz")]
    formula = output(ROOT / "packaging/homebrew/formula", "https://example.com/v1/", *parts)
    pins = [(f"https://example.com/v1/{part.name}", hashlib.sha256(part.read_bytes()).hexdigest()) for part in parts]
    assert re.findall(r'url "(.*)"\s+sha256 "(.*)"', formula) == pins


@pytest.mark.parametrize("program", ["snigate", "snigate-setup"])
def test_hardening(program):
    headers = output("readelf", "-W", "--program-headers", "--dynamic", BUILD / program)
    assert re.search(r"FLAGS_1.*\bNOW\b.*\bPIE\b", headers)
    assert "GNU_RELRO" in headers
    assert re.search(r"GNU_STACK.* RW +0x", headers)
    # The helper is stripped, and the C library in it has checks of its own, so its objects are asked.
    ours = [BUILD / program] if program == "snigate" else sorted(BUILD.glob("obj/static/src/setup/*.o"))
    called = output("nm", "--undefined-only", *ours)
    assert "__stack_chk_fail" in called
    assert re.search(r"__\w*printf_chk", called)
