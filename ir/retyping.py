"""Infers the types of a graph's nodes in order, and decides which declared sizes to trust."""

from __future__ import annotations

from collections.abc import Sequence

from onetui.ir.dims import Dynamic
from onetui.ir.errors import InvalidNode
from onetui.ir.graph import Graph, Node, Value
from onetui.ir.inference import infer_in_graph, is_stale, refined
from onetui.ir.types import TensorType


def is_wider(type: TensorType, declared: TensorType) -> bool:
    """Whether `type` leaves a size open that is declared as a number."""
    if type.shape is None or declared.shape is None:
        return declared.shape is not None
    pairs = zip(type.shape, declared.shape, strict=False)
    return any(isinstance(new, Dynamic) and isinstance(old, int) for new, old in pairs)


class Retyping:
    """One walk through a graph. Values keep their ids and get new types."""

    def __init__(self) -> None:
        self.known: dict[int, Value] = {}  # the values whose data or sizes are known, by id
        self.is_valid = True  # an invalid node clears this, and keeps what it declares
        self._changed: dict[int, Value] = {}
        # Once a declared size contradicts a dynamic one, no later declared shape is trusted.
        self._is_stale = False

    def current(self, value: Value) -> Value:
        return self._changed.get(value.id, value)

    def informed(self, value: Value) -> Value:
        """Like `current`, but a value whose data is known becomes a constant."""
        value = self.current(value)
        known = self.known.get(value.id)
        return known if known and known.constant else value

    def replace(self, declared: Value, value: Value) -> None:
        """Makes the nodes that follow read `value`, as when it is passed for an input."""
        self._is_stale = self._is_stale or is_wider(value.type, declared.type)
        self._changed[declared.id] = value

    def node(self, declared: Node) -> Node:
        node = declared.mapped(self.current)
        try:
            types = infer_in_graph(node, self.known)
        except InvalidNode:
            self.is_valid = False
            return node
        for value, type in zip(node.outputs, types, strict=False):
            self._is_stale = self._is_stale or is_stale(value.type, type)
            shape = (type if self._is_stale else refined(value.type, type)).shape
            if shape != value.type.shape:
                self._changed[value.id] = value.with_type(value.type.with_shape(shape))
        return node.mapped(self.current)

    def graph(self, declared: Graph, nodes: Sequence[Node]) -> Graph:
        """Returns the graph with these nodes, and with the new types on its inputs and outputs."""
        inputs = tuple(map(self.current, declared.inputs))
        outputs = tuple(map(self.current, declared.outputs))
        if (inputs, tuple(nodes), outputs) == (declared.inputs, declared.nodes, declared.outputs):
            return declared
        return Graph(inputs, tuple(nodes), outputs, declared.name, declared.id)
