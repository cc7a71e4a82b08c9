"""How each op must be rewritten when the axes of its operands come in another order.

A tensor has the *order* p when it equals `transpose(inner, p)`. An op on such tensors can often be
run on the inner ones instead, and then its results have an order too.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np

from onetui.ir import DType, Error, Node, Value, constant
from onetui.ir.declaration import OpsWith
from onetui.ir.dims import Dim, expression_of
from onetui.ir.errors import BAD_DATA
from onetui.ir.expressions import Expression
from onetui.ir.geometry import normal_axis
from onetui.ir.ops.indexing import gather_axes
from onetui.ir.ops.layout import permutation
from onetui.ir.ops.reductions import reduced_axes, single_axis
from onetui.passes.engine.match import Declined
from onetui.passes.rules.helpers.shapes import Dims, reshapes_to_itself

T = TypeVar("T")
Order: TypeAlias = tuple[int, ...]

CHANNELS_FIRST: Order = (0, 3, 1, 2)
CHANNELS_LAST: Order = (0, 2, 3, 1)
# What LiteRT's transpose takes.
MOST_AXES = 5
_MOVABLE = {DType.F32, DType.I8, DType.U8, DType.I16, DType.I32, DType.I64, DType.BOOL}

ELEMENTWISE = OpsWith(lambda traits: traits.elementwise)


def inside(outer: Sequence[T], order: Order) -> tuple[T, ...]:
    """Reorders one item per axis into the axis order of the inner tensor."""
    return tuple(outer[order.index(axis)] for axis in range(len(order)))


def inverse(order: Order) -> Order:
    return inside(range(len(order)), order)


def composed(first: Order, second: Order) -> Order:
    return tuple(first[axis] for axis in second)


def is_sorted(axes: Sequence[int]) -> bool:
    return list(axes) == sorted(axes)


def shape_of(value: Value) -> tuple[Dim, ...]:
    """Returns a value's dimensions, which may be dynamic. Raises NotKnown for an unknown rank."""
    return value.type.shape or value.dims


def moves_nothing(shape: Sequence[Dim], order: Order) -> bool:
    """Whether a transpose that gives this shape only moves axes of size 1."""
    return is_sorted([axis for axis, size in zip(order, shape, strict=True) if size != 1])


def order_of(node: Node | None) -> Order | None:
    """Returns the permutation of a transpose, or of a reshape that only moves axes of size 1."""
    if node is None or node.op not in ("transpose", "reshape") or not node.outputs:
        return None
    x, y = node.optional(0), node.output
    if x is None or x.variable or x.type.shape is None or x.type.quant != y.type.quant:
        return None
    if node.op == "transpose":
        try:
            return tuple(permutation(node)) if y.rank == x.rank else None
        except (Error, *BAD_DATA):  # decided at run time, or invalid
            return None
    if x.rank == 4 and y.type.shape is not None and x.type.shape != y.type.shape:
        for order in (CHANNELS_FIRST, CHANNELS_LAST):
            dims = tuple(x.type.shape[axis] for axis in order)
            if reshapes_to_itself(dims, y.type.shape) and moves_nothing(dims, order):
                return order
    return None


@dataclass(frozen=True)
class Permuted:
    """The changes that an op needs in order to run on the inner tensors."""

    order: Order  # of its results
    settings: Mapping[int, Any] = field(default_factory=dict)  # new constants, by operand
    attrs: Mapping[str, Any] = field(default_factory=dict)

    def setting(self, node: Node, index: int) -> Value:
        old, new = node.optional(index), self.settings[index]
        return constant(np.asarray(new, old.dtype.numpy if old else np.int32))


_Permuter: TypeAlias = Callable[[Node, Order], Permuted]
_PERMUTERS: dict[str, _Permuter] = {}
PERMUTABLE = OpsWith(lambda traits: traits.elementwise, also=_PERMUTERS.keys())


def data_slots(node: Node) -> Sequence[int]:
    """Returns the positions of the data operands. The others are axes, sizes and so on."""
    if node.traits.elementwise or node.op in ("concatenation", "pack", "add_n"):
        return [index for index, value in enumerate(node.inputs) if value]
    return [1] if node.op == "split" else [0]


def permuted(node: Node, order: Order) -> Permuted:
    """Adapts an op to the inner tensors. Raises Declined or NotKnown if that is not possible."""
    data = [node.input(slot) for slot in data_slots(node)]
    if max(value.rank for value in data) != len(order):
        raise Declined(f"{node} broadcasts to more axes")
    for value in (*data, *node.outputs):
        quant = value.type.quant
        if value.type.is_quantized and quant and not quant.per_tensor:
            raise Declined(f"{value} has a scale for each channel")
        if value.dtype not in _MOVABLE or value.rank > MOST_AXES:
            raise Declined(f"LiteRT cannot transpose {value}, which is {value.type}")
    return _PERMUTERS.get(node.op, _elementwise)(node, order)


def _for(*ops: str) -> Callable[[_Permuter], _Permuter]:
    def register(permuter: _Permuter) -> _Permuter:
        _PERMUTERS.update(dict.fromkeys(ops, permuter))
        return permuter

    return register


def _without(order: Order, axes: Collection[int]) -> Order:
    kept = [inner for outer, inner in enumerate(order) if outer not in axes]
    return tuple(map(sorted(kept).index, kept))


def _with_new(order: Order, axis: int) -> Order:
    """Returns the order with a new axis, which precedes the same axis in both tensors."""
    inner = order[axis] if axis < len(order) else axis
    shifted = [other + (other >= inner) for other in order]
    return (*shifted[:axis], inner, *shifted[axis:])


@_for("add_n")
def _elementwise(node: Node, order: Order) -> Permuted:
    return Permuted(order)


@_for("softmax", "log_softmax", "l2_normalization")
def _along_last_axis(node: Node, order: Order) -> Permuted:
    if order[-1] != len(order) - 1:
        raise Declined(f"{node} works along the last axis, which the transpose moves")
    return Permuted(order)


@_for("resize_bilinear", "resize_nearest_neighbor")
def _resize(node: Node, order: Order) -> Permuted:
    if {order[1], order[2]} != {1, 2}:
        raise Declined(f"{node} works on axes 1 and 2, which the transpose moves")
    return Permuted(order, {1: node.input(1).ints[:: order[2] - order[1]]})


@_for("pad", "padv2", "mirror_pad", "tile")
def _grown(node: Node, order: Order) -> Permuted:
    return Permuted(order, {1: inside(node.input(1).array.tolist(), order)})


@_for("slice")
def _slice(node: Node, order: Order) -> Permuted:
    return Permuted(order, {slot: inside(node.input(slot).ints, order) for slot in (1, 2)})


@_for("strided_slice")
def _strided_slice(node: Node, order: Order) -> Permuted:
    given, rank = len(node.input(1).ints), len(order)
    if node["ellipsis_mask"] or node["new_axis_mask"]:
        raise Declined(f"{node} has an ellipsis or a new axis")

    def marks(mask: str, missing: bool) -> list[bool]:
        return [bool(node[mask] >> axis & 1) if axis < given else missing for axis in range(rank)]

    masks = {name: marks(name, True) for name in ("begin_mask", "end_mask")}
    masks["shrink_axis_mask"] = dropped = marks("shrink_axis_mask", False)
    fillers = {1: 0, 2: 0, 3: 1}
    return Permuted(
        _without(order, [axis for axis in range(rank) if dropped[axis]]),
        {i: inside(node.input(i).ints + [fill] * rank, order) for i, fill in fillers.items()},
        {name: sum(1 << a for a in itertools.compress(order, on)) for name, on in masks.items()},
    )


@_for("concatenation", "unpack")
def _along_attribute(node: Node, order: Order) -> Permuted:
    axis = normal_axis(node["axis"], len(order))
    removed = [axis] if node.op == "unpack" else []
    return Permuted(_without(order, removed), attrs={"axis": order[axis]})


@_for("split", "split_v", "cumsum", "reverse_v2")
def _along_operand(node: Node, order: Order) -> Permuted:
    slot = {"split": 0, "split_v": 2}.get(node.op, 1)
    axes = node.input(slot).array
    if axes.size != 1:
        raise Declined(f"{node} works along several axes")
    return Permuted(order, {slot: np.take(order, axes)})


@_for("gather")
def _gather(node: Node, order: Order) -> Permuted:
    (axis, batch), rank = gather_axes(node), node.input(1).rank
    if batch or rank > 1:
        raise Declined(f"the indices of {node} have several axes")
    removed = [axis] if rank == 0 else []
    return Permuted(_without(order, removed), attrs={"axis": order[axis]})


@_for("mean", "sum", "reduce_max", "reduce_min", "reduce_any", "reduce_all", "reduce_prod")
def _reduction(node: Node, order: Order) -> Permuted:
    if node.op == "reduce_prod" and node.output.type.is_quantized:
        raise Declined(f"{node} rounds after each factor, so their order matters")
    axes = reduced_axes(node)
    left = order if node["keep_dims"] else _without(order, axes)
    return Permuted(left, {1: sorted(order[axis] for axis in axes)})


@_for("arg_max", "arg_min")
def _position(node: Node, order: Order) -> Permuted:
    axis = single_axis(node)
    return Permuted(_without(order, [axis]), {1: order[axis]})


@_for("squeeze")
def _squeeze(node: Node, order: Order) -> Permuted:
    axes = [normal_axis(axis, len(order)) for axis in node["squeeze_dims"]]
    axes = axes or [axis for axis, size in enumerate(node.input(0).dims) if size == 1]
    return Permuted(_without(order, axes), attrs={"squeeze_dims": tuple(order[a] for a in axes)})


@_for("expand_dims", "pack")
def _new_axis(node: Node, order: Order) -> Permuted:
    axis = normal_axis(node["axis"] if node.op == "pack" else node.input(1).item, len(order) + 1)
    longer = _with_new(order, axis)
    if node.op == "pack":
        return Permuted(longer, attrs={"axis": longer[axis]})
    return Permuted(longer, {1: longer[axis]})


def _running_products(sizes: Dims) -> list[Expression]:
    """Returns the product of the sizes before each axis, and then that of all of them."""
    products = [Expression.of(1)]
    for size in sizes:
        if (factor := expression_of(size)) is None:
            raise Declined("a dynamic dimension has no name")
        products.append(products[-1] * factor)
    return products


@_for("reshape")
def _reshape(node: Node, order: Order) -> Permuted:
    """Adapts a reshape, if each new axis joins old axes that are adjacent in the inner tensor."""
    old, new = shape_of(node.input(0)), shape_of(node.output)
    starts = _running_products([size for size in old if size != 1])
    before = _running_products(new)
    if 0 in old or starts[-1] != before[-1]:
        raise Declined(f"{node.input(0)} is empty, or its sizes do not show where elements go")
    places = _without(order, [axis for axis, size in enumerate(old) if size == 1])
    # Where each run of neighbours starts: by the product of the sizes before it, its inner axis.
    runs = {
        start: place
        for index, (start, place) in enumerate(zip(starts, places, strict=False))
        if index == 0 or place != places[index - 1] + 1
    }
    if not runs.keys() <= set(before):
        raise Declined(f"{node} joins axes that are apart before the transpose")
    new_places = []
    place = -1  # a batch of one stays in front
    for start, end in itertools.pairwise(before):
        if end.constant != 1:
            place = runs.get(start, place)
        new_places.append(place)
    axes = tuple(sorted(range(len(new)), key=new_places.__getitem__))
    return Permuted(inverse(axes), attrs={"new_shape": ()})
