"""Changing the dtypes in which a quantized model takes its inputs and gives its outputs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NoReturn

from onetui.ir import Array, DType, Error, Node, TensorType, Value
from onetui.ir.graph import provisional_id
from onetui.ir.quantization import converted, dequantize, quantize, same_elements
from onetui.passes import Match, Phase, Rule
from onetui.passes.catalogue import define_pass_with_argument
from onetui.passes.engine.interface import InterfaceChange
from onetui.passes.engine.match import BadArgument
from onetui.passes.rules.helpers.signs import with_other_sign
from onetui.passes.rules.helpers.whole_model import interface_rule, require_first_op

_INPUT_DTYPES = {"float32": DType.F32, "int8": DType.I8, "uint8": DType.U8, "int16": DType.I16}
_OUTPUT_DTYPES = {**_INPUT_DTYPES, "int32": DType.I32}


def _dtype(name: str, choices: Mapping[str, DType]) -> DType:
    if name not in choices:
        raise Error(f"{name} is not one of the types {', '.join(choices)}")
    return choices[name]


def _outer_type(inner: TensorType, dtype: DType) -> TensorType | None:
    """Returns a type with this dtype that holds every value of a quantized type."""
    if not inner.is_quantized:
        return None
    if dtype is DType.F32:
        return TensorType(dtype, inner.shape)
    if {inner.dtype, dtype} == {DType.I8, DType.U8}:
        return with_other_sign(inner)
    return inner if inner.dtype is dtype else None


def _stop_unconverted(m: Match, values: tuple[Value, ...], dtype: DType, side: str) -> NoReturn:
    """Stops a rule that found nothing to convert."""
    m.require(not any(value.dtype is dtype for value in values), f"the {side}s are {dtype} already")
    types = ", ".join(str(value.type) for value in values)
    advice = "only a quantized model has the scales for that; see onetui quantize"
    raise BadArgument(f"set_{side}_type: no {side} ({types}) can become {dtype}; {advice}")


def _input_conversions(m: Match, value: Value) -> list[Node]:
    """Returns the consumers of an input if they all only quantize it, and all in one way."""
    nodes = list(m.graph.consumers(value))
    convert_alike = all(
        node.op == "quantize"
        and same_elements(node.output.type, nodes[0].output.type)
        and not m.graph.is_output(node.output)
        for node in nodes
    )
    return nodes if convert_alike and _is_wrapper(value, nodes) else []


def _is_wrapper(outer: Value, nodes: list[Node]) -> bool:
    """Whether an input is only the float or other-signed form of what its quantize gives."""
    type = _outer_type(nodes[0].output.type, outer.dtype) if nodes else None
    return type is not None and same_elements(type, outer.type)


def _taking(argument: str) -> Rule:
    dtype = _dtype(argument, _INPUT_DTYPES)

    @interface_rule
    def take_other_dtype(m: Match) -> InterfaceChange:
        """The caller now gives the same real numbers in another dtype."""
        require_first_op(m)
        old_inputs = m.graph.inputs
        inputs, inside, dropped = list(old_inputs), {}, []
        for position, old in enumerate(old_inputs):
            entry = _input_conversions(m, old)
            inner = [node.output for node in entry] or [old]
            type = _outer_type(inner[0].type, dtype)
            if type is None or old.dtype is dtype or m.graph.is_output(old):
                continue
            inputs[position] = old.with_type(type.with_shape(old.type.shape))
            arrived = converted(m.build, inputs[position], inner[0].type)
            inside.update({value.id: arrived for value in inner})
            dropped += entry
        if not inside:
            _stop_unconverted(m, old_inputs, dtype, "input")

        def adapt_input(position: int, array: Array) -> Array:
            old, new = old_inputs[position], inputs[position]
            return array if new is old else quantize(new.type, dequantize(old.type, array))

        return InterfaceChange(tuple(inputs), m.graph.outputs, inside, adapt_input, dropped=dropped)

    return take_other_dtype


def _output_conversion(m: Match, value: Value) -> Node | None:
    """Returns the op that converts a quantized tensor only to make this output of it."""
    node = m.graph.producer(value)
    if node is None or node.op not in ("quantize", "dequantize") or m.graph.consumers(value):
        return None
    source = node.input(0)
    type = _outer_type(source.type, value.dtype)
    is_inner = m.graph.producer(source) and not m.graph.is_output(source)
    return node if type and same_elements(type, value.type) and is_inner else None


def _as_index(m: Match, old: Value) -> Node | None:
    """Returns the op that gives this output, with i32 positions in place of i64 ones."""
    node = m.graph.producer(old)
    if node is None or node.op not in ("arg_max", "arg_min") or m.graph.consumers(old):
        return None
    new = old.with_type(TensorType(DType.I32, old.type.shape))
    return replace(node, outputs=(new,), attrs={**node.attrs, "output_type": DType.I32})


def _giving(argument: str) -> Rule:
    dtype = _dtype(argument, _OUTPUT_DTYPES)

    @interface_rule
    def give_other_dtype(m: Match) -> InterfaceChange:
        """The caller now gets the same real numbers in another dtype."""
        require_first_op(m)
        given: dict[int, Value] = {}
        inside: dict[int, Value] = {}
        nodes, dropped = {}, []
        for old in {value.id: value for value in m.graph.outputs}.values():
            producer = m.graph.producer(old)
            if producer is None or old.dtype is dtype:
                continue
            if dtype is DType.I32 and (narrower := _as_index(m, old)):
                nodes[producer], given[old.id] = narrower, narrower.output
                continue
            last = _output_conversion(m, old)
            inner = last.input(0) if last and last.input(0).id not in inside else old
            if not (type := _outer_type(inner.type, dtype)):
                continue
            given[old.id] = new = old.with_type(type.with_shape(old.type.shape))
            dropped += [producer] if inner is not old else []
            if inner.dtype is dtype:
                inside[inner.id] = new
            else:
                inside[inner.id] = Value(provisional_id(), old.type) if inner is old else inner
                op = "dequantize" if dtype is DType.F32 else "quantize"
                m.build.nodes.append(Node(op, (inside[inner.id],), (new,)))
        if not given:
            _stop_unconverted(m, m.graph.outputs, dtype, "output")
        outputs = tuple(given.get(value.id, value) for value in m.graph.outputs)
        return InterfaceChange(m.graph.inputs, outputs, inside, nodes=nodes, dropped=dropped)

    return give_other_dtype


define_pass_with_argument(
    "set_input_type",
    "Changes a quantized model's input type; write set_input_type=float32, int8, uint8 or int16.",
    _taking,
    phase=Phase.LOWER,
)
define_pass_with_argument(
    "set_output_type",
    "Changes a quantized model's output type, as set_input_type does; int32 is for an arg_max.",
    _giving,
    phase=Phase.LOWER,
)
