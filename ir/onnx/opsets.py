"""What an opset can express, and which nodes mean the same in another one."""

from __future__ import annotations

from onnx import TensorProto, defs, helper, shape_inference, version_converter

from onetui.ir.builder import Builder
from onetui.ir.dtypes import DType
from onetui.ir.errors import Error, InvalidNode
from onetui.ir.graph import Node, Value
from onetui.ir.onnx import attributes
from onetui.ir.onnx.from_proto import Importer
from onetui.ir.onnx.schemas import CAPTURES, PREFIX, find_schema, newest_opset, opset, own_inputs
from onetui.ir.onnx.tensors import number_of, type_proto
from onetui.ir.onnx.to_proto import lone_node

# Their meaning has changed in ways that their operands and defaults do not show.
_REDEFINED = {"onnx.GroupNormalization", "onnx.RoiAlign", "onnx.Split"}
# Values of attributes that came later than their attribute, or went earlier.
_FIRST_OPSETS = {"max": 18, "min": 18, "wrap": 19, "half_pixel_symmetric": 19}
_LAST_OPSETS = {"tf_half_pixel_for_nn": 12}


class NeedsLaterOpset(Error):
    """ONNX can express a node, but not in the opset that was asked for."""


def require_in_opset(node: Node, version: int) -> None:
    """Raises an Error, with any opset that would do, if this one cannot hold the node."""
    if not (lacking := _lacking(node, version)):
        return
    later = range(version + 1, newest_opset("") + 1)
    if first := next((other for other in later if not _lacking(node, other)), None):
        raise NeedsLaterOpset(f"{lacking} needs opset {first}, not {version}")
    raise InvalidNode(f"ONNX has no {lacking}")


def _lacking(node: Node, version: int) -> str | None:
    """Names what the opset lacks: the op, or the op with one of its attributes or dtypes."""
    name, schema = node.op.removeprefix(PREFIX), find_schema(node.op, version)
    if schema is None or schema.deprecated:
        return name
    for key, value in node.attrs.items():
        if key != CAPTURES and key not in schema.attributes:
            return f"{name} with {key}"
        word = value if isinstance(value, str) else ""
        if not _FIRST_OPSETS.get(word, 0) <= version <= _LAST_OPSETS.get(word, version):
            return f"{name} with the {key} {value}"
    for index, value in enumerate(node.inputs[: own_inputs(node)]):
        if value and not _allows(schema.inputs[min(index, len(schema.inputs) - 1)], value.dtype):
            return f"{name} for {value.dtype}"
    return None


def _allows(slot: defs.OpSchema.FormalParameter, dtype: DType) -> bool:
    if dtype.kind == "V":
        return dtype is DType.VARIANT
    return f"tensor({TensorProto.DataType.Name(number_of(dtype)).lower()})" in slot.types


def means_the_same(node: Node, version: int) -> bool:
    """Whether an ONNX node, as it is written, does in that opset what it does in its own."""
    own, other = find_schema(node.op, opset(node)), find_schema(node.op, version)
    if own is None or other is None:
        return False
    if own.since_version == other.since_version:
        return True
    if node.op in _REDEFINED or _lacking(node, version):
        return False
    if node.op == "onnx.DFT" and len(node.input(0).type.shape or ()) != 3:
        return False  # the default axis is 1 before opset 20, and −2 from then on
    before, after = (attributes.defaults(node.op, each) for each in (opset(node), version))
    used = own_inputs(node)
    return (
        other.min_input <= used <= other.max_input
        and len(node.outputs) <= other.max_output
        and [slot.name for slot in own.inputs[:used]] == [slot.name for slot in other.inputs[:used]]
        and all(before[name] == after[name] for name in before.keys() & after.keys())
    )


def converted_by_onnx(b: Builder, node: Node, version: int) -> list[Value] | None:
    """Adds what ONNX's own converter makes of a node in another opset, if it can convert it."""
    if node.graphs:
        return None
    call, operands = lone_node(node)
    inputs = [helper.make_value_info(name, type_proto(v.type)) for name, v in operands.items()]
    pairs = zip(call.output, node.outputs, strict=True)
    outputs = [helper.make_value_info(name, type_proto(v.type)) for name, v in pairs]
    model = helper.make_model(
        helper.make_graph([call], "node", inputs, outputs),
        opset_imports=[helper.make_opsetid("", opset(node))],
    )
    try:
        graph = version_converter.convert_version(model, version).graph
    except (version_converter.ConvertError, shape_inference.InferenceError, RuntimeError):
        return None
    constants = [helper.make_node("Constant", [], [t.name], value=t) for t in graph.initializer]
    body = helper.make_function("", "node", call.input, call.output, [*constants, *graph.node], [])
    return Importer({"": version}).call(b, body, call, node.inputs, {})
