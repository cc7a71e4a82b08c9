"""The passes that turn a prepared float model into a quantized one, as an assignment says."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from onetui.ir import Array, DType, Node, TensorType, Value
from onetui.ir.graph import provisional_id
from onetui.ir.quantization import converted, quantize, same_elements
from onetui.passes.engine.interface import InterfaceChange
from onetui.passes.engine.match import Match
from onetui.passes.engine.pattern import Any, Op
from onetui.passes.engine.rule import Pass, Visits, rule
from onetui.passes.quantize.assignment import Assignment, data_of
from onetui.passes.quantize.converting import Converter, weight_operands
from onetui.passes.quantize.plan import LayerFit
from onetui.passes.quantize.schemes import FLOAT
from onetui.passes.quantize.stage import result_id, stage, stage_rule

Assignments = Mapping[int, Assignment]  # by graph id
_ANY_OP = Op(fused=True)


def _assigned(m: Match, assignments: Assignments) -> tuple[Assignment, Node]:
    """Returns the root as it is in the float graph. Declines if it stays in float."""
    assignment = m.require(assignments.get(m.graph.id), "its graph is not calibrated")
    producers = assignment.graph.producers
    node = m.require(producers.get(result_id(m)), "it only converts types")
    m.require(assignment.scheme_of(node) is not FLOAT, "it stays in float")
    return assignment, node


def _converted_once(m: Match, value: Value, type: TensorType) -> Value:
    """Converts a value, unless an earlier op has it in that type already."""
    producer = m.graph.producer(value)
    if (
        type.is_quantized
        and producer
        and producer.op == "dequantize"
        and producer.input(0).type.is_quantized
        and not producer.input(0).constant
    ):
        value = producer.input(0)
    if same_elements(value.type, type):
        return value
    here = m.graph.key_of[m.root]
    earlier = [node for node in m.graph.consumers(value) if m.graph.key_of[node] < here]
    for node in (*earlier, *m.build.nodes):
        is_conversion = node.op in ("quantize", "dequantize") and node.input(0).id == value.id
        if is_conversion and same_elements(node.output.type, type):
            return node.output
    return converted(m.build, value, type)


def select_ranges(assignments: Assignments) -> Pass:
    @stage_rule(_ANY_OP)
    def round_operands(m: Match) -> Sequence[Value]:
        """Each operand is rounded to the range that calibration chose; the op stays in float."""
        assignment, node = _assigned(m, assignments)
        dtype = m.require(assignment.scheme_of(node).activations, "its operands stay float")
        rounded = {}
        for value in data_of(node):
            if value not in node.outputs and not value.constant:
                stored = _converted_once(m, value, assignment.type_of(value, dtype))
                rounded[value.id] = _converted_once(m, stored, value.type)
        m.require(rounded, "it reads no computed float tensor")
        return _rebuilt(m, [value and rounded.get(value.id, value) for value in m.root.inputs])

    return stage("select_ranges", round_operands)


def _rebuilt(m: Match, inputs: Sequence[Value | None]) -> Sequence[Value]:
    results = tuple(Value(provisional_id(), value.type) for value in m.root.outputs)
    m.build.nodes.append(m.root.with_values(tuple(inputs), results))
    return results


def convert_layers(assignments: Assignments) -> Pass:
    @stage_rule(_ANY_OP, changes_types=True)
    def quantize_op(m: Match) -> Sequence[Value]:
        """The op gets quantized types, and each of its weights is rounded to the nearest value."""
        assignment, node = _assigned(m, assignments)
        converter = Converter(
            m.build,
            assignment.type_of,
            lambda value, type: _converted_once(m, value, type),
            assignment.plan.block,
            assignment.quantized_name,
        )
        return converter.op(node, assignment.scheme_of(node))

    return stage("convert_layers", quantize_op)


def compensate_rounding(assignment: Assignment, layers: Mapping[int, Node]) -> Pass:
    """`layers` gives the float form of each converted op, by the id of its present result."""

    @stage_rule(_ANY_OP)
    def refit_weights(m: Match) -> Sequence[Value]:
        """Each weight's rounding error is made up for by the weights that are rounded after it."""
        return _with_fit(m, assignment, layers, lambda fit: fit.bias)

    return stage("compensate_rounding", refit_weights)


def correct_biases(assignment: Assignment, layers: Mapping[int, Node]) -> Pass:
    @stage_rule(_ANY_OP)
    def correct_bias(m: Match) -> Sequence[Value]:
        """The bias takes up the mean error that quantization leaves in each channel."""
        return _with_fit(m, assignment, layers, lambda fit: fit.corrected_bias)

    return stage("correct_biases", correct_bias)


def _with_fit(
    m: Match, assignment: Assignment, layers: Mapping[int, Node], bias: Callable[[LayerFit], Array]
) -> Sequence[Value]:
    node = m.require(layers.get(result_id(m)), "it was not converted")
    fit = m.require(assignment.fit_of(node), "calibration did not fit it")
    constants = weight_operands(
        m.build,
        node,
        assignment.scheme_of(node),
        m.root.input(0),
        m.root.output,
        fit=replace(fit, corrected_bias=bias(fit)),
    )
    inputs: list[Value | None] = [m.root.input(0)]
    for position, new in enumerate(constants, 1):
        old = m.root.optional(position)
        inputs.append(old if old and _holds_the_same(m, old, new) else new)
    m.require(tuple(inputs) != tuple(m.root.operands), "it has the best values already")
    return _rebuilt(m, inputs)


def _holds_the_same(m: Match, old: Value, new: Value) -> bool:
    if not old.constant:  # weights behind a `dequantize`
        producer = m.graph.producer(old)
        assert producer is not None
        old, new = producer.input(0), m.build.nodes[-1].input(0)
    return old.type == new.type and bool((old.array == new.array).all())


def quantize_interface(inputs: Mapping[int, TensorType], outputs: Mapping[int, TensorType]) -> Pass:
    """The types are by position."""

    def adapted(position: int, array: Array) -> Array:
        return quantize(inputs[position], array) if position in inputs else array

    @rule(_ANY_OP, quantized=True, visits=Visits.ONCE, changes_interface=True)
    def quantize_inputs_and_outputs(m: Match) -> InterfaceChange:
        """The caller passes and gets quantized tensors, so the device needs no float code."""
        graph = m.graph
        m.require(graph.is_main, "it is not in the main graph")
        sides = (graph.inputs, inputs), (graph.outputs, outputs)
        is_float = any(values[n].dtype is DType.F32 for values, types in sides for n in types)
        m.require(is_float, "they are quantized already")
        new_inputs, new_outputs = list(graph.inputs), list(graph.outputs)
        inside = {}
        for position, type in inputs.items():
            old = graph.inputs[position]
            new_inputs[position] = old.with_type(type.with_shape(old.type.shape))
            inside[old.id] = m.build.dequantize(new_inputs[position])
        for position, type in outputs.items():
            old = graph.outputs[position]
            real = inside.setdefault(old.id, Value(provisional_id(), old.type))
            new_outputs[position] = old.with_type(type.with_shape(old.type.shape))
            m.build.nodes.append(Node("quantize", (real,), (new_outputs[position],)))
        return InterfaceChange(tuple(new_inputs), tuple(new_outputs), inside, adapted)

    return stage("quantize_interface", quantize_inputs_and_outputs)


@stage_rule(Op("quantize", Op("dequantize", Any("x"), shared=True)))
def skip_float_round_trip(m: Match) -> Value:
    """A quantized tensor need not become float to get a quantized type."""
    m.require(m.x.type.is_quantized and not m.x.constant, "it is not a computed quantized tensor")
    return converted(m.build, m.x, m.root.output.type)


SKIP_ROUND_TRIPS = stage("skip_round_trips", skip_float_round_trip)
