"""The table of raisings, which say what core ops mean in ONNX ops, and what they all share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TypeAlias, TypeVar

import numpy as np

from onetui.ir.declaration import import_submodules
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.geometry import CLAMPS
from onetui.ir.graph import Node, Value, constant, provisional_id
from onetui.ir.onnx.raising_builder import RaisingBuilder
from onetui.ir.quantization import activation_range, quantize, same_elements
from onetui.ir.types import Quantization, TensorType

Raise: TypeAlias = Callable[[RaisingBuilder, Node], Value | Sequence[Value]]
_Raise = TypeVar("_Raise", bound=Raise)


class Reads(Enum):
    """What a raising gets in place of a quantized operand."""

    REAL = auto()  # the dequantized tensor; its real results are quantized again
    MOVED = auto()  # the quantized values if the results have the same scale, or else as REAL
    STORED = auto()  # the operand itself


@dataclass(frozen=True)
class _Raising:
    build: Raise
    reads: Reads
    widen: bool
    recurrent: bool


_raisings: dict[str, _Raising] = {}
_SMALL_INTEGERS = {DType.I8, DType.U8, DType.I16, DType.U16}


def raising(
    *names: str, reads: Reads = Reads.REAL, widen: bool = False, recurrent: bool = False
) -> Callable[[_Raise], _Raise]:
    """Registers what core ops mean in ONNX ops. Quantization and `act` are handled around it.

    With `widen`, integers of 8 and 16 bits arrive as i32, since runtimes have few kernels for
    them. A `recurrent` op applies `act` itself, and gets its variables' initial values.
    """

    def register(build: _Raise) -> _Raise:
        _raisings.update(dict.fromkeys(names, _Raising(build, reads, widen, recurrent)))
        return build

    return register


@functools.cache
def raisings() -> Mapping[str, _Raising]:
    import_submodules("onetui.ir.onnx.raisings")
    return _raisings


def raised(b: RaisingBuilder, node: Node, states_scale: bool = False) -> list[Value]:
    """Builds a core node in ONNX ops. With `states_scale`, even an op that moves data is QDQ."""
    rule = raisings()[node.op]
    if rule.reads is Reads.MOVED and (stored := _on_stored_bytes(b, node)):
        return [_finished(b, b.real(raised(b, stored)[0]), node.output, "none")]
    is_stored = rule.reads is Reads.STORED or _gives_exact_sums(node)
    if rule.reads is Reads.MOVED and not states_scale:
        is_stored = _has_one_quantization(node)

    def operand(value: Value) -> Value:
        if value.variable:
            require(rule.recurrent, f"ONNX keeps no state, such as {value}, between runs")
            value = _initial(value)
        if value.type.is_quantized:
            value = _signed(b, value) if _is_mislabelled(node, value) else value
            return value if is_stored else b.real(value)
        return (
            b.as_dtype(value, DType.I32) if rule.widen and value.dtype in _SMALL_INTEGERS else value
        )

    given = node.with_values(tuple(value and operand(value) for value in node.inputs))
    built = rule.build(b, given)
    act = "none" if rule.recurrent else node.attrs.get("act", "none")
    results = [built] if isinstance(built, Value) else built
    return [_finished(b, new, old, act) for old, new in zip(node.outputs, results, strict=False)]


def _on_stored_bytes(b: RaisingBuilder, node: Node) -> Node | None:
    """Returns a float op that only selects from dequantized int8 values, as an op on those.

    ONNX Runtime would move the DequantizeLinear past it, and from opset 21 fail on its own result.
    """
    floats = [value for value in node.operands if value.dtype is DType.F32]
    if b.opset < 21 or len(floats) != 1 or len(node.outputs) != 1:
        return None
    stored = b.stored(floats[0])
    if stored is None or stored.is_fixed or stored.dtype is not DType.I8:
        return None
    inputs = tuple(stored if value is floats[0] else value for value in node.inputs)
    result = Value(provisional_id(), stored.type.with_shape(node.output.type.shape))
    return node.with_values(inputs, (result,)) if node.traits.shares_scale else None


def _initial(variable: Value) -> Value:
    zeros = quantize(variable.type, np.zeros(variable.dims, np.float32))
    return constant(variable.array if variable.constant else zeros, variable.type.quant)


def _is_mislabelled(node: Node, value: Value) -> bool:
    """Old converters wrote the signed weights of dynamic-range layers as u8."""
    if not (value.dtype is DType.U8 and node.output.dtype.kind == "f"):
        return False
    has_zero_point = value.type.quant is not None and value.type.quant.zero_points.any()
    return node.op == "embedding_lookup" or bool(node.traits.macs and not has_zero_point)


def _signed(b: RaisingBuilder, weights: Value) -> Value:
    quant = weights.type.quant
    symmetric = quant and Quantization(quant.scales, None, quant.axis, quant.block)
    if weights.is_fixed:
        return constant(weights.array.view(np.int8), symmetric, weights.name)
    type = TensorType(DType.I8, weights.type.shape, symmetric)
    return b.relabelled(b.Cast(weights, to=DType.I8), type=type)


def _gives_exact_sums(node: Node) -> bool:
    result = node.output.type
    return bool(node.traits.macs) and result.dtype is DType.I32 and not result.is_quantized


def _has_one_quantization(node: Node) -> bool:
    types = [v.type for v in (*node.outputs, *node.operands) if v.type.is_quantized]
    movable = all(t.quant and t.quant.per_tensor and t.dtype.bits >= 8 for t in types)
    is_plain = node.attrs.get("act", "none") == "none"
    return movable and is_plain and all(same_elements(t, node.output.type) for t in types)


def _finished(b: RaisingBuilder, new: Value, old: Value, act: str) -> Value:
    """Applies the fused activation, and gives the result its dtype, quantization and name."""
    type = old.type
    needs_quantizing = type.is_quantized and new.dtype.kind == "f"
    if needs_quantizing and type.quant and not type.quant.per_tensor:
        return b.quantized(activated(b, new, act), type)
    if needs_quantizing and act in CLAMPS and activation_range(act, old) == type.dtype.limits:
        act = "none"  # the range of the quantized values clamps as much

    def finish(y: Value) -> Value:
        y = activated(b, y, act)
        y = b.quantized(y, type) if needs_quantizing else b.as_dtype(y, type.dtype)
        if not same_elements(y.type, type):
            y = y if b.is_new(y) else b.Identity(y)
            y = b.relabelled(y, type=TensorType(y.dtype, y.type.shape, type.quant))
        return b.relabelled(y, name=old.name) if b.is_new(y) and not y.name else y

    return b.before_moves(new, finish)


def activated(b: RaisingBuilder, x: Value, act: str) -> Value:
    if act not in CLAMPS:
        return x
    if act == "relu":
        return b.Relu(x) if x.dtype.kind == "f" else b.Max(x, 0)
    return b.Clip(x, *CLAMPS[act])
