"""Seals the test process, and offers the harness as fixtures. README.md is the guide."""

import contextlib
from pathlib import Path

import pytest

from harness import ROOT, SANITIZED, Authority, Bridge, Container, Gate, Internet, Workspace, seal

ENGINE_TESTS = ROOT / "tests/engine"


def pytest_configure(config):
    # The engine's tests need the engine's network, and so a run of their own.
    if not all(Path(argument).resolve().is_relative_to(ENGINE_TESTS) for argument in config.args):
        seal.seal()


def pytest_ignore_collect(collection_path):
    return True if seal.is_sealed() and collection_path.is_relative_to(ENGINE_TESTS) else None


def pytest_collection_modifyitems(items):
    if SANITIZED:
        items[:] = [item for item in items if not item.get_closest_marker("plain_build")]


@pytest.fixture(autouse=True)
def clean_etc():
    if seal.is_sealed():
        seal.reset_etc()


@pytest.fixture(scope="session")
def authority():
    return Authority()


@pytest.fixture
def workspace(authority):
    with contextlib.closing(Workspace(authority)) as made:
        yield made


@pytest.fixture
def snigate(workspace):
    """snigate(*arguments, status=None, user=False, input=None, env=None, cwd=None) runs a command to its end."""
    return workspace.snigate


@pytest.fixture
def cleanup(workspace):
    """An ExitStack that unwinds at the test's end, before the workspace goes."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def closing(cleanup):
    """closing(thing) returns the thing, and closes it at the test's end."""
    return lambda thing: cleanup.enter_context(contextlib.closing(thing))


@pytest.fixture
def internet(workspace, authority, closing):
    return closing(Internet(workspace, authority))


@pytest.fixture
def bridge(closing):
    return closing(Bridge())


@pytest.fixture
def container(workspace, bridge, closing):
    return closing(Container(workspace, bridge))


@pytest.fixture
def serve(workspace, cleanup):
    """serve(policy, *arguments, **options) starts a Gate, which must still be sound at the test's end."""

    def start(*arguments, **options):
        gate = Gate(workspace, *arguments, **options)
        cleanup.callback(gate.stop)
        return gate

    return start
