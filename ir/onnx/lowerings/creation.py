"""Constants, ranges, random numbers and changes of dtype."""

from __future__ import annotations

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dims import is_nonnegative
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.graph import Node, Value, constant
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.idioms import counting, filled, int32, reshaped, shape_of, sizes_along
from onetui.ir.onnx.schemas import opset

_LITERALS = {"float": np.float32, "int": np.int64, "string": object}
_LARGEST = {
    DType.F8E4M3FN: 448,
    DType.F8E4M3FNUZ: 240,
    DType.F8E5M2: 57344,
    DType.F8E5M2FNUZ: 57344,
}


@lowering("Constant")
def literal(b: Builder, node: Node) -> Value:
    given = {name: value for name, value in node.attrs.items() if value is not None}
    require(len(given) == 1, "it must have exactly one value")
    name, value = given.popitem()
    return constant(np.asarray(value, _LITERALS.get(name.removeprefix("value_").rstrip("s"))))


@lowering("ConstantOfShape")
def constant_of_shape(b: Builder, node: Node) -> Value:
    shape = node.input(0)
    value = constant(np.float32(0) if node["value"] is None else node["value"])
    if shape.constant:
        return filled(b, shape.ints, value)
    return b.fill(b.cast(shape, dtype=DType.I32), reshaped(b, value, ()))


@lowering("EyeLike")
def eye_like(b: Builder, node: Node) -> Value:
    x = node.input(0)
    require(x.rank == 2, f"the input must have 2 dimensions, not {x.rank}")
    rows, columns = (counting(b, sizes_along(b, x, axis)) for axis in (0, 1))
    ones = b.equal(b.add(reshaped(b, rows, (*shape_of(rows), 1)), node["k"]), columns)
    return b.cast(ones, dtype=node["dtype"] or node.input(0).dtype)


@lowering("Range", widen=True)
def range_(b: Builder, node: Node) -> Value:
    start, limit, delta = (reshaped(b, value, ()) for value in node.operands)
    if start.dtype.kind != "f":
        return b.range(start, _reachable(b, start, limit, delta), delta)
    # ONNX multiplies where the core op adds up, which drifts.
    count = b.cast(b.ceil(b.div(b.sub(limit, start), delta)), dtype=DType.I32)
    steps = b.range(0, b.maximum(count, 0), 1)
    return b.add(b.mul(b.cast(steps, dtype=start.dtype), delta), start)


def _reachable(b: Builder, start: Value, limit: Value, delta: Value) -> Value:
    """LiteRT refuses a limit that lies behind the start, where ONNX gives an empty range."""
    if not delta.constant:
        forward = b.greater(delta, 0)
        return b.select_v2(forward, b.maximum(limit, start), b.minimum(limit, start))
    (first,), (last,) = start.symbolic_ints, limit.symbolic_ints
    if is_nonnegative((last - first) * delta.item):
        return limit
    return b.maximum(limit, start) if delta.item > 0 else b.minimum(limit, start)


def _seed(node: Node) -> int:
    return 0 if node["seed"] is None else int(np.float32(node["seed"]).view(np.uint32)) + 1


@lowering("RandomUniform", "RandomUniformLike", "RandomNormal", "RandomNormalLike")
def random(b: Builder, node: Node) -> Value:
    like = node.optional(0)
    shape = b.shape(like) if like else int32(node["shape"])
    seed = _seed(node)
    if "Uniform" in node.op:
        drawn, low = b.random_uniform(shape, seed=seed), node["low"]
        result = b.add(b.mul(drawn, node["high"] - low), low)
    else:
        drawn = b.random_standard_normal(shape, seed=seed)
        result = b.add(b.mul(drawn, node["scale"]), node["mean"])
    return b.cast(result, dtype=node["dtype"] or node.input(0).dtype)


@lowering("Multinomial")
def multinomial(b: Builder, node: Node) -> Value:
    dtype = node["dtype"]
    require(dtype in (DType.I32, DType.I64), "dtype must be i32 or i64")
    logits = b.cast(node.input(0), dtype=DType.F32)
    return b.multinomial(logits, int32(node["sample_size"]), seed=_seed(node), dtype=dtype)


def _target(node: Node) -> DType:
    dtype: DType = node.input(1).dtype if node.op == "onnx.CastLike" else node["to"]
    require(isinstance(dtype, DType), f"{dtype} is not a data type")
    return dtype


def _to_powers_of_two(node: Node) -> bool:
    like = node.optional(1)
    return (like.dtype if like else node.attrs.get("to")) is DType.F8E8M0


@lowering("Cast", "CastLike", unless=_to_powers_of_two)
def cast(b: Builder, node: Node) -> Value:
    x, dtype = node.input(0), _target(node)
    if dtype in _LARGEST and node.attrs.get("saturate", 1) and x.dtype is not dtype:
        x = x if x.dtype is DType.F64 else b.cast(x, dtype=DType.F32)
        bounded = b.minimum(b.maximum(x, -_LARGEST[dtype]), _LARGEST[dtype])
        keeps_infinity = opset(node) < 24 and dtype in (DType.F8E4M3FNUZ, DType.F8E5M2FNUZ)
        x = b.select_v2(b.equal(b.abs(x), np.inf), x, bounded) if keeps_infinity else bounded
    if x.dtype.kind == "f" and dtype.kind in "iu" and dtype.bits < 8:  # these round and wrap
        x = b.cast(b.round(b.cast(x, dtype=DType.F32)), dtype=DType.I32)
    return b.cast(x, dtype=dtype)


@lowering("BitCast", unless=lambda node: any(v.dtype.bits < 8 for v in node.operands))
def bit_cast(b: Builder, node: Node) -> Value:
    return b.bitcast(node.input(0), dtype=_target(node))
