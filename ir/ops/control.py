"""Ops that run other graphs."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from onetui.ir.declaration import ElementRule, Expansion, op
from onetui.ir.dtypes import DType
from onetui.ir.errors import InvalidNode, NotKnown, require
from onetui.ir.geometry import common_shape
from onetui.ir.graph import Graph, Node, Value
from onetui.ir.inference import infer_in_graph
from onetui.ir.types import Shape, TensorType

_Shapes = list[Shape | None]


def _require_alike(given: Sequence[Value | None], wanted: Sequence[Value], what: str) -> None:
    found, dtypes = ([str(v and v.dtype) for v in values] for values in (given, wanted))
    require(found == dtypes, f"{what} must be ({', '.join(dtypes)}), not ({', '.join(found)})")


def _shapes_of(values: Sequence[Value]) -> _Shapes:
    return [value.type.shape for value in values]


def _result_shapes(graph: Graph, inputs: _Shapes) -> _Shapes:
    """Infers output shapes from the inputs, since a subgraph's declared shapes are often stale."""
    shapes = {value.id: shape for value, shape in zip(graph.inputs, inputs, strict=True)}
    known: dict[int, Value] = {}

    def current(value: Value) -> Value:
        return value.with_type(value.type.with_shape(shapes.get(value.id, value.type.shape)))

    for node in graph.nodes:
        shapes |= dict.fromkeys(value.id for value in node.outputs)
        with contextlib.suppress(InvalidNode, NotKnown):
            types = infer_in_graph(
                node.with_values(tuple(v and current(v) for v in node.inputs)), known
            )
            shapes |= {v.id: type.shape for v, type in zip(node.outputs, types, strict=False)}
    return _shapes_of([current(value) for value in graph.outputs])


def _branch_elements(node: Node) -> list[TensorType]:
    for branch in ("then", "otherwise"):
        _require_alike(node.inputs[1:], node[branch].inputs, f"the operands for {branch}")
    _require_alike(node["otherwise"].outputs, node["then"].outputs, "the results of otherwise")
    return [value.type for value in node["then"].outputs]


@op(
    "if",
    "condition:bool inputs*",
    "Runs one of two graphs on the inputs.",
    "y = then(x) if condition, else otherwise(x)",
    attrs={"then": Graph, "otherwise": Graph},
    result=_branch_elements,
    several=True,
)
def if_(node: Node) -> _Shapes:
    _branch_elements(node)
    require(node.input(0).type.size == 1, "the condition must be one element")
    inputs = _shapes_of(node.operands[1:])
    return list(
        map(common_shape, *(_result_shapes(node[g], inputs) for g in ("then", "otherwise")))
    )


def _loop_elements(node: Node) -> list[TensorType]:
    cond, body = node["cond"], node["body"]
    _require_alike(node.inputs, cond.inputs, "the operands for cond")
    _require_alike(node.inputs, body.inputs, "the operands for body")
    _require_alike(body.outputs, body.inputs, "the results of body")
    require([value.dtype for value in cond.outputs] == [DType.BOOL], "cond must give one bool")
    return [value.type for value in node.operands]


@op(
    "while",
    "inputs*",
    "Runs a graph on its own results for as long as another graph says so. Shapes may change.",
    "while cond(x): x = body(x)",
    attrs={"cond": Graph, "body": Graph},
    result=_loop_elements,
    several=True,
)
def while_(node: Node) -> _Shapes:
    _loop_elements(node)
    shapes = _shapes_of(node.operands)
    # Each iteration can only make sizes unknown, so this ends.
    while (
        wider := list(map(common_shape, shapes, _result_shapes(node["body"], shapes)))
    ) != shapes:
        shapes = wider
    return shapes


def _called_elements(attribute: str) -> ElementRule:
    def elements(node: Node) -> list[TensorType]:
        _require_alike(node.inputs, node[attribute].inputs, "the operands")
        return [value.type for value in node[attribute].outputs]

    return elements


def _inlined(attribute: str) -> Expansion:
    return lambda b, node: b.inline(node[attribute], node.operands)


@op(
    "call",
    "inputs*",
    "Runs a graph on the inputs.",
    "y = subgraph(x)",
    attrs={"subgraph": Graph},
    result=_called_elements("subgraph"),
    expand=_inlined("subgraph"),
    several=True,
)
@op(
    "stablehlo_composite",
    "inputs*",
    "A named op that carries its own definition as a graph.",
    "y = decomposition(x)",
    attrs={
        "name": "",
        "decomposition": Graph,
        "composite_attributes": b"",
        "composite_attributes_format": 0,
        "version": 0,
    },
    result=_called_elements("decomposition"),
    expand=_inlined("decomposition"),
    several=True,
)
def call(node: Node) -> _Shapes:
    (graph,) = node.graphs
    _require_alike(node.inputs, graph.inputs, "the operands")
    return _result_shapes(graph, _shapes_of(node.operands))


@op(
    "call_once",
    "",
    "Runs a graph in the first run only, to set up variables and tables.",
    "if first run: init()",
    attrs={"init": Graph},
    result=lambda node: [],
    pure=False,
    several=True,
)
def call_once(node: Node) -> _Shapes:
    require(not node["init"].inputs, "init cannot take inputs")
    return []
