"""The manual tells the truth: its policies load, its commands run, and its links lead somewhere."""

import functools
import itertools
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, ROOT
from harness.manual import PAGES, blocks, prose

pytestmark = pytest.mark.plain_build

CALL = re.compile(r"(?:^|[|&;(] *)(?:sudo )?(snigate(?:-setup)?(?: (?:'[^']*'|[^'])*?)?)(?= +#| *[|&;>)]|$)")
# These need an engine, systemd or an ssh-agent, or never end; they have tests of their own.
NOT_RUN = re.compile(r"^snigate-setup|^snigate (sidecar|doctor|watch|serve)\b|--follow|--at-login|--ssh-agent")
# Exit 1 is one of their answers.
QUESTIONS = re.compile(r"^snigate check ")


def calls_in(line):
    return CALL.findall(line)


def shell_lines(page):
    for language, text in blocks(page):
        for line in text.replace("\\\n", "").splitlines():
            if language in ("sh", "bash") or line.startswith("$ "):
                yield line.removeprefix("$ ")


def quoted_lines(page):
    """Commands in running text, which may have placeholders. An error's opening words are not one."""
    return [text for text in re.findall(r"`(snigate [^`]+)`", prose(page)) if not re.match("snigate (is|[A-Z])", text)]


def policies():
    for page in PAGES:
        for number, (language, text) in enumerate(blocks(page)):
            if re.search(r"^(proxy:|\((policy|default) )", text, re.MULTILINE) and language not in ("sh", "console"):
                yield pytest.param(text, id=f"{page.name}-{number}")


EXAMPLES = sorted({call for page in PAGES for line in shell_lines(page) for call in calls_in(line)})


@functools.cache
def help_of(program, *command):
    result = subprocess.run([BUILD / program, *command, "--help"], capture_output=True, text=True)
    return result.stdout.partition("examples:")[0] if result.returncode == 0 else None


def unknown_words(call):
    program, *words = re.sub(r"[][]", "", call).split()
    words = list(itertools.takewhile(lambda word: word != "--", words))
    if words in (["--version"], ["--help"]):
        return []
    command = words[:1] if program == "snigate" else []
    known = help_of(program, *command)
    if known is None:
        return command
    if words[:2] in (["sidecar", "run"], ["sidecar", "up"]):
        return []  # the options are docker's
    options = [word.partition("=")[0] for word in words if word.startswith("--")]
    return [option for option in options if option not in [*re.findall(r"--[a-z-]+", known), "--help"]]


def test_the_checks_see_examples_and_mistakes():
    assert calls_in('snigate start && eval "$(snigate env --json)"  # why') == ["snigate start", "snigate env --json"]
    assert unknown_words("snigate denied --fail --fial") == ["--fial"]
    assert unknown_words("snigate refused") == ["refused"]
    assert len(EXAMPLES) > 50 and len(list(policies())) > 5


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_commands_and_options_exist(page):
    calls = [call for line in [*shell_lines(page), *quoted_lines(page)] for call in calls_in(line)]
    assert {call: unknown for call in calls if (unknown := unknown_words(call))} == {}


@pytest.mark.parametrize("call", [call for call in EXAMPLES if not NOT_RUN.search(call) and "$" not in call])
def test_example_runs(call, workspace, snigate):
    workspace.user = True
    workspace.write(".snigate.yaml", "proxy:\n  domains: [example.com]\n")
    snigate("start", "--yes", status=0)
    words = shlex.split(call)[1:]
    if words[0] == "start":
        snigate("stop", status=0)
    if words[0] == "suggest":
        workspace.run("curl", "-x", "http://127.0.0.1:19999", "http://example.org/", status=0)
    if words[0] == "run":
        words[words.index("--") + 1 :] = ["true"]
    if "--undo" in words:
        snigate("init", "--yes", status=0)
    if words[0] == "init":
        words.append("--yes")  # the reader's answer
    result = snigate(*words)
    assert result.returncode in ((0, 1) if QUESTIONS.search(call) else (0,)), result.stdout + result.stderr


@pytest.mark.parametrize("text", policies())
def test_policy_loads(text, workspace, snigate):
    """A first line such as `# /etc/snigate/config.yaml` says which layer it is."""
    named = re.match(r"[#;] (\S+\.(yaml|sexpr))\n", text)
    path = named[1] if named else ".snigate.yaml" if "proxy:" in text else ".clash/policy.sexpr"
    path = workspace.write(path.replace("~", str(workspace.home)), text)
    for name in re.findall(r"[\w-]+\.txt", text):
        workspace.write(path.parent / name, "example.com\n")
    check = ["check", "--allow", "example.com", "example.com"]
    result = snigate(*check)
    assert result.returncode in (0, 1), result.stderr
    # It was this file that loaded.
    path.write_text(text + "\n)]\n")
    assert path.name in snigate(*check, status=2).stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\(([^):]+)\)", re.sub(r"`[^`]*`", "", prose(page)))
    assert [link for link in links if not resolves(link)] == []


def test_the_readme_leads_to_every_page():
    linked = {Path(link).name for link in re.findall(r"\]\(docs/([^)#]+)", prose(ROOT / "README.md"))}
    assert {page.name for page in ROOT.glob("docs/*.md")} <= linked


def test_the_commands_page_is_current(workspace):
    made = workspace.run(ROOT / "packaging/help/render", "markdown", BUILD / "snigate", status=0).stdout
    assert (ROOT / "docs/commands.md").read_text() == made, "run: make docs"


def test_every_reason_is_explained():
    source = (ROOT / "src/policy/reason.c").read_text()
    explained = re.findall(r"^\| `([a-z-]+)` \|", prose(ROOT / "docs/troubleshooting.md"), re.MULTILINE)
    assert explained and sorted(explained) == sorted(re.findall(r'\[REASON_\w+\] = \{"([a-z-]+)"', source))
