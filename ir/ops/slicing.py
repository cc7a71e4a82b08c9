"""Ops that cut tensors into boxes, and join them."""

from __future__ import annotations

from onetui.ir.builder import Builder
from onetui.ir.declaration import ElementRule, op
from onetui.ir.dims import is_dynamic, largest, smallest
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.geometry import ACTIVATION, normal_axis
from onetui.ir.graph import Node, Value, constant
from onetui.ir.traits import SELECTS_DATA
from onetui.ir.types import Shape, TensorType

_MOST_PARTS = 1 << 16


_BEYOND_ANY_AXIS = 2**31 - 1


def slice_ranges(node: Node) -> list[range]:
    """The positions that a slice takes from each axis."""
    dims, begins, sizes = node.input(0).dims, node.input(1).ints, node.input(2).ints
    require(len(begins) == len(sizes) == len(dims), f"begin and size need {len(dims)} elements")
    ranges = []
    for dim, begin, size in zip(dims, begins, sizes, strict=True):
        end = dim if size == -1 else begin + size
        require(0 <= begin <= end <= dim, f"{begin}:{end} is outside an axis of size {dim}")
        ranges.append(range(begin, end))
    return ranges


@op(
    "slice",
    "input begin:integral size:integral",
    "Cuts out a box. A size of −1 reaches the end of its axis.",
    "y = x[begin : begin + size]",
    traits=SELECTS_DATA,
)
def slice_(node: Node) -> Shape:
    size = node.input(2)
    if node.input(1).constant is None and -1 not in size.ints:
        require(len(size.ints) == node.input(0).rank, "each axis needs one size")
        return tuple(size.ints)
    dims, begins, sizes = node.input(0).dims, node.input(1).ints, size.ints
    if not any(map(is_dynamic, (*dims, *begins, *sizes))):
        return tuple(map(len, slice_ranges(node)))
    parts = zip(dims, begins, sizes, strict=True)
    return tuple(dim - begin if count == -1 else count for dim, begin, count in parts)


def slice_length(size: int, start: int | None, stop: int | None, stride: int) -> int:
    """Returns `len(range(size)[start:stop:stride])`, in a way that keeps the names of sizes."""
    if not any(is_dynamic(bound or 0) for bound in (size, start, stop)):
        return len(range(size)[start:stop:stride])
    least, most = (0, size) if stride > 0 else (-1, size - 1)

    def position(bound: int) -> int:
        if abs(bound) >= _BEYOND_ANY_AXIS and not is_dynamic(bound):
            return most if bound > 0 else least
        return largest(bound + size, least) if bound < 0 else smallest(bound, most)

    if stride > 0:
        low = position(start) if start else least
        high = most if stop is None else position(stop)
    else:
        low = least if stop is None else position(stop)
        high = most if start is None else position(start)
    return (largest(high - low, 0) + abs(stride) - 1) // abs(stride)


def strided_ranges(node: Node) -> tuple[list[range], tuple[int, ...]]:
    """The positions that a strided slice takes from each axis, and the result's shape."""
    dims = node.input(0).dims
    begins, ends, strides = (node.input(index).ints for index in (1, 2, 3))
    require(len(begins) == len(ends) == len(strides), "begin, end and strides differ in length")

    def marked(mask: str, entry: int) -> bool:
        return bool(node[f"{mask}_mask"] >> entry & 1)

    entries = range(len(begins))
    require(sum(marked("ellipsis", i) for i in entries) <= 1, "there can be only one ellipsis")
    spare = len(dims) - sum(not (marked("ellipsis", i) or marked("new_axis", i)) for i in entries)
    require(spare >= 0, f"there are more entries than the input's {len(dims)} axes")
    ranges: list[range] = []
    shape: list[int] = []
    for i, begin, end, stride in zip(entries, begins, ends, strides, strict=True):
        if marked("ellipsis", i):
            whole = dims[len(ranges) :][:spare]
            ranges += map(range, whole)
            shape += whole
        elif marked("new_axis", i):
            shape.append(1)
        else:
            require(stride != 0, "a stride cannot be 0")
            size = dims[len(ranges)]
            start = None if marked("begin", i) else begin
            first = slice(start, None, stride).indices(size)[0]
            if marked("shrink_axis", i):
                require(-size <= (start or 0) < size, f"{begin} is outside an axis of size {size}")
                ranges.append(range(first, first + 1))
            else:
                stop = None if marked("end", i) else end + first if node["offset"] else end
                ranges.append(range(size)[start:stop:stride])
                shape.append(slice_length(size, start, stop, stride))
    rest = dims[len(ranges) :]
    return [*ranges, *map(range, rest)], (*shape, *rest)


@op(
    "strided_slice",
    "input begin:integral end:integral strides:integral",
    "Python's slicing. Bit i of a mask makes entry i open-ended, `...`, a new axis or one index.",
    "y = x[begin : end : strides]",
    attrs={
        "begin_mask": 0,
        "end_mask": 0,
        "ellipsis_mask": 0,
        "new_axis_mask": 0,
        "shrink_axis_mask": 0,
        "offset": False,
    },
    traits=SELECTS_DATA,
)
def strided_slice(node: Node) -> Shape:
    return strided_ranges(node)[1]


def _count(node: Node, attribute: str) -> int:
    require(0 < node[attribute] <= _MOST_PARTS, f"{attribute} cannot be {node[attribute]}")
    return int(node[attribute])


def _parts_of(operand: int, count: str) -> ElementRule:
    return lambda node: [node.input(operand).type] * _count(node, count)


@op(
    "split",
    "axis:integral input",
    "Cuts a tensor into equal parts along an axis.",
    "yₖ = x[k·n : (k + 1)·n]",
    attrs={"num_splits": int},
    result=_parts_of(1, "num_splits"),
    several=True,
    traits=SELECTS_DATA,
)
def split(node: Node) -> list[Shape]:
    dims, count = node.input(1).dims, _count(node, "num_splits")
    axis = normal_axis(node.input(0).item, len(dims))
    divides = is_dynamic(dims[axis]) or dims[axis] % count == 0
    require(divides, f"a size of {dims[axis]} has no {count} equal parts")
    return [(*dims[:axis], dims[axis] // count, *dims[axis + 1 :])] * count


@op(
    "split_v",
    "input sizes:integral axis:integral",
    "Cuts a tensor into parts of the given sizes along an axis. One size may be −1.",
    "yₖ = x[startₖ : startₖ + sizes[k]]",
    attrs={"num_splits": int},
    result=_parts_of(0, "num_splits"),
    several=True,
    traits=SELECTS_DATA,
)
def split_v(node: Node) -> list[Shape]:
    dims, sizes = node.input(0).dims, node.input(1).ints
    axis = normal_axis(node.input(2).item, len(dims))
    require(len(sizes) == node["num_splits"], f"there must be {node['num_splits']} sizes")
    if sizes.count(-1) == 1:
        sizes[sizes.index(-1)] = dims[axis] - sum(sizes) - 1
    adds_up = any(map(is_dynamic, (*sizes, dims[axis]))) or sum(sizes) == dims[axis]
    require(adds_up, f"the sizes {sizes} do not add up to {dims[axis]}")
    return [(*dims[:axis], size, *dims[axis + 1 :]) for size in sizes]


def _as_split_v(b: Builder, node: Node) -> tuple[Value, ...]:
    input, sizes, axis = node.operands
    if sizes.dtype is not DType.I32:
        sizes = constant(sizes.ints) if sizes.constant else b.cast(sizes, dtype=DType.I32)
    return b.results("split_v", input, sizes, axis, num_splits=sizes.type.size)


@op(
    "custom.SplitV",
    "input sizes:integral axis:integral",
    "TensorFlow's own split_v.",
    "yₖ = x[startₖ : startₖ + sizes[k]]",
    attrs={"options": b""},
    result=lambda node: [node.input(0).type] * (len(node.outputs) or node.input(1).type.size),
    expand=_as_split_v,
    several=True,
)
def tensorflow_split_v(node: Node) -> list[Shape]:
    return split_v(Node("split_v", node.inputs, (), {"num_splits": node.input(1).type.size}))


@op(
    "unpack",
    "input",
    "Takes an axis apart: one result for each of its positions.",
    "yₖ = x[k]",
    attrs={"num": int, "axis": 0},
    result=_parts_of(0, "num"),
    several=True,
    traits=SELECTS_DATA,
)
def unpack(node: Node) -> list[Shape]:
    dims = node.input(0).dims
    axis = normal_axis(node["axis"], len(dims))
    require(dims[axis] == node["num"], f"num is {node['num']}, but the axis has {dims[axis]}")
    return [(*dims[:axis], *dims[axis + 1 :])] * dims[axis]


def _joined_elements(node: Node) -> TensorType:
    first = node.input(0)
    for value in map(node.input, range(len(node.inputs))):
        require(value.dtype is first.dtype, f"cannot join {first.dtype} and {value.dtype}")
    return first.type


@op(
    "concatenation",
    "inputs*",
    "Joins tensors end to end along an axis.",
    "y = act([x₀, x₁, …])",
    attrs={"axis": 0, "act": ACTIVATION},
    result=_joined_elements,
    traits=SELECTS_DATA,
)
def concatenation(node: Node) -> Shape:
    shapes = [value.dims or (1,) for value in node.operands]  # scalars join into a vector
    first = shapes[0]
    axis = normal_axis(node["axis"], len(first))
    before, after = first[:axis], first[axis + 1 :]
    for shape in shapes:
        require(
            len(shape) == len(first) and (shape[:axis], shape[axis + 1 :]) == (before, after),
            f"cannot join {list(first)} and {list(shape)} along axis {axis}",
        )
    return (*before, sum(shape[axis] for shape in shapes), *after)


@op(
    "pack",
    "inputs*",
    "Stacks tensors of one shape along a new axis.",
    "y[k] = xₖ",
    attrs={"values_count": int, "axis": 0},
    result=_joined_elements,
    traits=SELECTS_DATA,
)
def pack(node: Node) -> Shape:
    dims, count = node.input(0).dims, len(node.inputs)
    require(node["values_count"] == count, f"values_count must be {count}, the number of operands")
    for value in node.operands:
        require(value.dims == dims, f"cannot stack {list(dims)} and {list(value.dims)}")
    axis = normal_axis(node["axis"], len(dims) + 1)
    return (*dims[:axis], count, *dims[axis:])


@op(
    "dynamic_update_slice",
    "input update start:integral",
    "Overwrites a box. Its start is moved back as far as it takes for the box to fit.",
    "y = x; y[start : start + update.shape] = update",
)
def dynamic_update_slice(node: Node) -> Shape:
    input, update, start = node.operands
    require(update.dtype is input.dtype, f"the update must be {input.dtype}, not {update.dtype}")
    require(start.type.size == input.rank, f"the start needs {input.rank} elements")
    require(
        update.rank == input.rank and all(map(int.__le__, update.dims, input.dims)),
        f"{update.type} does not fit in {input.type}",
    )
    return input.dims
