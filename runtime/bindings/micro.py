"""The kernels of the arithmetic `tflite-micro` that compute in another way than LiteRT's."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from onetui.ir import Array, Builder, DType, Node, Quantization, Value
from onetui.ir.builder import expansion
from onetui.ir.ops.reductions import single_axis
from onetui.ir.quantization import dequantize, round_half_away
from onetui.runtime.arithmetic import MICRO_ARITHMETIC
from onetui.runtime.binding import Binding, Function, variant
from onetui.runtime.binding_support import tables
from onetui.runtime.binding_support.elementwise import applied, check_quantization
from onetui.runtime.binding_support.layered_lstm import LayeredLstm, is_plain
from onetui.runtime.bindings.normalization import softmax

I8, I16 = DType.I8, DType.I16
micro_kernel = functools.partial(variant, MICRO_ARITHMETIC)


@micro_kernel("unidirectional_sequence_lstm", on=[I8])
def lstm(node: Node) -> Binding | None:
    return Function(LayeredLstm(node), contextual=True) if is_plain(node) else None


@micro_kernel("relu6", on=[I8, I16])
def relu6(node: Node) -> Binding:
    """Clamps the stored integers, and ignores the result's quantization."""
    input = node.input(0)

    def clamped(node: Node, lsbs: Array) -> Array:
        six = round_half_away(np.float32(6) / np.float32(input.scale))
        return np.asarray(lsbs.clip(0, six) + input.zero_point - node.output.zero_point)

    return tables.bind(node, clamped)


def _through_floats(node: Node, function: Callable[..., Array]) -> Function:
    """Dequantizes the int16 operands, applies a float32 function, and quantizes by dividing."""
    operands, result = [value for value in node.operands if value.dtype is I16], node.output
    check_quantization(*operands, result)

    @np.errstate(all="ignore")
    def run(*arrays: Array) -> Array:
        reals = map(dequantize, (value.type for value in operands), arrays)
        lsbs = round_half_away(function(*reals) / np.float32(result.scale))
        return np.asarray(np.nan_to_num(lsbs + result.zero_point).clip(*I16.limits), np.int16)

    return Function(run)


def _log_softmax(x: Array) -> Array:
    shifted = x - x.max(-1, keepdims=True)
    total = _exp(shifted).cumsum(-1)[..., -1:]  # `sum` would add in another order
    return np.asarray(shifted - applied("log_f32", total, np.float32, scalar=True))


_FLOAT_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "elu": lambda x: applied("elu_f32", x, np.float32, scalar=True),
    "hard_swish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "log_softmax": _log_softmax,
    "square": np.square,
    "squared_difference": lambda x, y: np.square(x - y),
}


@micro_kernel(*_FLOAT_FUNCTIONS, on=[I16])
def wide_function(node: Node) -> Binding:
    return _through_floats(node, _FLOAT_FUNCTIONS[node.op])


@micro_kernel("cumsum", on=[I16])
def wide_cumsum(node: Node) -> Binding:
    axis = single_axis(node)

    def totals(x: Array) -> Array:
        rows = np.moveaxis(x, axis, 0)[:: -1 if node["reverse"] else 1]
        if node["exclusive"]:
            rows = np.concatenate([np.zeros_like(rows[:1]), rows[:-1]])
        return np.moveaxis(rows.cumsum(0)[:: -1 if node["reverse"] else 1], 0, axis)

    return _through_floats(node, totals)


def _exp(x: Array) -> Array:
    return applied("exp_f32", x, np.float32, scalar=True)


@micro_kernel("rsqrt", on=[I8, I16])
def rsqrt(node: Node) -> Binding:
    return tables.bind(node, functools.partial(tables.integer_rsqrt, precision=np.float64))


@micro_kernel("softmax", on=[I16])
def wide_softmax(node: Node) -> Binding:
    return softmax(node, _softmax_tables())


@functools.cache
def _softmax_tables() -> tuple[Array, Array]:
    """Returns the tables of exp(x) and 1 / (1 + x), which TFLite Micro fills in float32."""
    low, high = I16.limits
    ten, one, two = np.array([10, 1, 2], np.float32) / np.float32(high - low)
    return (
        tables.interpolation_table(_exp, (ten, high), (two, 0)),
        tables.interpolation_table(lambda x: 1 / (1 + x), (one, low), (two, 0)),
    )


@micro_kernel("cumsum", on=[I8])
def cumsum(node: Node) -> Binding:
    """Adds in 32 bits with some fraction bits, as `add` does, and rescales each total."""
    input, result = node.input(0), node.output
    bits = 19

    def expand(b: Builder, node: Node) -> Value:
        lsbs = b.sub(b.cast(input, dtype=DType.I32), input.zero_point)
        totals = b.op("cumsum", b.mul(lsbs, 1 << bits), node.input(1), **node.attrs)
        fine = b.cast(totals, dtype=DType.I32, quant=Quantization(input.scale / 2**bits, 0))
        return b.quantize(fine, dtype=result.dtype, quant=result.type.quant)

    return expansion(node, expand)
