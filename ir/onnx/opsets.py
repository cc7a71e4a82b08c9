"""What an opset can express, and which nodes mean the same in another one."""

from __future__ import annotations

from onnx import TensorProto, defs

from onetui.ir.dtypes import DType
from onetui.ir.errors import InvalidNode
from onetui.ir.graph import Node
from onetui.ir.onnx import attributes
from onetui.ir.onnx.schemas import CAPTURES, PREFIX, find_schema, newest_opset, opset, own_inputs
from onetui.ir.onnx.tensors import number_of

# Their meaning has changed in ways that their operands and defaults do not show.
_REDEFINED = {"onnx.GroupNormalization", "onnx.Resize", "onnx.RoiAlign", "onnx.Split"}
# Values of an attribute that came later than the attribute.
_FIRST_OPSETS = {("reduction", "max"): 18, ("reduction", "min"): 18, ("mode", "wrap"): 19}


def require_in_opset(node: Node, version: int) -> None:
    """Raises InvalidNode, with the opset that would do, if this one cannot hold the node."""
    if not (lacking := _lacking(node, version)):
        return
    later = range(version + 1, newest_opset("") + 1)
    if first := next((other for other in later if not _lacking(node, other)), None):
        raise InvalidNode(f"{lacking} needs opset {first}, not {version}")
    raise InvalidNode(f"ONNX has no {lacking}")


def _lacking(node: Node, version: int) -> str | None:
    """Names what the opset lacks: the op, or the op with one of its attributes or dtypes."""
    name, schema = node.op.removeprefix(PREFIX), find_schema(node.op, version)
    if schema is None or schema.deprecated:
        return name
    for key, value in node.attrs.items():
        if key != CAPTURES and key not in schema.attributes:
            return f"{name} with {key}"
        if isinstance(value, str) and version < _FIRST_OPSETS.get((key, value), 0):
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
    before, after = (attributes.defaults(node.op, each) for each in (opset(node), version))
    used = own_inputs(node)
    return (
        other.min_input <= used <= other.max_input
        and len(node.outputs) <= other.max_output
        and [slot.name for slot in own.inputs[:used]] == [slot.name for slot in other.inputs[:used]]
        and all(before[name] == after[name] for name in before.keys() & after.keys())
    )
