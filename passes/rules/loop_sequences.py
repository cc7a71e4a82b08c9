"""Takes sequences out of the operands of ONNX's loops, since TFLite's loops carry only tensors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from onetui.ir import DType, Graph, Node, TensorType, Value, constant
from onetui.ir.dims import Dynamic, expression_of
from onetui.ir.geometry import normal_axis
from onetui.ir.graph import provisional_id
from onetui.ir.numbering import provisional
from onetui.ir.onnx.idioms import shape_of
from onetui.passes import Match, Op, rule
from onetui.passes.rules.helpers.onnx_nodes import int64

_HEADS = 2  # the trip count and the condition, which come before the carried values


def _sequence_places(loop: Node, captured: bool) -> list[int]:
    """Returns the positions of the sequences that a loop captures, or else that it carries."""
    own = len(loop.inputs) - loop["captures"]
    places = range(own, len(loop.inputs)) if captured else range(_HEADS, own)
    return [i for i in places if (value := loop.inputs[i]) and value.dtype is DType.VARIANT]


def _new(type: TensorType) -> Value:
    return Value(provisional_id(), type)


def _add(
    nodes: list[Node], like: Node, op: str, type: TensorType, *inputs: Value, **attrs: Any
) -> Value:
    nodes.append(Node(f"onnx.{op}", inputs, (_new(type),), attrs, version=like.version))
    return nodes[-1].output


def _with_body(
    loop: Node, inputs: Sequence[Value | None], types: Sequence[TensorType], **attrs: Any
) -> Node:
    attrs["body"] = provisional(attrs["body"])
    outputs = tuple(map(_new, types))
    return replace(loop, inputs=tuple(inputs), outputs=outputs, attrs={**loop.attrs, **attrs})


@rule(Op("onnx.Loop"))
def take_sequence_out_of_loop(m: Match) -> Sequence[Value]:
    """A loop can stack or join what it appends to a sequence, and remake one that it only reads."""
    given, formal = m.root.inputs[_HEADS:], m.root["body"].inputs[_HEADS:]
    fits = [v and v.dtype for v in given] == [v.dtype for v in formal]
    m.require(fits, "its body does not fit its operands")
    if places := _sequence_places(m.root, captured=True):
        return _made_inside(m, places[0])
    places = m.require(_sequence_places(m.root, captured=False), "it has no sequence")
    return _collected_as_tensor(m, places[0])


def _made_inside(m: Match, place: int) -> Sequence[Value]:
    """Copies the op that makes a captured sequence into the body, which captures its operands."""
    loop, body = m.root, m.root["body"]
    source = m.require(m.graph.producer(loop.input(place)), "the sequence is an input")
    m.require("Sequence" in source.op and not source.graphs, f"{source} makes the sequence")
    m.nodes.append(source)
    given = {value.id: value for value in source.operands if not value.constant}
    formal = {id: _new(value.type) for id, value in given.items()}
    operands = (v and formal.get(v.id, replace(v, id=provisional_id())) for v in source.inputs)
    inner = source.with_values(tuple(operands), (body.inputs[place],))
    inputs = (*body.inputs[:place], *body.inputs[place + 1 :], *formal.values())
    new = _with_body(
        loop,
        [*loop.inputs[:place], *loop.inputs[place + 1 :], *given.values()],
        [value.type for value in loop.outputs],
        body=Graph(inputs, (inner, *body.nodes), body.outputs, body.name),
        captures=loop["captures"] - 1 + len(given),
    )
    m.build.nodes.append(new)
    return new.outputs


def _appending(m: Match, place: int) -> Node:
    """Returns the op that adds an element to a carried sequence, which nothing else may touch."""
    body = m.root["body"]
    before, after = body.inputs[place], body.outputs[place - 1]
    insert = body.producers.get(after.id)
    appends = insert and insert.op == "onnx.SequenceInsert" and not insert.optional(2)
    m.require(
        appends and insert.input(0).id == before.id,
        "its body does more than append to the sequence",
    )
    is_private = body.consumers[before.id] == [insert] and not body.consumers[after.id]
    returned = [value.id for value in body.outputs if value.id in (before.id, after.id)]
    m.require(is_private and len(returned) == 1, "its body reads the sequence that it builds")
    start = m.require(m.graph.producer(m.root.input(place)), "the sequence is an input")
    m.require(start.op == "onnx.SequenceEmpty", "the sequence does not start empty")
    m.nodes.append(start)
    found: Node = insert
    return found


def _keeps_its_shape(m: Match, element: Value) -> bool:
    """Whether each of its sizes is a number, or follows from those of the graph's inputs."""
    outer = (expression_of(dim) for value in m.graph.inputs for dim in value.type.shape or ())
    fixed = {name for size in outer if size for name in size.symbols()}
    sizes = map(expression_of, shape_of(element))
    return all(size is not None and fixed.issuperset(size.symbols()) for size in sizes)


def _collected_as_tensor(m: Match, place: int) -> Sequence[Value]:
    """Stacks the appended elements, or joins them if they may differ, and splits the result."""
    loop, body = m.root, m.root["body"]
    m.require(len(loop.outputs) == len(body.outputs) - 1, "some of its results are omitted")
    insert, sequence = _appending(m, place), loop.outputs[place - _HEADS]
    element = insert.input(1)
    joins = [n for n in m.graph.consumers(sequence) if n.op == "onnx.ConcatFromSequence"]
    inputs, formal = list(loop.inputs), list(body.inputs)
    nodes, returned = [node for node in body.nodes if node is not insert], list(body.outputs)
    types = [value.type for value in loop.outputs]
    stacks = any(node.attrs.get("new_axis") for node in joins) or _keeps_its_shape(m, element)
    if stacks:
        del inputs[place], formal[place], returned[place - 1], types[place - _HEADS]
        row = element
    else:
        join = m.require(joins, "the elements may differ in shape")[0]
        axis = normal_axis(join["axis"], element.rank)
        dims = [0 if a == axis else m.size(element, a) for a in range(element.rank)]
        grown = element.type.with_shape(Dynamic() if a == axis else n for a, n in enumerate(dims))
        inputs[place] = constant(np.zeros(dims, element.dtype.numpy))
        formal[place], types[place - _HEADS] = _new(grown), grown
        returned[place - 1] = _add(nodes, loop, "Concat", grown, formal[place], element, axis=axis)
        shape = _add(nodes, loop, "Shape", TensorType(DType.I64, (element.rank,)), element)
        row = _add(nodes, loop, "Gather", TensorType(DType.I64, ()), shape, int64(axis))
    returned.append(_add(nodes, loop, "Identity", row.type, row))
    types.append(
        row.type.with_shape(None if row.type.shape is None else (Dynamic(), *row.type.shape))
    )
    body = Graph(tuple(formal), tuple(nodes), tuple(returned), body.name)
    m.build.nodes.append(new := _with_body(loop, inputs, types, body=body))
    *results, rows = new.outputs
    if stacks:
        pieces = _add(m.build.nodes, loop, "SplitToSequence", sequence.type, rows, keepdims=0)
    else:
        whole = results.pop(place - _HEADS)
        pieces = _add(m.build.nodes, loop, "SplitToSequence", sequence.type, whole, rows, axis=axis)
    results.insert(place - _HEADS, pieces)
    return results
