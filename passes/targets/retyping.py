"""Computes an op in another dtype, with conversions before and after it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from onetui.formats.tflite.versions import data_operand
from onetui.ir import Builder, DType, Node, Value, constant
from onetui.ir.quantization import converted, dequantize
from onetui.passes.targets.litert_kernels import names

# Each holds every value of the key, and casting a result back wraps or rounds as the op would.
_WIDER = {
    DType.BOOL: DType.I32,
    DType.I8: DType.I32,
    DType.U8: DType.I32,
    DType.I16: DType.I32,
    DType.U16: DType.I32,
    DType.U32: DType.I64,
    DType.F16: DType.F32,
    DType.BF16: DType.F32,
}
# These give the same bits whether integers are signed or not.
_IGNORES_SIGN = names(
    """
    add sub mul neg equal not_equal sum reduce_prod cumsum zeros_like where pad padv2 gather
    gather_nd reverse_v2 concatenation pack split split_v scatter_nd one_hot unique
    """
)
# These compute with the stored integers, so real numbers would give other results.
IGNORES_SCALE = frozenset({"zeros_like", "floor_div", "floor_mod", "range"})
READS_STORED_INTEGERS = IGNORES_SCALE | {"cast", "bitcast"}


def exact_substitute(node: Node) -> DType | None:
    """Returns another dtype in which the op gives the same results for all operands."""
    data = data_operand(node)
    if data is None:
        return None
    if data.type.is_quantized:
        return None if node.op in IGNORES_SCALE else DType.F32
    if node.op == "is_nan":
        return DType.F32
    if node.op == "cast":
        return None if {data.dtype.kind, node.output.dtype.kind} & set("fc") else DType.I64
    if data.dtype is DType.U64 and node.op in _IGNORES_SIGN:
        return DType.I64
    return _WIDER.get(data.dtype)


def retyped(b: Builder, value: Value, dtype: DType) -> Value:
    """Casts a value. LiteRT casts nothing to or from u64, so that is read as i64."""
    if value.dtype is dtype:
        return value
    if value.is_fixed:
        return constant(value.array.astype(dtype.numpy))
    if value.dtype is DType.U64:
        return retyped(b, b.bitcast(value, dtype=DType.I64), dtype)
    if dtype is DType.U64:
        return b.bitcast(retyped(b, value, DType.I64), dtype=dtype)
    return b.cast(value, dtype=dtype)


def computed_in(dtype: DType, b: Builder, node: Node) -> Sequence[Value]:
    """Builds the op on data of `dtype`, and gives its results their old types."""
    data = data_operand(node)
    assert data is not None
    if node.op == "cast":
        return [retyped(b, retyped(b, data, dtype), node.output.dtype)]

    def operand(value: Value) -> Value:
        if value.type.is_quantized:
            is_weight = value.is_fixed
            return (
                constant(dequantize(value.type, value.array)) if is_weight else b.dequantize(value)
            )
        return retyped(b, value, dtype) if value.dtype is data.dtype else value

    def result(new: Value, old: Value) -> Value:
        return converted(b, new, old.type) if old.type.is_quantized else retyped(b, new, old.dtype)

    results = b.results(node.op, *(value and operand(value) for value in node.inputs), **node.attrs)
    return list(map(result, results, node.outputs))


def on_operands(formula: Callable[..., Value]) -> Callable[[Builder, Node], Value]:
    """Makes a decomposition from a function of a builder and a node's operands."""
    return lambda b, node: formula(b, *node.operands)
