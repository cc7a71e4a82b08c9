"""The target whose files are TFLite's, and which LiteRT runs."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence

from onetui.formats.tflite.versions import data_operand
from onetui.ir import Builder, DType, Node, Value
from onetui.ir.declaration import Expansion
from onetui.passes.targets import litert_kernels as kernels
from onetui.passes.targets import ranks
from onetui.passes.targets.crops import cropped_afterwards, has_odd_size
from onetui.passes.targets.flatbuffer import formula
from onetui.passes.targets.obstacles import (
    IN_FLOAT,
    Obstacle,
    TfliteTarget,
    described,
    elements_of,
    fixed_result_obstacles,
    skips_axes,
)
from onetui.passes.targets.real_formulas import REAL_FORMULAS
from onetui.passes.targets.retyping import computed_in, exact_substitute, retyped

NARROWING_PASS = "narrow_to_32_bits"
_NARROWER = {
    DType.F64: (DType.F32,),
    DType.I64: (DType.I32,),
    DType.U32: (DType.I32,),
    DType.U64: (DType.I64, DType.I32),
}


class LiteRt(TfliteTarget):
    name = runtime = "litert"
    decomposing_pass = "decompose_for_tflite"

    def first_obstacle(self, node: Node) -> Obstacle | None:
        data = data_operand(node)
        if data is None or node.is_onnx or not node.outputs:
            return None
        checks = (_dtype_obstacles, _quantization_obstacles, _rank_obstacles, _form_obstacles)
        return next((found for check in checks for found in check(node, data)), None)

    def legalizing_passes(self, refused: Sequence[Node]) -> list[str]:
        names = super().legalizing_passes(refused)
        dtypes = {value.dtype for node in refused for value in (*node.operands, *node.outputs)}
        if dtypes & _NARROWER.keys() or any(node.is_onnx for node in refused):
            names.append(NARROWING_PASS)
        return names


def narrower_dtype(node: Node) -> DType | None:
    """Returns a dtype with fewer values than the node's data has, in which LiteRT runs the op."""
    data = data_operand(node)
    if data is None or node.is_onnx or data.type.is_quantized:
        return None
    if node.op == "cast":
        return DType.I64 if DType.U64 in (data.dtype, node.output.dtype) else None
    if kernels.has_kernel(node.op, data.dtype) and node.op not in REAL_FORMULAS:
        return None
    candidates = _NARROWER.get(data.dtype, ())
    return next((dtype for dtype in candidates if kernels.has_kernel(node.op, dtype)), None)


def _is_from_file(node: Node) -> bool:
    """What depends on whether XNNPACK takes an op is not held against a node that a file had."""
    return node.version is not None


def _dtype_obstacles(node: Node, data: Value) -> Iterator[Obstacle]:
    op, result = node.op, node.output
    missing = f"LiteRT has no {op} for {described(data)}"
    on_xnnpack = data.dtype is DType.F16 and op in kernels.F16_ON_XNNPACK and _is_from_file(node)
    if not (on_xnnpack or kernels.has_kernel(op, data.dtype, data.type.is_quantized)):
        yield Obstacle(missing, _in_other_dtype(node))
    if op == "cast" and result.dtype is DType.U64:
        yield Obstacle("LiteRT has no cast to u64", _in_other_dtype(node))
    if op == "dequantize" and elements_of(data) in kernels.NOT_DEQUANTIZED:
        yield Obstacle(missing, _dequantized_by_arithmetic)
    if op == "quantize" and result.dtype.bits >= 8:
        written = kernels.QUANTIZES_TO.get(elements_of(data))
        if written is not None and str(result.dtype) not in written:
            yield Obstacle(f"LiteRT does not quantize {described(data)} to {result.dtype}")
    indices = node.optional(1) if op in ("gather", "gather_nd") else None
    if indices and indices.dtype not in kernels.INDEX_DTYPES:
        yield Obstacle(f"LiteRT has no {op} with indices of {indices.dtype}", _with_wide_indices)


def _in_other_dtype(node: Node) -> Expansion | None:
    dtype = exact_substitute(node)
    if dtype and kernels.has_kernel(node.op, dtype):
        return functools.partial(computed_in, dtype)
    return formula(node)


def _dequantized_by_arithmetic(b: Builder, node: Node) -> Value:
    x = node.input(0)
    real = b.cast(x, dtype=DType.F32)
    if x.type.quant and x.type.is_quantized:
        scales, zeros = x.type.quant.spread(() if x.type.quant.per_tensor else x.dims)
        real = b.mul(b.sub(real, zeros.astype("float32")), scales)
    return retyped(b, real, node.output.dtype)


def _with_wide_indices(b: Builder, node: Node) -> Value:
    return b.op(node.op, node.input(0), retyped(b, node.input(1), DType.I64), **node.attrs)


def _quantization_obstacles(node: Node, data: Value) -> Iterator[Obstacle]:
    op, result, elements = node.op, node.output, elements_of(data)
    tensors = [v for v in (*node.operands, *node.outputs) if elements_of(v) == elements]
    if not data.type.is_quantized or not all(
        v.type.quant and v.type.quant.per_tensor for v in tensors
    ):
        return
    if elements == "qi16" and op in kernels.SYMMETRIC_INT16 and any(v.zero_point for v in tensors):
        yield Obstacle(f"LiteRT's int16 {op} needs the zero point 0", IN_FLOAT)
    if elements in kernels.RESCALED_COMPARISONS.get(op, ()) and {v.scale for v in tensors} & {0, 1}:
        yield Obstacle(f"LiteRT's {op} aborts on a scale of 0 or 1", IN_FLOAT)
    keeps_scale = elements in kernels.KEEPS_SCALE.get(op, ())
    if op in kernels.KEEPS_SCALE_ON_XNNPACK and not _is_from_file(node):
        keeps_scale = elements in kernels.XNNPACK_ELEMENTS
    if keeps_scale and len({(v.scale, v.zero_point) for v in tensors}) > 1:
        yield Obstacle(f"LiteRT's {op} needs one scale and zero point for its data and result")
    if result in tensors:
        yield from fixed_result_obstacles("LiteRT", kernels.FIXED_RESULTS, node)


def _rank_obstacles(node: Node, data: Value) -> Iterator[Obstacle]:
    op = node.op
    rank = max(len(value.type.shape or ()) for value in node.operands)
    limit = kernels.MAX_RANK.get(op)
    may_be_delegated = _is_from_file(node) and elements_of(data) in kernels.XNNPACK_ELEMENTS
    is_raised = may_be_delegated and op in kernels.SIX_AXES_ON_XNNPACK
    if is_raised or elements_of(data) in kernels.RANKED_BY_XNNPACK.get(op, ()):
        limit = kernels.XNNPACK_MAX_RANK
    if limit and rank > limit:
        reason = f"LiteRT's {op} takes at most {limit} axes, not {rank}"
        yield Obstacle(reason, ranks.ON_FEWER_AXES.get(op))
    if rank > kernels.MAX_BROADCAST_RANK and node.traits.elementwise and _broadcasts(node):
        reason = f"LiteRT broadcasts at most {kernels.MAX_BROADCAST_RANK} axes, not {rank}"
        yield Obstacle(reason, ranks.without_broadcasting)


def _broadcasts(node: Node) -> bool:
    """Whether the operands' shapes are known to differ."""
    shapes = (value.type.shape for value in node.operands if value.type.shape is not None)
    return len({tuple(size == 1 for size in shape) for shape in shapes}) > 1


def _form_obstacles(node: Node, data: Value) -> Iterator[Obstacle]:
    match node.op:
        case "transpose_conv" if has_odd_size(node):
            reason = "LiteRT does not give a transposed convolution a result of this size"
            yield Obstacle(reason, cropped_afterwards)
        case "atan2" if _broadcasts(node):
            yield Obstacle("LiteRT's atan2 does not broadcast", ranks.without_broadcasting)
        case "add" if _adds_by_shifting(node) and _broadcasts(node):
            reason = "LiteRT's int16 add with pot_scale_int16 does not broadcast"
            yield Obstacle(reason, _general_add)
        case "reverse_v2" if skips_axes(data, node.optional(1)):
            yield Obstacle("LiteRT reverses only adjacent axes", ranks.reversed_axis_by_axis)


def _adds_by_shifting(node: Node) -> bool:
    """Whether LiteRT picks its int16 kernel for scales that are all powers of two."""
    quants = [v.type.quant for v in (*node.operands, node.output) if elements_of(v) == "qi16"]
    is_power = [quant is not None and math.frexp(quant.scales[0])[0] == 0.5 for quant in quants]
    return bool(is_power and all(is_power) and node["pot_scale_int16"])


def _general_add(b: Builder, node: Node) -> Value:
    quant = node.output.type.quant
    return b.add(*node.operands, act=node["act"], pot_scale_int16=False, quant=quant)
