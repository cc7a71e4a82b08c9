"""Carries shapes from an ONNX graph into the graphs that it calls."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from onetui.ir.dims import Dim, Dynamic
from onetui.ir.dtypes import DType
from onetui.ir.graph import Graph, Node, Value, constant, provisional_id
from onetui.ir.inference import infer, refined
from onetui.ir.numbering import Numbering
from onetui.ir.onnx.schemas import CALL_PREFIX, PREFIX, opset, own_inputs
from onetui.ir.retyping import Retyping, is_wider
from onetui.ir.types import Shape

_BRANCHES = ("else_branch", "then_branch")  # in the order of the condition's values
_TEMPORARY = "__unnamed_"


def with_fixed_inputs(graph: Graph, inputs: Sequence[Value], numbering: Numbering) -> Graph:
    """Returns the graph and its subgraphs, inferred again from `inputs`.

    ONNX Runtime refuses a model in which any branch does not fit the shapes, taken or not. So an
    `If` is replaced by one branch where the shapes decide its condition or rule out the other.
    """
    walk = _Walk(numbering)
    for value in inputs:
        walk.replace(graph.values[value.id], value)
    return walk.through(graph)


def without_stale_shapes(graph: Graph) -> Graph:
    """Corrects the stale sizes that importing misses: after unnamed dimensions, and in loops."""
    shapes = [value.type.shape or () for value in graph.inputs]
    dynamic = [dim for shape in shapes for dim in shape if isinstance(dim, Dynamic)]
    if not dynamic or (all(dim.expression for dim in dynamic) and not graph.callees):
        return graph
    walk = _Walk()
    for index, value in enumerate(graph.inputs):
        if value.type.shape is not None:
            shape = (
                Dynamic(f"{_TEMPORARY}{index}_{axis}") if _is_unnamed(dim) else dim
                for axis, dim in enumerate(value.type.shape)
            )
            walk.replace(value, value.with_type(value.type.with_shape(shape)))
    declared = {id: value for inner in graph.walk() for id, value in inner.values.items()}

    @functools.cache
    def restored(value: Value) -> Value:
        if value.type.shape is None or value.type.is_static:
            return value
        shape = _without_temporary_names(value.type.shape, declared[value.id].type.shape or ())
        return value.with_type(value.type.with_shape(shape))

    def restored_graph(inner: Graph) -> Graph:
        inner = inner.mapped(restored)
        return replace(inner, nodes=tuple(n.with_graphs(restored_graph) for n in inner.nodes))

    return restored_graph(walk.through(graph))


def _is_unnamed(dim: Dim) -> bool:
    return isinstance(dim, Dynamic) and dim.expression is None


def _without_temporary_names(shape: Shape, declared: Shape) -> Iterator[Dim]:
    for axis, dim in enumerate(shape):
        if not (isinstance(dim, Dynamic) and _TEMPORARY in dim.name):
            yield dim
        elif len(declared) == len(shape) and isinstance(declared[axis], Dynamic):
            yield declared[axis]
        else:
            yield Dynamic()


class _Walk(Retyping):
    """Also enters subgraphs. With a numbering for new values, it takes the branches it can."""

    def __init__(self, numbering: Numbering | None = None) -> None:
        super().__init__()
        self._numbering = numbering

    def through(self, graph: Graph) -> Graph:
        return self.graph(graph, self._nodes(graph))

    def _nodes(self, graph: Graph) -> list[Node]:
        nodes = []
        for node in graph.nodes:
            if not (node.is_onnx and node.graphs):
                nodes.append(self.node(node))
            elif self._numbering and _is_well_formed_if(node):
                nodes += self._branching(node, self._numbering)
            else:
                nodes.append(self._with_subgraphs(node))
        return nodes

    def _with_subgraphs(self, node: Node) -> Node:
        def inferred(graph: Graph) -> Graph:
            return self._entering(node, graph).through(graph)

        return self.node(node.with_graphs(inferred))

    def _entering(self, node: Node, graph: Graph) -> _Walk:
        """Returns a walk through one of the node's graphs."""
        inner = _Walk(self._numbering)
        own = 0 if node.op.startswith(CALL_PREFIX) else own_inputs(node)
        captures = [self.current(value) for value in node.inputs[own:] if value]
        for formal, actual in zip(graph.inputs[::-1], captures[::-1], strict=False):
            inner.replace(formal, formal.with_type(actual.type))
            if actual.id in self.known:
                inner.known[formal.id] = self.known[actual.id]
        for formal, shape in zip(
            graph.inputs, _first_shapes(node.mapped(self.current)), strict=False
        ):
            if shape is not None and is_wider(formal.type.with_shape(shape), formal.type):
                opened = (Dynamic() if isinstance(dim, Dynamic) else dim for dim in shape)
                inner.replace(formal, formal.with_type(formal.type.with_shape(opened)))
        return inner

    def _branching(self, node: Node, numbering: Numbering) -> list[Node]:
        if node.input(0).constant:  # a pass takes the branch, as it does at any shape
            return [self._with_subgraphs(node)]
        if (condition := self.informed(node.input(0))).constant:
            return self._inlined(node, bool(condition.item), numbering, checked=False)
        walks = [self._entering(node, node[name]) for name in _BRANCHES]
        graphs = {name: w.through(node[name]) for name, w in zip(_BRANCHES, walks, strict=True)}
        fits = [walk.is_valid for walk in walks]
        if fits.count(True) == 1:
            return self._inlined(node, fits[1], numbering, checked=True)
        return [self.node(replace(node, attrs={**node.attrs, **graphs}))]

    def _inlined(self, node: Node, taken: bool, numbering: Numbering, checked: bool) -> list[Node]:
        """With `checked`, the results fail to compute when the condition asks for the other."""
        branch = node[_BRANCHES[taken]]
        for formal, actual in zip(branch.inputs, node.operands[1:], strict=True):
            self.replace(formal, self.current(actual))
        nodes = self._nodes(branch)
        added = _NodeList(node)
        position = added.position_if(self.current(node.input(0)), taken) if checked else None
        for result, output in zip(map(self.current, branch.outputs), node.outputs, strict=True):
            output = output.with_type(refined(output.type, result.type))
            self.replace(output, output)
            if position and result.dtype is not DType.VARIANT:
                name = f"the {_BRANCHES[not taken]} does not fit the fixed shapes"
                gather = added.node("Gather", added.stacked(result), position)
                added.nodes.append(
                    replace(gather, outputs=(output,), name=f"{output.name}: {name}")
                )
            else:
                added.nodes.append(replace(added.node("Identity", result), outputs=(output,)))
        return [*nodes, *(self.node(numbering.node(new)) for new in added.nodes)]


class _NodeList:
    """ONNX nodes in the opset of the `If` that they replace."""

    def __init__(self, replaced: Node) -> None:
        self.nodes: list[Node] = []
        self._replaced = replaced

    def node(self, op: str, *operands: Value, **attrs: object) -> Node:
        like = self._replaced
        return Node(
            PREFIX + op, operands, (), attrs, "", like.version, like.metadata, like.file_name
        )

    def add(self, op: str, *operands: Value, **attrs: object) -> Value:
        node = self.node(op, *operands, **attrs)
        result = Value(provisional_id(), infer(node)[0])
        self.nodes.append(replace(node, outputs=(result,)))
        return result

    def position_if(self, condition: Value, expected: bool) -> Value:
        """Returns 0 if the condition is as expected, and else 1."""
        flag = self.add("Reshape", condition, constant(np.zeros(0, np.int64)))
        return self.add("Cast", self.add("Not", flag) if expected else flag, to=DType.I32)

    def stacked(self, x: Value) -> Value:
        if opset(self._replaced) < 13:
            return self.add("Unsqueeze", x, axes=(0,))
        return self.add("Unsqueeze", x, constant(np.zeros(1, np.int64)))


def _is_well_formed_if(node: Node) -> bool:
    branches = [node.attrs.get(name) for name in _BRANCHES]
    counts = (len(node.operands) - 1, len(node.outputs))
    return node.op == "onnx.If" and all(
        isinstance(graph, Graph) and (len(graph.inputs), len(graph.outputs)) == counts
        for graph in branches
    )


def _first_shapes(node: Node) -> list[Shape | None]:
    """Returns the shapes that a loop's body gets in its first iteration."""
    shapes = [value.type.shape if value else None for value in node.inputs[: own_inputs(node)]]
    if node.op == "onnx.Loop":
        return [None, None, *shapes[2:]]
    if node.op != "onnx.Scan" or opset(node) < 9:
        return []
    count = node.attrs.get("num_scan_inputs", 0)
    axes = node.attrs.get("scan_input_axes") or [0] * count
    rows = [
        shape and tuple(dim for a, dim in enumerate(shape) if a != axis % len(shape))
        for shape, axis in zip(shapes[-count:], axes, strict=False)
    ]
    return [*shapes[:-count], *rows]
