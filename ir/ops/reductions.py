"""Ops that combine or rank the elements along some axes."""

from __future__ import annotations

from onetui.ir.builder import Builder
from onetui.ir.custom_options import flex_options
from onetui.ir.declaration import named_by, op
from onetui.ir.dims import is_dynamic
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.geometry import normal_axis
from onetui.ir.graph import Node, Value
from onetui.ir.traits import Traits
from onetui.ir.types import Shape, TensorType


def reduced_axes(node: Node) -> list[int]:
    """A reduction's axes: sorted, each once, none negative. No axes means no reduction."""
    rank = node.input(0).rank
    return sorted({normal_axis(axis, rank) for axis in node.input(1).ints}) if rank else []


def _reduced_shape(node: Node, keep_dims: bool) -> Shape:
    axes = reduced_axes(node)
    sizes = enumerate(node.input(0).dims)
    return tuple(1 if i in axes else size for i, size in sizes if keep_dims or i not in axes)


def _reduced(node: Node) -> Shape:
    return _reduced_shape(node, node["keep_dims"])


for _name, _family, _meaning, _formula in (
    ("mean", "number", "Averages the elements", "Σ x / count"),
    ("sum", "number|bool", "Adds up the elements", "Σ x"),
    ("reduce_prod", "number|bool", "Multiplies the elements", "Π x"),
    ("reduce_max", "number|bool", "Takes the largest element", "max of x"),
    ("reduce_min", "number|bool", "Takes the smallest element", "min of x"),
    ("reduce_any", "bool", "Tests whether any element is true", "x₀ or x₁ or …"),
    ("reduce_all", "bool", "Tests whether every element is true", "x₀ and x₁ and …"),
):
    op(
        _name,
        f"input:{_family} axes:integral",
        f"{_meaning} along some axes.",
        f"y = {_formula}",
        attrs={"keep_dims": False},
        traits=Traits(sums=_name in ("mean", "sum")),
    )(_reduced)


def _as_reduce_all(b: Builder, node: Node) -> Value:
    input, axes = node.operands
    keep_dims = bool(flex_options(node).get("keep_dims"))
    if input.dtype is DType.BOOL:
        return b.reduce_all(input, axes, keep_dims=keep_dims)
    truths = b.reduce_all(b.cast(input, dtype=DType.BOOL), axes, keep_dims=keep_dims)
    return b.cast(truths, dtype=input.dtype)


@op(
    "custom.All",
    "input:bool|number axes:integral",
    "TensorFlow's name for reduce_all.",
    "y = x₀ and x₁ and …",
    attrs={"options": b""},
    expand=_as_reduce_all,
)
def tensorflow_all(node: Node) -> Shape:
    return _reduced_shape(node, bool(flex_options(node).get("keep_dims")))


def _one_number(value: Value, role: str) -> int:
    require(value.type.size == 1, f"{role} must be one number, not {value.type}")
    return value.ints[0]


def single_axis(node: Node) -> int:
    """The axis of an arg_max, arg_min or cumsum, not negative."""
    return normal_axis(_one_number(node.input(1), "the axis"), node.input(0).rank)


def _positions(node: Node) -> Shape:
    require(node["output_type"] in (DType.I32, DType.I64), "output_type must be i32 or i64")
    axis, dims = single_axis(node), node.input(0).dims
    return (*dims[:axis], *dims[axis + 1 :])


for _name, _which in (("max", "largest"), ("min", "smallest")):
    op(
        f"arg_{_name}",
        "input:number|bool axis:integral",
        f"Finds where the {_which} element along an axis is. The first of equals wins.",
        f"y = the first i with x[…, i, …] = {_name} of x",
        attrs={"output_type": DType.I64},
        result=named_by("output_type"),
    )(_positions)


@op(
    "cumsum",
    "input:number axis:integral",
    "Gives the running total along an axis.",
    "y[i] = Σ x[j] for j ≤ i; j < i if exclusive; from the far end if reverse",
    attrs={"exclusive": False, "reverse": False},
)
def cumsum(node: Node) -> Shape:
    if node.input(1).constant:
        single_axis(node)
    return node.input(0).dims


@op(
    "segment_sum",
    "input:number segments:integral",
    "Adds up the rows that share a segment number. The numbers are sorted.",
    "y[s] = Σ x[i] where segments[i] = s",
)
def segment_sum(node: Node) -> Shape:
    input, segments = node.operands
    require(input.rank and segments.dims == input.dims[:1], "each row needs one segment number")
    numbers = [0, *segments.ints]
    require(numbers == sorted(numbers), "the segment numbers must be sorted and not negative")
    return (numbers[-1] + 1 if input.dims[0] else 0, *input.dims[1:])


def _unsorted_segments(node: Node) -> Shape:
    input, segments, count = node.operands
    require(
        input.dims[: segments.rank] == segments.dims,
        f"the segment numbers {segments.type} do not fit the input {input.type}",
    )
    return (_one_number(count, "the count of segments"), *input.dims[segments.rank :])


for _name, _meaning, _formula in (
    ("sum", "Adds up", "Σ"),
    ("prod", "Multiplies", "Π"),
    ("max", "Takes the largest of", "max of"),
    ("min", "Takes the smallest of", "min of"),
):
    op(
        f"unsorted_segment_{_name}",
        "input:number segments:integral count:integral",
        f"{_meaning} the rows that share a segment number. A negative number drops its row.",
        f"y[s] = {_formula} x[i] where segments[i] = s",
    )(_unsorted_segments)


def _values_and_indices(node: Node) -> list[TensorType]:
    indices = node.outputs[1].dtype if len(node.outputs) > 1 else DType.I32
    require(indices.kind == "i", f"the indices cannot be {indices}")
    return [node.input(0).type, TensorType(indices, None)]


@op(
    "topk_v2",
    "input:number k:integral",
    "Gives the k largest elements along the last axis, largest first, and where they are.",
    "values[…, j] = x[…, indices[…, j]]; of equals, the earlier comes first",
    result=_values_and_indices,
    several=True,
)
def topk_v2(node: Node) -> list[Shape]:
    dims, k = node.input(0).dims, _one_number(node.input(1), "k")
    fits = dims and (is_dynamic(k) or is_dynamic(dims[-1]) or 0 <= k <= dims[-1])
    require(fits, f"{node.input(0).type} has no {k} largest elements")
    return [(*dims[:-1], k)] * 2
