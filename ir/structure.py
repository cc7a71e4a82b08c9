"""Keys that are equal for nodes that compute the same thing, and a cache of work on such nodes.

Models repeat a few kinds of node many times, and verification runs each node on several inputs.
"""

from __future__ import annotations

import sys
import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any, Generic, TypeVar

import numpy as np

from onetui.ir.errors import Error
from onetui.ir.graph import Graph, Node, Value
from onetui.ir.weights import Constant, digest

_LARGEST_HASHED = 1024  # elements of a constant; a larger one is known by its identity
_ENTRY_BYTES = 4096  # roughly what the Python objects of an entry take

T = TypeVar("T")


def structure_of(node: Node) -> Hashable | None:
    """Returns a key made of everything about a node but its ids and names.

    It is None for a node with state or subgraphs, and for one whose constants cannot be read.
    """
    decl = node.decl
    if decl is None or not decl.pure:
        return None
    first_use: dict[int, int] = {}
    try:
        operands = [
            value and (first_use.setdefault(value.id, len(first_use)), _operand_key(value))
            for value in node.inputs
        ]
        attrs = [(name, attribute_key(attribute)) for name, attribute in node.attrs.items()]
    except Error:
        return None
    return node.op, node.version, (*operands,), (*attrs,), *[v.type for v in node.outputs]


def _operand_key(value: Value) -> Hashable:
    if value.variable:
        raise Error("a variable has state")
    data: Hashable = value.constant
    if type(data) is Constant and value.type.size <= _LARGEST_HASHED:
        data = data.digest
    return value.type, data, None if value.sizes is None else tuple(value.sizes.flat)


def attribute_key(attribute: Any) -> Hashable:
    """Returns a key that tells apart what `==` does not: 1 from 1.0, and 0.0 from -0.0."""
    if isinstance(attribute, tuple):
        return tuple(map(attribute_key, attribute))
    if isinstance(attribute, np.ndarray | np.generic):
        return digest(np.asarray(attribute))
    if isinstance(attribute, Graph):
        raise Error("a subgraph has ids of its own")
    return type(attribute).__name__, attribute.hex() if isinstance(attribute, float) else attribute


class StructureCache(Generic[T]):
    """Keeps the most recently used entries that fit in a number of bytes."""

    instances: list[StructureCache[Any]] = []  # noqa: RUF012
    largest_entry = sys.maxsize  # bytes; lower it where memory counts for more than time

    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._size = 0
        self._entries: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()
        self._lock = threading.Lock()
        self.instances.append(self)

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            entry = self._entries.get(key)
            if entry is None:
                return None
            self._entries.move_to_end(key)
            return entry[0]

    def put(self, key: Hashable, found: T, size: int = 0) -> None:
        """`size` is the bytes of the arrays that the key and the entry keep alive."""
        size += _ENTRY_BYTES
        if size > min(self._budget // 16, self.largest_entry):
            return
        with self._lock:
            if key in self._entries:
                self._size -= self._entries[key][1]
            self._entries[key] = found, size
            self._size += size
            while self._size > self._budget:
                self._size -= self._entries.popitem(last=False)[1][1]

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self._size = 0


def clear_caches() -> None:
    """Forgets all cached work. Call it after replacing a lowering, a binder or the kernels."""
    for cache in StructureCache.instances:
        cache.clear()
