"""The manual's pages, and the examples in them."""

import re
import textwrap

from .paths import ROOT

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("devcontainer-feature/src/*/README.md")])
_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def blocks(page):
    """Each fenced block, as (language, text)."""
    return [(language, textwrap.dedent(text)) for language, text in _BLOCK.findall(page.read_text())]


def prose(page):
    return _BLOCK.sub("", page.read_text())


def ci_recipe(in_container=False):
    (_, script), (_, replacement) = blocks(ROOT / "docs/ci.md")
    return re.sub(r"(?m)^snigate run .*\n", lambda _: replacement, script) if in_container else script


def open_pull_request(workspace, base, changes):
    """Makes the project a checkout in which origin/main holds the files `base`, and HEAD `changes` to them."""
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    workspace.run(*git, "init", "-q", status=0)
    for files in (base, changes):
        for path, content in files.items():
            workspace.write(path, content)
        workspace.run(*git, "add", "-A", status=0)
        workspace.run(*git, "commit", "-q", "--allow-empty", "-m", "test", status=0)
    workspace.run(*git, "update-ref", "refs/remotes/origin/main", "HEAD^", status=0)
    workspace.env |= {"BASE_BRANCH": "main", "TMPDIR": str(workspace.root)}
