"""Ops that cut, join and pad tensors."""

from __future__ import annotations

from collections.abc import Sequence

from onetui.ir.dtypes import DType
from onetui.ir.graph import Node, Value
from onetui.ir.onnx.initializers import setting
from onetui.ir.onnx.raising import Reads, raising
from onetui.ir.onnx.raising_builder import RaisingBuilder, Size
from onetui.ir.onnx.raisings.elementwise import selected

_END = 2**63 - 1


def _sliced(b: RaisingBuilder, x: Value, cuts: dict[int, tuple[Size, Size, Size]]) -> Value:
    """`cuts` has the start, the end and the step for each axis."""
    sizes = dict(enumerate(x.type.shape or ()))
    cuts = {a: cut for a, cut in cuts.items() if cut not in ((0, _END, 1), (0, sizes.get(a), 1))}
    if not cuts:
        return x
    starts, ends, steps = map(b.vector, zip(*cuts.values(), strict=True))
    return b.Slice(x, starts, ends, list(cuts), steps)


def _sum(b: RaisingBuilder, x: Size, y: Size) -> Size:
    return x + y if isinstance(x, int) and isinstance(y, int) else b.Add(x, y)


def _end_unless_minus_one(b: RaisingBuilder, tested: Size, end: Size) -> Size:
    if isinstance(tested, int):
        return _END if tested == -1 else end
    return b.Where(b.Equal(tested, -1), [_END], b.vector([end]))


@raising("slice", reads=Reads.MOVED)
def slice_(b: RaisingBuilder, node: Node) -> Value:
    x, begins, sizes = node.operands
    if not (begins.constant and sizes.constant):
        begins, sizes = b.int64(begins), b.int64(sizes)
        return b.Slice(x, begins, _end_unless_minus_one(b, sizes, b.Add(begins, sizes)))
    pairs = enumerate(zip(begins.ints, sizes.ints, strict=True))
    return _sliced(b, x, {a: (at, _END if n == -1 else at + n, 1) for a, (at, n) in pairs})


def _is_before_axis(position: Size, x: Value, axis: int) -> bool:
    size = (x.type.shape or ())[axis] if axis < x.rank else None
    return isinstance(position, int) and isinstance(size, int) and position < -size


@raising("strided_slice", reads=Reads.MOVED)
def strided_slice(b: RaisingBuilder, node: Node) -> Value:
    x, strides = node.input(0), node.input(3).ints

    def marked(mask: str, entry: int) -> bool:
        return bool(node[f"{mask}_mask"] >> entry & 1)

    listed = sum(not (marked("ellipsis", i) or marked("new_axis", i)) for i in range(len(strides)))
    cuts: dict[int, tuple[Size, Size, Size]] = {}
    dropped: list[int] = []
    added: list[int] = []
    axis = 0
    entries = zip(b.elements(node.input(1)), b.elements(node.input(2)), strides, strict=True)
    for entry, (begin, end, stride) in enumerate(entries):
        if marked("ellipsis", entry):
            axis += x.rank - listed
            continue
        if marked("new_axis", entry):
            added.append(axis - len(dropped) + len(added))
            continue
        if marked("begin", entry):
            begin = 0 if stride > 0 else -1
        if marked("shrink_axis", entry):
            cuts[axis] = begin, _end_unless_minus_one(b, begin, _sum(b, begin, 1)), 1
            dropped.append(axis)
        elif stride < 0 and _is_before_axis(begin, x, axis):
            cuts[axis] = 0, 0, 1  # ONNX would start at the first element
        elif marked("end", entry):
            cuts[axis] = begin, _END if stride > 0 else -_END, stride
        elif node["offset"]:
            size = b.vector([b.sizes(x)[axis]])
            inside = b.Max(b.Min(b.vector([begin]), b.Sub(size, 1)), b.Neg(size))
            first = b.Mod(inside, size)
            cuts[axis] = begin, _sum(b, first, end), stride
        else:
            cuts[axis] = begin, end, stride
        axis += 1
    y = _sliced(b, x, cuts)
    y = b.Squeeze(y, dropped) if dropped else y
    return b.Unsqueeze(y, added) if added else y


@raising("reverse_v2", reads=Reads.MOVED)
def reverse(b: RaisingBuilder, node: Node) -> Value:
    x = node.input(0)
    return _sliced(b, x, {axis % x.rank: (-1, -_END, -1) for axis in node.input(1).ints})


@raising("reverse_sequence")
def reverse_sequence(b: RaisingBuilder, node: Node) -> Value:
    x, first = node.input(0), (node["batch_dim"], node["seq_dim"])
    order = (*first, *(axis for axis in range(x.rank) if axis not in first))
    y = b.ReverseSequence(b.transposed(x, order), b.int64(node.input(1)), batch_axis=0, time_axis=1)
    return b.transposed(y, [order.index(axis) for axis in range(x.rank)])


def equal_parts(b: RaisingBuilder, x: Value, axis: int, count: int) -> Sequence[Value]:
    attrs = {"axis": axis, "num_outputs": count if b.opset >= 18 else None}
    return b.onnx("Split", [x], attrs, count) if count > 1 else [x]


@raising("split", reads=Reads.MOVED)
def split(b: RaisingBuilder, node: Node) -> Sequence[Value]:
    return equal_parts(b, node.input(1), node.input(0).item, node["num_splits"])


@raising("split_v", reads=Reads.MOVED)
def split_v(b: RaisingBuilder, node: Node) -> Sequence[Value]:
    x, axis, sizes = node.input(0), node.input(2).item, b.elements(node.input(1))
    if -1 in sizes:
        rest = _sum(b, b.sizes(x)[axis], -1)
        for size in sizes:
            rest = _sum(b, rest, -size if isinstance(size, int) else b.Neg(size))
        sizes[sizes.index(-1)] = rest
    return b.onnx("Split", [x, b.vector(sizes)], {"axis": axis}, len(sizes))


@raising("unpack", reads=Reads.MOVED)
def unpack(b: RaisingBuilder, node: Node) -> Sequence[Value]:
    parts = equal_parts(b, node.input(0), node["axis"], node["num"])
    return [b.Squeeze(part, [node["axis"]]) for part in parts]


@raising("concatenation")
def concatenation(b: RaisingBuilder, node: Node) -> Value:
    parts = (b.reshaped(v, [1]) if v.type.shape == () else v for v in node.operands)
    return b.Concat(*parts, axis=node["axis"])


@raising("pack", reads=Reads.MOVED)
def pack(b: RaisingBuilder, node: Node) -> Value:
    axis = node["axis"]
    parts = [b.Unsqueeze(v, [axis]) if v.rank else b.reshaped(v, [1]) for v in node.operands]
    return b.Concat(*parts, axis=axis)


def _pads(b: RaisingBuilder, paddings: Value) -> Value:
    """Reorders pairs into ONNX's form: the widths before each axis, then those after."""
    return b.int64(b.reshaped(b.transposed(paddings, (1, 0)), [-1]))


def _padded(b: RaisingBuilder, x: Value, pads: Value, value: Value | None = None) -> Value:
    """ONNX Runtime has no Pad for 16-bit integers."""
    wide = DType.I32 if x.dtype in (DType.I16, DType.U16) else x.dtype
    value = value and b.as_dtype(b.reshaped(value, []), wide)
    return b.as_dtype(b.Pad(b.as_dtype(x, wide), pads, value), x.dtype)


@raising("pad", "padv2", reads=Reads.MOVED)
def pad(b: RaisingBuilder, node: Node) -> Value:
    x, value = node.input(0), node.optional(2)
    if value is None and x.type.is_quantized:
        value = setting(x.zero_point, x.dtype)
    return _padded(b, x, _pads(b, node.input(1)), value)


@raising("mirror_pad")
def mirror_pad(b: RaisingBuilder, node: Node) -> Value:
    x = node.input(0)
    if node["mode"] == "reflect":
        return b.Pad(x, _pads(b, node.input(1)), mode="reflect")
    for axis, (before, after) in enumerate(node.input(1).array.tolist()):
        head = [_sliced(b, x, {axis: (before - 1, -_END, -1)})] if before else []
        tail = [_sliced(b, x, {axis: (-1, -1 - after, -1)})] if after else []
        x = b.Concat(*head, x, *tail, axis=axis) if head or tail else x
    return x


@raising("dynamic_update_slice", reads=Reads.MOVED)
def dynamic_update_slice(b: RaisingBuilder, node: Node) -> Value:
    x, update, start = node.operands
    box = b.vector(b.sizes(update))
    room = b.Sub(b.vector(b.sizes(x)), box)
    before = b.Min(b.Max(b.int64(b.reshaped(start, [-1])), 0), room)
    pads = b.Concat(before, b.Sub(room, before), axis=0)
    inside = b.Pad(b.filled(box, setting(True, DType.BOOL)), pads)
    return selected(b, inside, _padded(b, update, pads), x)


@raising("dilate")
def dilate(b: RaisingBuilder, node: Node) -> Value:
    x, dilations, value = node.operands
    for axis, dilation in enumerate(dilations.ints):
        if dilation > 1:
            sizes = b.sizes(x)
            pads = [0] * 2 * (x.rank + 1)
            pads[x.rank + axis + 2] = dilation - 1
            spread = _padded(b, b.Unsqueeze(x, [axis + 1]), setting(pads), value)
            x = b.reshaped(spread, [*sizes[:axis], -1, *sizes[axis + 1 :]])
            x = _sliced(b, x, {axis: (0, 1 - dilation, 1)})
    return x
