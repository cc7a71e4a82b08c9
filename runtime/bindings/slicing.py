"""Slices, splits and joins."""

from __future__ import annotations

import numpy as np

from onetui.ir import Array, Builder, DType, Node, Value, constant, require
from onetui.ir.builder import expansion
from onetui.ir.dtypes import BYTES
from onetui.ir.geometry import CLAMPS, normal_axis
from onetui.ir.ops.slicing import slice_ranges, strided_ranges
from onetui.ir.quantization import round_half_away
from onetui.kernels_cy.indexing import Overwrite
from onetui.runtime.binding import Binding, Function, Native, has_one_scale, kernel
from onetui.runtime.binding_support.integer_functions import from_floats, wrapped
from onetui.runtime.binding_support.moves import Moves, along, box, moved


@kernel("slice", "strided_slice")
def slice_(node: Node) -> Binding:
    ranges = slice_ranges(node) if node.op == "slice" else strided_ranges(node)[0]
    return moved(node, lambda x, y: [(y.reshape([len(r) for r in ranges]), box(x, ranges))])


def _parts(whole: Array, axis: int, parts: tuple[Array, ...]) -> Moves:
    """Pairs each part with its slice of the whole. A part without that axis takes one position."""
    axis, start = normal_axis(axis, whole.ndim), 0
    for part in parts:
        part = part if part.ndim == whole.ndim else np.expand_dims(part, axis)
        yield part, along(whole, axis, slice(start, start + part.shape[axis]))
        start += part.shape[axis]


@kernel("split", by=1)
def split(node: Node) -> Binding:
    axis = node.input(0).item
    return moved(node, lambda x, *ys: _parts(x, axis, ys), (1,))


@kernel("split_v", "unpack")
def split_unevenly(node: Node) -> Binding:
    axis = node["axis"] if node.op == "unpack" else node.input(2).item
    return moved(node, lambda x, *ys: _parts(x, axis, ys))


def _needs_rescaling(value: Value, result: Value) -> bool:
    """Whether a part must be rescaled. LiteRT rescales only 8-bit values when it concatenates."""
    if value.dtype not in BYTES or not (has_one_scale(value) and has_one_scale(result)):
        return False
    return (value.scale, value.zero_point) != (result.scale, result.zero_point)


def _rescaled(b: Builder, value: Value, result: Value) -> Value:
    """Rescales with a lookup table, using the same float32 operations as LiteRT for uint8."""
    require(result.scale >= 0, f"the scale of {result} is negative")
    scale = np.float32(value.scale) * (np.float32(1) / np.float32(result.scale))
    quantized = np.arange(256, dtype=np.uint8).view(value.dtype.numpy)
    lsbs = round_half_away(quantized * scale + np.float32(-value.zero_point) * scale)
    table = wrapped(from_floats(lsbs) + result.zero_point).clip(*value.dtype.limits)
    table = table.astype(value.dtype.numpy)
    if value.dtype.kind == "i":
        value = b.bitcast(value, dtype=DType.U8)
    return b.gather(constant(table, result.type.quant), value)


def _joined_in_steps(b: Builder, node: Node) -> Value:
    result = node.output
    parts = [_rescaled(b, v, result) if _needs_rescaling(v, result) else v for v in node.operands]
    attrs = {name: value for name, value in node.attrs.items() if name != "act"}
    joined = b.op(node.op, *parts, quant=result.type.quant, **attrs)
    return b.op(node["act"], joined) if node.attrs.get("act") in CLAMPS else joined


@kernel("concatenation", "pack")
def join(node: Node) -> Binding:
    rescales = any(_needs_rescaling(value, node.output) for value in node.operands)
    if rescales or node.attrs.get("act") in CLAMPS:
        return expansion(node, _joined_in_steps)

    def moves(*arrays: Array) -> Moves:
        return [(place, part) for part, place in _parts(arrays[-1], node["axis"], arrays[:-1])]

    return moved(node, moves, range(len(node.inputs)))


@kernel("dynamic_update_slice")
def dynamic_update_slice(node: Node) -> Binding:
    whole, part, corner = node.operands
    if whole.dtype.kind not in "OV" and corner.dtype in (DType.I32, DType.I64):
        overwrite = Overwrite(whole.dims, part.dims, whole.dtype.numpy, corner.dtype.numpy)
        return Native(overwrite, (0, 1, 2))

    def run(input: Array, update: Array, start: Array) -> Array:
        result, ranges = input.copy(), []
        for wanted, size, room in zip(start.flat, update.shape, input.shape, strict=True):
            first = min(max(int(wanted), 0), room - size)
            ranges.append(range(first, first + size))
        box(result, ranges)[...] = update
        return result

    return Function(run)
