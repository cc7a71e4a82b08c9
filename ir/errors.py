"""The errors that users see. Each message is one line that names the cause."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterable

    from onetui.ir.graph import Value


class Error(Exception):
    """Base of every error that comes from a file, an input or an argument rather than a bug."""


class InvalidNode(Error):
    """A node's operands or attributes break its op's declaration."""


class NotKnown(Error):
    """A shape or a value was asked for that is decided only at run time.

    Type rules, kernel bindings and rewrite rules just ask for what they need. Their callers catch
    this and keep the declared type, bind later, or report a failed guard.
    """

    def __init__(self, message: str, value: Value | None = None) -> None:
        super().__init__(message)
        self.value = value


def require(condition: object, reason: str) -> None:
    if not condition:
        raise InvalidNode(reason)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A clause to append to a message about an unknown name; empty when nothing is near."""
    import difflib

    nearest = difflib.get_close_matches(word, list(known), n=1)
    return f"; did you mean {nearest[0]}?" if nearest else ""
