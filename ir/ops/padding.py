"""Ops that make a tensor larger, with a border or with copies of itself."""

from __future__ import annotations

from onetui.ir.declaration import OneOf, op
from onetui.ir.dims import is_dynamic, largest
from onetui.ir.errors import require
from onetui.ir.geometry import broadcast
from onetui.ir.graph import Node, Value
from onetui.ir.traits import SELECTS_DATA
from onetui.ir.types import Shape


def require_filler(value: Value | None, input: Value) -> None:
    if value is not None:
        require(value.dtype is input.dtype, f"the value must be {input.dtype}, not {value.dtype}")
        require(value.type.size == 1, f"the value must be one element, not {value.type}")


def paddings(node: Node) -> list[tuple[int, int]]:
    """What is added before and after each axis."""
    amounts, rank = node.input(1).ints, node.input(0).rank
    require(len(amounts) == 2 * rank, f"the paddings must be {rank} pairs")
    require(min(amounts, default=0) >= 0, "paddings cannot be negative")
    return list(zip(amounts[::2], amounts[1::2], strict=True))


@op(
    "pad",
    "input paddings:integral value?",
    "Adds a border of zeros: paddings[axis] is its width before and after.",
    "y[i + before] = x[i], and 0 elsewhere",
    traits=SELECTS_DATA,
)
@op(
    "padv2",
    "input paddings:integral value?",
    "Adds a border of one value: paddings[axis] is its width before and after.",
    "y[i + before] = x[i], and value elsewhere",
    traits=SELECTS_DATA,
)
def pad(node: Node) -> Shape:
    require_filler(node.optional(2), node.input(0))
    pairs = zip(node.input(0).dims, paddings(node), strict=True)
    return tuple(size + sum(margins) for size, margins in pairs)


@op(
    "mirror_pad",
    "input paddings:integral",
    "Adds a border that mirrors the inside. Symmetric repeats the edge; reflect does not.",
    "a b c → c b | a b c | b a (reflect), b a | a b c | c b (symmetric)",
    attrs={"mode": OneOf("reflect", "symmetric")},
    traits=SELECTS_DATA,
)
def mirror_pad(node: Node) -> Shape:
    for size, margins in zip(node.input(0).dims, paddings(node), strict=True):
        require(size or not any(margins), "an empty axis has nothing to mirror")
    return pad(node)


@op(
    "dilate",
    "input dilations:integral value",
    "Spreads the elements apart and fills the gaps with one value.",
    "y[i·dilation] = x[i], and value elsewhere",
)
def dilate(node: Node) -> Shape:
    dims, steps = node.input(0).dims, node.input(1).ints
    require_filler(node.input(2), node.input(0))
    require(len(steps) == len(dims), f"there must be {len(dims)} dilations")
    require(min(steps, default=1) > 0, "dilations must be positive")
    return tuple(largest((size - 1) * step + 1, 0) for size, step in zip(dims, steps, strict=True))


@op(
    "tile",
    "input multiples:integral",
    "Repeats the whole tensor along each axis.",
    "y[i] = x[i mod x.shape]",
    traits=SELECTS_DATA,
)
def tile(node: Node) -> Shape:
    dims, multiples = node.input(0).dims, node.input(1).ints
    require(len(multiples) == len(dims), f"there must be {len(dims)} multiples")
    require(min(multiples, default=0) >= 0, "multiples cannot be negative")
    return tuple(size * times for size, times in zip(dims, multiples, strict=True))


@op(
    "broadcast_to",
    "input shape:integral",
    "Repeats axes of size 1, and adds leading axes, to reach a shape.",
    "y[i, j] = x[0, j]",
    traits=SELECTS_DATA,
)
@op(
    "custom.BroadcastTo",
    "input shape:integral",
    "TensorFlow's own broadcast_to.",
    "y[i, j] = x[0, j]",
    attrs={"options": b""},
    expand=lambda b, node: b.broadcast_to(*node.inputs),
)
def broadcast_to(node: Node) -> Shape:
    input, shape = node.input(0), tuple(node.input(1).ints)
    fits = any(map(is_dynamic, (*input.dims, *shape))) or broadcast(input.dims, shape) == shape
    require(fits, f"{input.type} cannot grow to {list(shape)}")
    return shape
