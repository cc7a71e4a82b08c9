"""Ops that cut, join and pad."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.errors import require
from onetui.ir.geometry import normal_axis
from onetui.ir.graph import Node, Value
from onetui.ir.limits import require_table
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.idioms import (
    counting,
    given_ints,
    int32,
    normal_axes,
    reshaped,
    scalar,
    shape_of,
    size_along,
    sliced,
)


@lowering("Concat")
def concat(b: Builder, node: Node) -> Value:
    axis = normal_axis(node["axis"], node.input(0).rank)
    parts = [part for part in node.operands if shape_of(part)[axis] != 0]
    return b.concatenation(*parts or node.operands[:1], axis=axis)


@lowering("Split")
def split(b: Builder, node: Node) -> Sequence[Value]:
    x = node.input(0)
    axis = normal_axis(node["axis"], x.rank)
    if not (sizes := given_ints(node, "split", 1)):
        total, count = size_along(x, axis), node.attrs.get("num_outputs") or len(node.outputs)
        require(count == (len(node.outputs) or count), f"num_outputs must be {len(node.outputs)}")
        longest = -(-total // count)
        sizes = [min(max(total - index * longest, 0), longest) for index in range(count)]
    if len(set(sizes)) == 1 and sum(sizes) == shape_of(x)[axis]:
        return b.results("split", axis, x, num_splits=len(sizes)) if len(sizes) > 1 else [x]
    return b.results("split_v", x, int32(sizes), int32(axis), num_splits=len(sizes))


@lowering("Slice")
def slice_(b: Builder, node: Node) -> Value:
    x = node.input(0)
    starts, ends = given_ints(node, "starts", 1) or [], given_ints(node, "ends", 2) or []
    axes = normal_axes(given_ints(node, "axes", 3) or range(len(starts)), x.rank)
    steps = given_ints(node, "steps", 4) or [1] * len(starts)
    require(all(steps), "a step cannot be 0")
    ranges = {}
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        size = size_along(x, axis)
        # Unlike Python, ONNX moves a start before the axis onto its first element going backwards.
        ranges[axis] = range(size)[max(start, -size) : end : step]
    return sliced(b, x, ranges)


@lowering("Pad")
def pad(b: Builder, node: Node) -> Value:
    x, mode, amounts = node.input(0), node["mode"], given_ints(node, "pads", 1) or []
    require(mode in ("constant", "reflect", "edge", "wrap"), f"there is no mode {mode}")
    axes = normal_axes(given_ints(node, "axes", 3) or range(x.rank), x.rank)
    require(len(amounts) == 2 * len(axes), f"pads must have {2 * len(axes)} elements")
    margins = np.zeros((x.rank, 2), np.int64)
    margins[axes] = np.reshape(amounts, (2, -1)).T
    if mode == "constant":  # padding first lets a crop reach into the other side's border
        return _cropped(b, _bordered(b, node, margins.clip(0)), -margins.clip(max=0))
    x, margins = _cropped(b, x, -margins.clip(max=0)), margins.clip(0)
    grown = [axis for axis in axes if margins[axis].any()]
    if mode == "reflect" and grown and all(margins[a].max() < size_along(x, a) for a in grown):
        return b.mirror_pad(x, int32(margins), mode="reflect")
    for axis in grown:
        require_table(size_along(x, axis) + margins[axis].sum())
        x = b.gather(
            x, int32(np.pad(np.arange(size_along(x, axis)), margins[axis], mode)), axis=axis
        )
    return x


def _cropped(b: Builder, x: Value, crops: np.ndarray) -> Value:
    cut = {axis: crop for axis, crop in enumerate(crops.tolist()) if any(crop)}
    return sliced(b, x, {a: range(lo, size_along(x, a) - hi) for a, (lo, hi) in cut.items()})


def _bordered(b: Builder, node: Node, margins: np.ndarray) -> Value:
    x, value = node.input(0), node.optional(2)
    if not margins.any():
        return x
    if value is None or value.type.size == 0:
        value = scalar(node.attrs.get("value") or ("" if x.dtype.kind == "O" else 0), x)
    if value.constant and not any(value.array.tobytes()):
        return b.pad(x, int32(margins))
    return b.padv2(x, int32(margins), reshaped(b, value, ()))


@lowering("Trilu")
def trilu(b: Builder, node: Node) -> Value:
    x, shift = node.input(0), node.optional(1)
    rows, columns = size_along(x, -2), size_along(x, -1)
    diagonals = b.sub(counting(b, columns), reshaped(b, counting(b, rows), (rows, 1)))
    if shift:
        diagonals, shift = b.cast(diagonals, dtype=shift.dtype), reshaped(b, shift, ())
    kept = b.op("greater_equal" if node["upper"] else "less_equal", diagonals, shift or 0)
    return b.select_v2(kept, x, scalar("" if x.dtype.kind == "O" else 0, x))
