"""Removing duplicate computations and constants."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from weakref import WeakKeyDictionary

from onetui.ir import Node, TensorType, Value
from onetui.ir.graph import provisional_id
from onetui.ir.text.literals import attribute
from onetui.passes import Match, Op, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.engine.pattern import Where
from onetui.passes.engine.working import WorkingGraph
from onetui.passes.rules.helpers.shapes import constant_target

_FEW = 8  # consumers, which are quicker to look at than to index


def _computation(node: Node) -> Hashable:
    """Returns a key that is equal for nodes that compute the same from the same tensors."""
    operands = [
        value and ((value.type, value.constant.digest) if value.constant else value.id)
        for value in node.inputs
    ]
    attrs = sorted((name, attribute(value)) for name, value in node.attrs.items())
    return node.op, tuple(operands), tuple(attrs), tuple(value.type for value in node.outputs)


# By a tensor's id, the first of its consumers that does each computation. Without this index,
# every consumer would be compared with every other.
_first_consumers: WeakKeyDictionary[WorkingGraph, dict[int, dict[Hashable, Node]]]
_first_consumers = WeakKeyDictionary()


def _first_duplicate(graph: WorkingGraph, node: Node) -> Node:
    """Returns the first op that computes what this one does, which may be the op itself."""
    computed = [value for value in node.operands if not value.constant]
    shared = min(computed, key=lambda value: len(graph.consumers(value)), default=None)
    if shared is None:
        return node
    indices = _first_consumers.setdefault(graph, {})
    key = _computation(node)
    first = indices.get(shared.id, {}).get(key, node)
    if shared.id not in indices or first not in graph.key_of:
        latest_first = sorted(graph.consumers(shared), key=graph.key_of.__getitem__, reverse=True)
        indices[shared.id] = {_computation(each): each for each in latest_first}
        return indices[shared.id][key]
    indices[shared.id][key] = first = min(first, node, key=graph.key_of.__getitem__)
    return first


def _shares_operands(node: Node, graph: WorkingGraph) -> bool:
    """Whether each computed operand has another consumer, and it may be of the same kind."""
    for value in node.operands:
        consumers = graph.consumers(value)
        is_quick = not value.constant and len(consumers) <= _FEW
        if is_quick and [each.op for each in consumers].count(node.op) < 2:
            return False
    return True


@rule(Where(_shares_operands), quantized=True)
def reuse_earlier_result(m: Match) -> Sequence[Value]:
    """An earlier op computes exactly the same, so its result serves both."""
    root = m.root
    if state := next((value for value in root.operands if value.variable), None):
        m.decline(f"{state} is state that ops update in place")
    first = _first_duplicate(m.graph, root)
    m.require(first is not root and root.is_pure, "no earlier op computes the same")
    m.nodes.append(first)
    return [_replacement(m, *pair) for pair in zip(root.outputs, first.outputs, strict=True)]


def _replacement(m: Match, result: Value, earlier: Value) -> Value:
    """Two outputs of the model each keep their name, so one becomes a copy of the other."""
    if not (m.graph.is_output(result) and m.graph.is_output(earlier)):
        return earlier
    both = f"{earlier} and {result} are both outputs of the model"
    m.require(m.root.op not in ("reshape", "squeeze", "expand_dims", "onnx.Identity"), both)
    if m.root.is_onnx:
        m.require(m.root.op.count(".") == 1, both)  # another domain's version is not an opset
        copy = Value(provisional_id(), result.type)
        m.build.nodes.append(Node("onnx.Identity", (earlier,), (copy,), version=m.root.version))
        return copy
    sizes = None if result.type.shape is None else constant_target(result.type.shape)
    m.require(sizes is not None and 0 not in sizes, both)
    return m.build.reshape(earlier, sizes)


# Without this index, every constant would be compared with every other.
_first_constants: WeakKeyDictionary[WorkingGraph, dict[tuple[TensorType, bytes], Value]]
_first_constants = WeakKeyDictionary()


def _first_equal(graph: WorkingGraph, value: Value) -> Value:
    if not value.constant or value.variable:
        return value
    if graph not in _first_constants:
        _first_constants[graph] = {}
        for node in graph.nodes:
            for operand in node.operands:
                _first_equal(graph, operand)
    index, key = _first_constants[graph], (value.type, value.constant.digest)
    if key not in index or not graph.is_consumed(index[key]) or graph.producer(index[key]):
        index[key] = value
    return index[key]


@rule(Op(fused=True), quantized=True)
def reuse_earlier_constant(m: Match) -> Sequence[Value]:
    """An earlier constant holds exactly the same, so one copy serves both."""
    root = m.root
    inputs = tuple(value and _first_equal(m.graph, value) for value in root.inputs)
    changed = any(a and b and a.id != b.id for a, b in zip(inputs, root.inputs, strict=True))
    m.require(changed, "no earlier constant equals one of its own")
    outputs = tuple(Value(provisional_id(), value.type) for value in root.outputs)
    m.build.nodes.append(root.with_values(inputs, outputs))
    return outputs


define_pass(
    "common_subexpression_elimination",
    "Keeps one of several identical computations.",
    reuse_earlier_result,
)
define_pass(
    "remove_duplicate_const", "Keeps one of several equal constants.", reuse_earlier_constant
)
