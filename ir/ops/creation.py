"""Ops that make a tensor from a shape or a few numbers."""

from __future__ import annotations

import math

import numpy as np

from onetui.ir.declaration import always, like, named_by, op
from onetui.ir.dims import largest
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.geometry import dims_of_rank
from onetui.ir.graph import Node, constant
from onetui.ir.traits import Traits
from onetui.ir.types import Shape, TensorType


@op(
    "shape",
    "input",
    "The size of each axis.",
    "y[i] = x.shape[i]",
    attrs={"out_type": DType.I32},
    result=named_by("out_type"),
    expand=lambda b, node: constant(np.array(node.input(0).dims, node["out_type"].numpy)),
)
def shape(node: Node) -> Shape:
    require(node["out_type"] in (DType.I32, DType.I64), "out_type must be i32 or i64")
    sizes = (size for size in node.input(0).type.shape or () if type(size) is int)
    require(max(sizes, default=0) <= node["out_type"].limits[1], "a size does not fit out_type")
    return (node.input(0).rank,)


@op(
    "rank",
    "input",
    "The number of axes.",
    "y = len(x.shape)",
    result=always(DType.I32),
    expand=lambda b, node: constant(node.input(0).rank),
)
def rank(node: Node) -> Shape:
    return ()


@op(
    "broadcast_args",
    "first:integral second:integral",
    "The shape that two shapes broadcast to.",
    "y[i] = second[i] if first[i] = 1, else first[i]",
)
def broadcast_args(node: Node) -> Shape:
    return max(dims_of_rank(value, 1, "shapes") for value in node.operands)


@op("fill", "shape:integral value", "A tensor full of one value.", "y[i] = value", result=like(1))
def fill(node: Node) -> Shape:
    dims_of_rank(node.input(0), 1, "shape")
    require(node.input(1).type.size == 1, "the value must be one element")
    return tuple(node.input(0).ints)


@op("zeros_like", "input", "Zeros in the shape of the input.", "y[i] = 0")
def zeros_like(node: Node) -> Shape:
    return node.input(0).dims


@op(
    "range",
    "start:floating|integral limit:floating|integral delta:floating|integral",
    "Counts from start in steps of delta, stopping before limit.",
    "y[0] = start; y[i + 1] = y[i] + delta",
)
def range_(node: Node) -> Shape:
    for value in node.operands:
        require(value.dtype is node.input(0).dtype, "start, limit and delta differ in type")
        require(value.type.size == 1, "start, limit and delta must be one number each")
    start, limit, delta = (value.array.flat[0] for value in node.operands)
    require(delta != 0, "delta cannot be 0")
    if node.input(0).dtype.kind != "f":
        first, end, step = (value.item for value in node.operands)
        return (largest((end - first + step - (1 if step > 0 else -1)) // step, 0),)
    with np.errstate(all="ignore"):
        return (max(math.ceil((limit - start) / delta), 0),)


_SEEDS = {"seed": 0, "seed2": 0}


@op(
    "random_uniform",
    "shape:integral",
    "Uniformly distributed random numbers. Each run continues the sequence that the seeds start.",
    "0 ≤ y[i] < 1",
    attrs=_SEEDS,
    result=always(DType.F32),
    pure=False,
    traits=Traits(random=True),
)
@op(
    "random_standard_normal",
    "shape:integral",
    "Normally distributed random numbers. Each run continues the sequence that the seeds start.",
    "y[i] ~ N(0, 1)",
    attrs=_SEEDS,
    result=always(DType.F32),
    pure=False,
    traits=Traits(random=True),
)
def random(node: Node) -> Shape:
    dims_of_rank(node.input(0), 1, "shape")
    return tuple(node.input(0).ints)


def _sample_elements(node: Node) -> TensorType:
    narrow = node.outputs and node.output.dtype is DType.I32
    return TensorType(DType.I32 if narrow else DType.I64, None)


@op(
    "multinomial",
    "logits:floating samples:integral",
    "Draws classes at random, for each row of logits.",
    "P(y[b, i] = k) = softmax(logits[b])[k]",
    attrs=_SEEDS,
    result=_sample_elements,
    pure=False,
    traits=Traits(random=True),
)
def multinomial(node: Node) -> Shape:
    batch, classes = dims_of_rank(node.input(0), 2, "logits")
    require(classes > 0, "there are no classes to draw from")
    return batch, node.input(1).item
