"""Casts, and conversion to and from quantized integers."""

from __future__ import annotations

import functools

import numpy as np

from onetui.ir import Array, Builder, DType, InvalidNode, Node, Value, require
from onetui.ir.builder import expansion
from onetui.kernels_cy.elementwise import has_loop
from onetui.runtime.arithmetic.rounding import ratio
from onetui.runtime.binding import Binding, Function, View, has_one_scale, kernel
from onetui.runtime.binding_support import tables
from onetui.runtime.binding_support.elementwise import check_quantization, looped, rescale
from onetui.runtime.binding_support.integer_functions import rescaled

_ANY_NUMBER = [dtype for dtype in DType if dtype.kind in "fiucb"]
_ANY_FLOAT = [dtype for dtype in DType if dtype.kind == "f"]
_STORED = [dtype for dtype in DType if dtype.kind in "iu" and dtype.bits <= 32]


@kernel("cast", on=(*_ANY_NUMBER, DType.STRING))
def cast(node: Node) -> Binding:
    source, target = node.input(0).dtype, node.output.dtype
    require(target.kind != "V", f"nothing can be cast to {target}")
    if source is target:
        return View()
    if has_loop(loop := f"cast_{source}_{target}"):
        return looped(node, loop)
    if source.kind == "f" and has_loop(f"cast_f32_{target}") and target.kind != "f":
        input = node.input(0)
        return expansion(node, lambda b, _: b.cast(b.cast(input, dtype=DType.F32), dtype=target))
    return Function(functools.partial(_converted, source=source, target=target))


def _converted(array: Array, source: DType, target: DType) -> Array:
    if source is DType.STRING:
        parse = complex if target.kind == "c" else _number
        texts = [text.decode() if isinstance(text, bytes) else text for text in array.flat]
        array = np.array([parse(text) for text in texts]).reshape(array.shape)
    elif source.numpy.isbuiltin != 1:  # ml_dtypes converts reliably only to and from NumPy's own
        array = array.astype(np.float32 if source.kind == "f" else np.int8)
    if target is DType.STRING:
        array = array.astype(np.uint8) if source is DType.BOOL else array
        return np.array([str(x).encode() for x in array.flat], object).reshape(array.shape)
    if array.dtype.kind == "c" and target.kind not in "cb":
        array = array.real
    if target.kind in "iu" and target.bits < 8:
        floats = array.dtype.kind == "f"
        array = (np.nan_to_num(array).clip(*target.limits) if floats else array).astype(np.int64)
    return array.astype(target.numpy)


def _number(text: str) -> float:
    """Parses a number. Integers stay integers, since a float64 cannot hold every int64."""
    return int(text) if text.strip().lstrip("+-").isdecimal() else float(text)


@kernel("bitcast", on=_ANY_NUMBER)
def bitcast(node: Node) -> Binding:
    dtype, dims = node.output.dtype.numpy, node.output.dims
    return Function(lambda array: np.ravel(array).view(dtype).reshape(dims))


def _byte(dtype: DType) -> DType:
    return DType.I8 if dtype.kind == "i" else DType.U8


def _scaling(node: Node, loop: str, stored: Value, bounds: tuple[int, int]) -> Binding:
    """Runs a loop whose further operands are the scales and zero points of `stored`."""
    quant, dims = stored.type.quant, stored.dims
    if quant is None or not quant.scales.size:
        raise InvalidNode(f"{stored} has no scale")
    axis, block = quant.axis, quant.block
    if block and quant.scales.size > 1 and dims[axis] % block == 0:
        # Each block gets an axis, so that scales need not be repeated.
        outer, inner = (*dims[:axis], dims[axis] // block), dims[axis + 1 :]
        dims = (*outer, block, *inner)
        given = quant.scales, quant.zero_points if quant.zero_points.size else np.zeros(1)
        scales, zeros = (a.reshape((*outer, 1, *inner) if a.size > 1 else ()) for a in given)
    else:
        scales, zeros = quant.spread(dims)
    constants = scales, zeros.astype(np.int32)
    return looped(node, loop, (dims, dims), constants=constants, bounds=bounds)


@kernel("dequantize", on=(*_ANY_FLOAT, *_STORED))
def dequantize(node: Node) -> Binding:
    input, dtype = node.input(0), node.output.dtype
    if input.dtype.kind == "f":
        return cast(node)
    if dtype is not DType.F32:
        return expansion(node, lambda b, _: b.cast(b.dequantize(input), dtype=dtype))
    if input.dtype.bits < 8:
        wide = {"dtype": _byte(input.dtype), "quant": input.type.quant}
        return expansion(node, lambda b, _: b.dequantize(b.cast(input, **wide)))
    return _scaling(node, f"dequantize_q{input.dtype}", input, input.dtype.limits)


@kernel("quantize", on=_ANY_FLOAT)
def quantize(node: Node) -> Binding:
    input, result = node.input(0), node.output
    if result.dtype.kind == "f":
        return cast(node)
    require(result.dtype in _STORED, f"there is no kernel that quantizes to {result.dtype}")
    quant = result.type.quant
    require(quant is None or (quant.scales > 0).all(), f"a scale of {result} is not positive")

    def from_f32(b: Builder, node: Node) -> Value:
        return b.quantize(b.cast(input, dtype=DType.F32), dtype=result.dtype, quant=quant)

    def by_way_of_bytes(b: Builder, node: Node) -> Value:
        quantized = b.quantize(input, dtype=_byte(result.dtype), quant=quant)
        low, high = np.array(result.dtype.limits, quantized.dtype.numpy)
        return b.cast(b.minimum(b.maximum(quantized, low), high), dtype=result.dtype, quant=quant)

    if input.dtype is not DType.F32:
        return expansion(node, from_f32)
    if result.dtype.bits < 8:
        return expansion(node, by_way_of_bytes)
    return _scaling(node, f"quantize_q{result.dtype}", result, result.dtype.limits)


@kernel("quantize_by", on=[DType.F32])
def quantize_by(node: Node) -> Binding:
    dtype = node.output.dtype
    return looped(node, f"quantize_by_q{dtype}", bounds=dtype.limits)


@kernel("quantize", on=_STORED)
def requantize(node: Node) -> Binding:
    input, result = node.input(0), node.output
    narrowest = min(input.dtype.bits, result.dtype.bits)
    simple = has_one_scale(input) and has_one_scale(result) and result.dtype in _STORED
    if not simple or narrowest < 8 or DType.U32 in (input.dtype, result.dtype):
        kind = {"dtype": result.dtype, "quant": result.type.quant}
        return expansion(node, lambda b, _: b.quantize(b.dequantize(input), **kind))
    check_quantization(input, result)
    factor = rescale(ratio(input.scale, result.scale))
    if input.dtype is not DType.I32:
        return tables.bind(node, lambda _, lsbs: rescaled(lsbs, *factor))
    return looped(
        node,
        f"requantize_q{result.dtype}",
        bounds=result.dtype.limits,
        zero_points=(input.zero_point, 0, result.zero_point),
        rescales=[factor] * 3,
    )
