"""Graphs, with their nodes and values. All are immutable, so the steps of a history share them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onetui.ir.dtypes import DType
from onetui.ir.names import ShortNames
from onetui.ir.nodes import Callee
from onetui.ir.nodes import Node as Node
from onetui.ir.nodes import Value as Value
from onetui.ir.nodes import provisional_id as provisional_id
from onetui.ir.types import Quantization, TensorType
from onetui.ir.weights import Constant


def constant(data: Any, quant: Quantization | None = None, name: str = "") -> Value:
    """A new constant. Python's integers become int32 and its floats float32."""
    if type(data) is list and all(type(each) is int and abs(each) < 2**31 for each in data):
        data = np.array(data, np.int32)  # sizes and axes, which every lowering makes
    array = np.asarray(data)
    if array.dtype.kind in "SU":
        array = array.astype(object)
    elif not isinstance(data, (np.ndarray, np.generic)):
        if array.dtype.kind == "f" and array.size:
            array = array.astype(np.float32)
        elif array.dtype.kind in "if" and (array == array.astype(np.int32)).all():
            array = array.astype(np.int32)
    return Value(
        provisional_id(), TensorType(DType.of(array), array.shape, quant), name, Constant(array)
    )


@dataclass(frozen=True, eq=False)
class Graph(Callee):
    """Nodes in execution order. A graph is closed: what it needs from a caller is an input."""

    inputs: tuple[Value, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[Value, ...]
    name: str = ""
    id: int = field(default_factory=provisional_id)

    @functools.cached_property
    def values(self) -> Mapping[int, Value]:
        """Every value by id, in order of first appearance."""
        in_nodes = [value for node in self.nodes for value in node.operands + node.outputs]
        return {value.id: value for value in (*self.inputs, *in_nodes, *self.outputs)}

    @functools.cached_property
    def names(self) -> ShortNames:
        """The names to show for its tensors, and for those of the graphs that it calls."""
        return ShortNames(value for graph in self.walk() for value in graph.values.values())

    @functools.cached_property
    def producers(self) -> Mapping[int, Node]:
        return {value.id: node for node in self.nodes for value in node.outputs}

    @functools.cached_property
    def consumers(self) -> Mapping[int, list[Node]]:
        """For every value's id, the nodes that read it, in order."""
        found: dict[int, list[Node]] = {id: [] for id in self.values}
        for node in self.nodes:
            for id in {value.id for value in node.operands}:
                found[id].append(node)
        return found

    @functools.cached_property
    def positions(self) -> Mapping[Node, int]:
        return {node: index for index, node in enumerate(self.nodes)}

    @functools.cached_property
    def callees(self) -> tuple[Graph, ...]:
        return tuple([graph for node in self.nodes for graph in node.graphs])

    @functools.cached_property
    def callers(self) -> Mapping[int, list[Node]]:
        """For the id of each graph that it calls, the nodes that do so."""
        found: dict[int, list[Node]] = {}
        for node in self.nodes:
            for id in {graph.id for graph in node.graphs}:
                found.setdefault(id, []).append(node)
        return found

    @functools.cached_property
    def depth(self) -> int:
        """How deeply its calls nest."""
        return max((callee.depth + 1 for callee in self.callees), default=0)

    @functools.cached_property
    def inlined_op_count(self) -> int:
        """The number of nodes that the graph would have with every call inlined."""
        return len(self.nodes) + sum(callee.inlined_op_count for callee in self.callees)

    @functools.cached_property
    def is_pure(self) -> bool:
        return all(node.is_pure for node in self.nodes)

    def walk(self) -> Iterator[Graph]:
        """Yields this graph and every graph that it calls at any depth, once each."""
        seen, pending = {self.id}, [self]
        while pending:
            yield (graph := pending.pop())
            for callee in graph.callees:
                if callee.id not in seen:
                    seen.add(callee.id)
                    pending.append(callee)

    def mapped(self, change: Callable[[Value], Value]) -> Graph:
        return Graph(
            tuple(map(change, self.inputs)),
            tuple(node.mapped(change) for node in self.nodes),
            tuple(map(change, self.outputs)),
            self.name,
            self.id,
        )
