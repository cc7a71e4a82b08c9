"""The state that one run passes from op to op."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from onetui.ir import Array, Error, Node, Value, limits
from onetui.ir.errors import BAD_DATA
from onetui.runtime.arithmetic import REFERENCE, Arithmetic

T = TypeVar("T")
# Slow work that any thread may run. The event asks it to stop.
Job: TypeAlias = Callable[[threading.Event], T]
# What a failure to bind or run may raise.
FAILURES = (Error, MemoryError, *BAD_DATA)


class RunError(Error):
    """An op could not run. The message names it."""

    def __init__(self, node: Node, reason: object) -> None:
        super().__init__(f"{node}: {reason}")
        self.node = node
        self.reason = str(reason)


def as_run_error(node: Node, error: Exception) -> RunError:
    """Converts one of the FAILURES to an error that names the node."""
    if isinstance(error, RunError):
        # The steps of an expansion mean nothing to the user; a subgraph's nodes do.
        written = node.graphs and all(value.id >= 0 for value in error.node.outputs)
        return error if error.node is node or written else RunError(node, error.reason)
    return RunError(node, "there is not enough memory" if isinstance(error, MemoryError) else error)


class Stopped(Exception):
    """The user stopped the work."""


def check_stop(stop: threading.Event | None) -> None:
    if stop is not None and stop.is_set():
        raise Stopped


@dataclass(slots=True)
class Context:
    # Variables by key. Entries are replaced, never changed in place: earlier runs share them.
    state: dict[Any, Any] = field(default_factory=dict)
    stop: threading.Event | None = None
    arithmetic: Arithmetic = REFERENCE
    called: int = 0  # runs of subgraphs so far

    def check_stop(self) -> None:
        check_stop(self.stop)

    def current(self, variable: Value, initial: Array) -> Array:
        """Returns a variable tensor's current state. An op's operands are already current."""
        found: Array = self.state.get(("tensor", variable.id), initial)
        return found

    def assign(self, variable: Value, array: Array) -> None:
        """Replaces a variable tensor's state by an array that nobody will change.

        Any other tensor keeps its value, so an op whose state is not marked variable starts afresh.
        """
        if variable.variable:
            self.state["tensor", variable.id] = array.reshape(variable.dims)

    def forget(self, variable: Value) -> None:
        self.state.pop(("tensor", variable.id), None)

    def count_calls(self, count: int) -> None:
        self.check_stop()
        self.called += count
        if self.called > limits.CALLS:
            raise Error(f"a loop does not end; the limit is {limits.CALLS:,} runs of subgraphs")
