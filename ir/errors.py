"""The errors that users see. Each message is one line that names the cause."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterable

    from onetui.ir.graph import Value


class Error(Exception):
    """Base of every error that comes from a file, an input or an argument rather than a bug."""


class FileError(Error):
    """An error in a file. Callers can give the `cause` under another name than the file's."""

    def __init__(self, file: object, cause: Exception | str) -> None:
        super().__init__(f"{file}: {cause}")
        self.cause = cause


class LineError(Error):
    """An error in a line of text, counted from 1."""

    def __init__(self, line: int, reason: object) -> None:
        super().__init__(f"line {line}: {reason}")
        self.line = line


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


# What NumPy and Python raise on sizes, axes and indices from a damaged model. A KeyError, a
# TypeError or anything else is a bug in onetui, and is never reported as the user's mistake.
BAD_DATA = (ValueError, IndexError, ArithmeticError)
TRACEBACK_VARIABLE = "ONETUI_TRACEBACK"


def wants_traceback() -> bool:
    return bool(os.environ.get(TRACEBACK_VARIABLE))


def describe_bug(error: BaseException) -> str:
    return (
        f"internal error ({type(error).__name__}: {error}). This is a bug in onetui; "
        f"please report it with the traceback that {TRACEBACK_VARIABLE}=1 prints"
    )


def require(condition: object, reason: str) -> None:
    if not condition:
        raise InvalidNode(reason)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Returns a suggestion to append to an "unknown name" message, or "" if none is close.

    It prefers the same name in another style, then another framework's name for it, then a name
    that starts with these words, and last a similar spelling.
    """
    import difflib

    from onetui.ir.synonyms import OTHER_NAMES

    names, typed = list(known), _plain(word)
    meant = {
        _plain(ours) for ours, theirs in OTHER_NAMES.items() if typed in _plain(theirs).split()
    }
    nearest = (
        [name for name in names if _plain(name) == typed]
        or [name for name in names if _plain(name) in meant]
        or sorted((name for name in names if name.startswith(f"{word}_")), key=len)
        or difflib.get_close_matches(word, names, n=1)
    )
    return f"; did you mean {nearest[0]}?" if nearest else ""


def _plain(name: str) -> str:
    return name.lower().replace("_", "")
