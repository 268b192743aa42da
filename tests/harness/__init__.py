"""What the end-to-end tests stand on. tests/README.md is the guide."""

from .dns import Resolver
from .gate import Gate
from .network import Bridge, Container, Internet, Namespace
from .origins import Authority, Origin, WebOrigin
from .paths import BUILD, ROOT, SANITIZED, SHARED
from .waiting import PATIENCE, wait_until
from .workspace import USER, USER_ID, Workspace

__all__ = [
    "BUILD",
    "PATIENCE",
    "ROOT",
    "SANITIZED",
    "SHARED",
    "USER",
    "USER_ID",
    "Authority",
    "Bridge",
    "Container",
    "Gate",
    "Internet",
    "Namespace",
    "Origin",
    "Resolver",
    "WebOrigin",
    "Workspace",
    "wait_until",
]
