"""The location in memory of each tensor of a planned run."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from onetui.ir import Array, Error, Node, Value
from onetui.kernels_cy.program import Ports
from onetui.runtime.binding_support.moves import real_zero
from onetui.runtime.context import Context
from onetui.runtime.memory.deferral import Deferred

_ALIGNMENT = 64


@dataclass(eq=False, slots=True)
class Block:
    """The bytes of a tensor and its views."""

    size: int
    first: int  # the tasks that use it
    last: int
    kept: bool = False  # it may be inspected after its last task
    offset: int = 0


def lay_out(blocks: Iterable[Block]) -> int:
    """Sets the offsets of blocks given in order of first use, and returns the arena's size.

    Blocks that are not kept are temporaries inside an op. They reuse each other's memory, which is
    still in the CPU cache.
    """
    end = 0
    busy: list[tuple[int, Block]] = []  # with the size of its place
    free: dict[int, list[int]] = {}  # offsets, by that size
    for block in blocks:
        size = -(-block.size // _ALIGNMENT) * _ALIGNMENT
        if not block.kept:
            for held, other in busy:
                if other.last < block.first:
                    free.setdefault(held, []).append(other.offset)
            busy = [pair for pair in busy if pair[1].last >= block.first]
            room = min((room for room in free if room >= size and free[room]), default=None)
            busy.append((room or size, block))
            if room:
                block.offset = free[room].pop()
                continue
        block.offset, end = end, end + size
    return end


class Slot(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    block: Block


class Places:
    """What a plan knows of each value, by id."""

    def __init__(self) -> None:
        self.known: dict[int, Value] = {}  # each with its static shape, and its data if constant
        self.slots: dict[int, Slot] = {}
        self.deferred: dict[int, Deferred] = {}  # a slot, where there is one too, comes first
        self.same_as: dict[int, int] = {}  # the id of the value that another stands for
        self.variables: dict[int, Array] = {}  # each variable tensor's state before the first run
        self.assigned: dict[Hashable, int] = {}  # resource variables, by their keys in the state
        self.late: set[int] = set()  # values whose shapes are decided at run time
        self.blocks: list[Block] = []
        self._ports: dict[tuple[int, ...], Ports | None] = {}

    def place(self, value: Value, task: int) -> None:
        """Gives a computed value its place: in the arena if it can lie there."""
        if not value.type.is_static:
            self.late.add(value.id)
        elif value.variable:
            self.variables[value.id] = (value if value.constant else initial_state(value)).array
            value = Value(value.id, value.type, value.name, variable=True)
        elif value.dtype.kind not in "OV":
            self.blocks.append(block := Block(value.type.nbytes, task, task))
            self.slots[value.id] = Slot(value.dims, value.dtype.numpy, block)
        self.known[value.id] = value

    def share(self, value: Value, owner: Value) -> None:
        """Makes a value a view of the bytes of one in the arena."""
        self.slots[value.id] = self.slots[owner.id]._replace(shape=value.dims)
        self.known[value.id] = value

    def alias(self, values: Iterable[Value], others: Iterable[Value]) -> None:
        """Makes each value another name for one that is already known."""
        for value, other in zip(values, others, strict=False):
            found = self.current(other)
            if found.constant:  # it keeps its own id, which is what errors show
                self.known[value.id] = Value(value.id, found.type, value.name, found.constant)
            else:
                self.same_as[value.id] = found.id

    def defer(self, value: Value, deferred: Deferred) -> None:
        self.deferred[value.id] = deferred
        self.known[value.id] = value

    def keep(self, values: Iterable[Value]) -> None:
        """Prevents the memory of these values from being reused."""
        for value in values:
            id = self.same_as.get(value.id, value.id)
            if id in self.deferred and id not in self.slots:
                id = self.deferred[id].stored.id
            if slot := self.slots.get(id):
                slot.block.kept = True

    def ports(self, ids: tuple[int, ...]) -> Ports | None:
        """Returns the native copier of some values of a finished plan, if all lie in the arena."""
        if ids not in self._ports:
            slots = [self.slots.get(self.same_as.get(id, id)) for id in ids]
            found = [(slot.block.offset, slot.shape, slot.dtype) for slot in slots if slot]
            self._ports[ids] = Ports(found) if len(found) == len(ids) else None
        return self._ports[ids]

    def current(self, value: Value) -> Value:
        """Returns an operand as known so far, with the quantization that its consumer expects."""
        id = self.same_as.get(value.id, value.id)
        if id not in self.known:
            if value.variable:
                self.place(value.with_type(value.type.with_shape(value.type.default_dims)), 0)
            elif value.constant:
                self.known[id] = value
            else:
                raise Error(f"nothing computes {value}")
        found = self.known[id]
        type = value.type.with_shape(found.type.shape)
        return Value(id, type, value.name, found.constant, found.variable)


class Frame:
    """The tensors of one run of a graph, by value id."""

    __slots__ = ("arena", "context", "loose", "places", "seconds")

    def __init__(self, places: Places, arena: Any, context: Context, timed: bool) -> None:
        self.places = places
        self.arena = arena
        self.context = context
        self.seconds: list[float] | None = [] if timed else None  # for each of the plan's tasks
        self.loose: dict[int, Array] = {}  # those with no place in the arena

    def __getitem__(self, id: int) -> Array:
        places = self.places
        id = places.same_as.get(id, id)
        if slot := places.slots.get(id):
            return np.ndarray(slot.shape, slot.dtype, self.arena, slot.block.offset)
        if deferred := places.deferred.get(id):
            return deferred.of(self[deferred.stored.id])
        if id in places.variables:
            return self.context.current(places.known[id], self.loose.get(id, places.variables[id]))
        return self.loose[id] if id in self.loose else places.known[id].array

    def __setitem__(self, id: int, array: Array) -> None:
        if slot := self.places.slots.get(id):
            np.ndarray(slot.shape, slot.dtype, self.arena, slot.block.offset)[...] = array
        else:
            self.loose[id] = array

    def copies(self, ids: tuple[int, ...]) -> list[Array]:
        """Returns arrays that do not keep the run alive, as views would."""
        ports = self.places.ports(ids)
        return ports.copies(self.arena) if ports else [self[id].copy() for id in ids]

    def state(self) -> dict[Any, Any]:
        """Returns the state that the run leaves for the next one."""
        state, assigned = self.context.state.copy(), self.places.assigned
        if assigned:
            state.update(zip(assigned, self.copies((*assigned.values(),)), strict=True))
        return state

    def operands(self, node: Node) -> list[Array | None]:
        return [self[value.id] if value else None for value in node.inputs]


def initial_state(variable: Value) -> Value:
    """Returns a variable's initial state, which is the real number 0."""
    zeros = np.broadcast_to(
        np.array(real_zero(variable), variable.dtype.numpy), variable.type.default_dims
    )
    return variable.as_constant(zeros)
