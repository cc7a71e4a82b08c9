"""Pad, which also crops where an amount is negative."""

from __future__ import annotations

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dims import Dynamic
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.graph import Node, Value
from onetui.ir.limits import require_table
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.idioms import (
    are_nonnegative,
    given_ints,
    int32,
    joined,
    normal_axes,
    reshaped,
    scalar,
    shape_of,
    sizes_along,
    trimmed,
    zero_scalar,
)


@lowering("Pad", sizes=slice(1, 2))
def pad(b: Builder, node: Node) -> Value:
    x, mode, amounts = node.input(0), node["mode"], _amounts(b, node)
    require(mode in ("constant", "reflect", "edge", "wrap"), f"there is no mode {mode}")
    margins = _nonnegative_part(b, amounts)
    if mode == "constant":  # padding first lets a crop reach into the other side's border
        return _cropped(b, _bordered(b, node, margins), amounts)
    x = _cropped(b, x, amounts)
    sides = np.array(margins.symbolic_ints, object).reshape(x.rank, 2)
    grown = [axis for axis in range(x.rank) if any(side != 0 for side in sides[axis])]

    def mirrors_once(axis: int) -> bool:
        """PyTorch and ONNX Runtime refuse a wider border, so a dynamic size is taken to fit."""
        size = shape_of(x)[axis]
        widths = (width for width in sides[axis] if isinstance(width, int))
        return isinstance(size, Dynamic) or max(widths, default=0) < size

    if mode == "reflect" and grown and all(map(mirrors_once, grown)):
        return b.mirror_pad(x, margins, mode="reflect")
    for axis in grown:
        positions = _positions(b, sizes_along(b, x, axis), b.gather(margins, int32(axis)), mode)
        x = b.gather(x, positions, axis=axis)
    return x


def _amounts(b: Builder, node: Node) -> Value:
    """[rank, 2] in int32: what is added before and after each axis."""
    rank = node.input(0).rank
    axes = normal_axes(given_ints(node, "axes", 3) or range(rank), rank)
    given = node.optional(1) or int32(node["pads"] or [])
    require(given.type.size == 2 * len(axes), f"pads must have {2 * len(axes)} elements")
    places = np.full((rank, 2), given.type.size)  # the place of a 0 after the given amounts
    places[axes] = np.arange(given.type.size).reshape(2, -1).T
    if given.constant:
        return int32(int32([*given.ints, 0]).array[places])
    listed = b.cast(given, dtype=DType.I32)
    return b.gather(joined(b, listed, 0) if len(axes) < rank else listed, int32(places))


def _nonnegative_part(b: Builder, amounts: Value) -> Value:
    if amounts.constant:
        return int32(amounts.array.clip(0))
    return amounts if are_nonnegative(amounts) else b.maximum(amounts, 0)


def _cropped(b: Builder, x: Value, amounts: Value) -> Value:
    if are_nonnegative(amounts):
        return x
    if amounts.constant:
        return trimmed(b, x, dict(enumerate((-amounts.array).clip(0).tolist())))
    crops = b.maximum(b.neg(amounts), 0)
    before, after = (b.gather(crops, int32(side), axis=1) for side in (0, 1))
    return b.slice(x, before, b.sub(b.shape(x), b.add(before, after)))


def _bordered(b: Builder, node: Node, margins: Value) -> Value:
    x, value = node.input(0), node.optional(2)
    if margins.constant and not margins.array.any():
        return x
    if value is None or value.type.size == 0:
        value = scalar(node["value"], x) if node.attrs.get("value") else zero_scalar(x)
    if value.constant and not any(value.array.tobytes()):
        return b.pad(x, margins)
    return b.padv2(x, margins, reshaped(b, value, ()))


def _positions(b: Builder, size: Value, margins: Value, mode: str) -> Value:
    """Returns where each position of one padded axis reads."""
    if size.constant and margins.constant:
        require_table(size.item + sum(margins.ints))
        return int32(np.pad(np.arange(size.item), margins.ints, mode))  # type: ignore[call-overload]
    before, after = (b.gather(margins, int32(side)) for side in (0, 1))
    at, last = b.range(b.neg(before), b.add(size, after), 1), b.sub(size, 1)
    if mode == "edge":
        return b.minimum(b.maximum(at, 0), last)
    if mode == "wrap":
        return b.floor_mod(at, size)
    period = b.maximum(b.mul(last, 2), 1)
    at = b.floor_mod(at, period)
    return b.minimum(at, b.sub(period, at))
