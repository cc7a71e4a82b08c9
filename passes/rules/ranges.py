"""Gives a tensor of a quantized model another range."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from onetui.ir import Error, Node, Quantization, TensorType, Value, constant
from onetui.ir.lookup import find_value
from onetui.ir.quantization import quantized_type, same_elements
from onetui.passes.catalogue import define_pass_with_argument
from onetui.passes.engine.match import BadArgument, Match
from onetui.passes.engine.pattern import Op
from onetui.passes.engine.regions import RegionChange
from onetui.passes.engine.rule import Numerics, Phase, Rule, Visits, rule
from onetui.passes.engine.working import WorkingGraph
from onetui.passes.rules.helpers.integer_ops import shares_scale
from onetui.passes.rules.helpers.integer_weights import real_values, stored_as
from onetui.passes.rules.helpers.whole_model import require_first_op
from onetui.passes.targets.retyping import READS_STORED_INTEGERS


def _setting(argument: str) -> Rule:
    name, _, text = argument.rpartition(":")
    if not name:
        raise Error(f"write it as set_range=TENSOR:LOW..HIGH, not as set_range={argument}")
    from onetui.passes.quantize.plan import parse_range  # every command loads the rules

    bounds = parse_range(text)

    # A repaired range is meant to change values, so a verdict must not call that rounding.
    @rule(Op(fused=True, shared=True), numerics=Numerics.LOSSY, quantized=True, visits=Visits.ONCE)
    def change_range(m: Match) -> RegionChange:
        """The tensor gets another scale, and so do the tensors and biases that depend on it."""
        require_first_op(m)
        try:
            value = find_value(m.graph.snapshot().values.values(), name, "tensor")
            if value.constant or not value.type.is_quantized:
                raise Error(f"{value.label} is not a computed, quantized tensor")
            type = quantized_type(value.dtype, bounds)
            m.require(not same_elements(type, value.type), "it has this range already")
            return _with_type(m.graph, _sharing_scale(m.graph, value), type)
        except Error as error:
            raise BadArgument(f"set_range: {error}") from None

    return change_range


def _touching(graph: WorkingGraph, value: Value) -> Iterator[Node]:
    yield from filter(None, [graph.producer(value)])
    yield from graph.consumers(value)


def _sharing_scale(graph: WorkingGraph, value: Value) -> dict[int, Value]:
    """Returns, by id, the computed tensors that ops only copy from and to this one."""
    group, pending = {value.id: value}, [value]
    while pending:
        member = pending.pop()
        producer = graph.producer(member)
        if producer is None or graph.is_output(member):
            raise Error(
                f"{member.label} would change too, and the model's callers rely on its scale"
            )
        if producer.traits.fixed_range:
            raise Error(f"the result of {producer.title} has a fixed range")
        for node in _touching(graph, member):
            if node.graphs or node.is_onnx or not node.is_pure or node.op in READS_STORED_INTEGERS:
                raise Error(f"{node.title} cannot follow a change of scale")
            for other in (*node.operands, *node.outputs) if shares_scale(node) else ():
                if (
                    same_elements(other.type, value.type)
                    and not other.constant
                    and other.id not in group
                ):
                    group[other.id] = other
                    pending.append(other)
    return group


def _with_type(graph: WorkingGraph, group: dict[int, Value], type: TensorType) -> RegionChange:
    old_type = next(iter(group.values())).type

    def follow(node: Node) -> Node:
        def retyped(value: Value) -> Value:
            if value.id in group:
                return value.with_type(type.with_shape(value.type.shape))
            if value.constant and shares_scale(node) and same_elements(value.type, old_type):
                return stored_as(real_values(value), type, value.name)
            return value

        return _with_matching_bias(node, node.mapped(retyped))

    nodes = {node: follow(node) for value in group.values() for node in _touching(graph, value)}
    kept = (value for node in nodes for value in node.outputs if value.id not in group)
    return RegionChange(nodes, tuple(kept))


def _with_matching_bias(old: Node, new: Node) -> Node:
    """A bias's scale is the input's times the weights'."""
    slots = old.traits.weights
    bias = old.optional(slots.bias) if slots and slots.bias else None
    if not (slots and slots.bias and bias) or old.input(slots.input) is new.input(slots.input):
        return new
    weights = old.input(slots.weights).type.quant
    if not (bias.constant and weights):
        raise Error(f"the bias of {old.title} is not a constant")
    stored = np.rint(bias.array * (old.input(slots.input).scale / new.input(slots.input).scale))
    if np.abs(stored).max(initial=0) > bias.dtype.limits[1] / 2:
        raise Error(f"the bias of {old.title} would overflow; choose a wider range")
    quant = Quantization(np.float32(new.input(slots.input).scale) * weights.scales)
    inputs = list(new.inputs)
    inputs[slots.bias] = constant(stored.astype(bias.dtype.numpy), quant, bias.name)
    return new.with_values(tuple(inputs))


define_pass_with_argument(
    "set_range",
    "Gives a quantized tensor another range; write it as set_range=TENSOR:LOW..HIGH.",
    _setting,
    phase=Phase.QUANTIZE,
)
