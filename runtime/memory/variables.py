"""Resource variables as tensors of a plan.

An assignment only notes which tensor the variable now is, and a later read is that same tensor, so
neither costs anything in a run. The variables that are read first are copied into the arena in one
step. Before an op that may use any variable, the assignments so far are made in the run's state.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable

import numpy as np

from onetui.ir import DType, Node, Value
from onetui.runtime.context import RunError
from onetui.runtime.memory.places import Frame, Places

UNASSIGNED = "nothing has been assigned to the variable"


def state_key(handle: object) -> Hashable:
    """Returns the key of a variable in a run's state."""
    return "variable", np.asarray(handle).item()


def may_use_variables(node: Node) -> bool:
    is_access = node.op in ("read_variable", "assign_variable")
    return is_access or not all(graph.is_pure for graph in node.graphs)


class Loads:
    """A step that copies variables from the run's state into the arena."""

    def __init__(self) -> None:
        self.reads: list[tuple[Hashable, int, Node]] = []  # a key, a value's id and an origin

    @functools.cached_property
    def _keys_and_ids(self) -> tuple[tuple[Hashable, ...], tuple[int, ...]]:
        keys, ids, _ = zip(*self.reads, strict=True)
        return keys, ids

    def __call__(self, frame: Frame) -> None:
        keys, ids = self._keys_and_ids
        state, ports = frame.context.state, frame.places.ports(ids)
        assert ports is not None
        if (failed := ports.load(frame.arena, state, keys)) >= 0:
            key, _, origin = self.reads[failed]
            if (array := state.get(key)) is None:
                raise RunError(origin, UNASSIGNED)
            raise RunError(origin, f"the variable holds {DType.of(array)}{list(array.shape)}")


class Variables:
    """What each variable holds at the point that planning has reached."""

    def __init__(self, places: Places, add_step: Callable[[Loads, Node], None]) -> None:
        self._places = places
        self._add_step = add_step
        self._holds: dict[Hashable, Value] = {}
        self._unsaved: dict[Hashable, tuple[Node, Node]] = {}  # assignments with their origins
        self._loads: Loads | None = None

    def access(self, node: Node, origin: Node) -> bool:
        """Tries to plan a bound read or assignment. Returns whether it did."""
        if node.op not in ("read_variable", "assign_variable") or not node.input(0).constant:
            return False
        if any(value.variable for value in (*node.operands, *node.outputs)):
            return False
        key = state_key(node.input(0).array)
        if node.op == "read_variable":
            return len(node.outputs) == 1 and self._read(key, node.output, origin)
        self._holds[key] = node.input(1)
        self._unsaved[key] = node, origin
        return True

    def _read(self, key: Hashable, result: Value, origin: Node) -> bool:
        if held := self._holds.get(key):
            if fits := held.dtype is result.dtype and result.type.admits(held.dims):
                self._places.alias([result], [held])
            return fits
        if not result.type.is_static or result.dtype.kind in "OV":
            return False
        if self._loads is None:
            self._loads = Loads()
            self._add_step(self._loads, origin)
        self._loads.reads.append((key, result.id, origin))
        self._places.place(result, 0)
        self._places.keep([result])  # it is written before the ops that precede its read
        self._holds[key] = result
        return True

    def release(self) -> list[tuple[Node, Node]]:
        """Forgets every variable. Returns the assignments that must now be made, with origins."""
        unsaved = list(self._unsaved.values())
        self._holds, self._unsaved, self._loads = {}, {}, None
        return unsaved

    def finish(self) -> None:
        """Leaves the last assignments in the arena, for `Frame.state` to find."""
        self._places.assigned = {key: self._holds[key].id for key in self._unsaved}
        self._places.keep(self._holds[key] for key in self._unsaved)
