"""How each op treats quantized tensors, and the limits of the kernels that run it."""

from __future__ import annotations

import math

import numpy as np

from onetui.ir import DType, Node, Quantization, TensorType, Value
from onetui.ir.geometry import CLAMPS
from onetui.passes.rules.helpers.integer_weights import real_values, stored_as
from onetui.passes.targets import LITERT

BOUNDS = {**CLAMPS, "relu_0_to_1": (0.0, 1.0)}
# Their slope is about 1 at most, so the range of the input gives a good scale for the result.
GENTLE_ACTIVATIONS = ("leaky_relu", "hard_swish", "gelu", "elu", "abs")
# No trait marks these ops, whose kernels take any scales for operands and result.
_RESCALING = {
    *("add", "sub", "mul", "div", "squared_difference", "prelu", "batch_matmul", "mean", "sum"),
    *(*GENTLE_ACTIVATIONS, "exp", "log", "sqrt", "rsqrt"),
}
_ALSO_SELECTING = ("reduce_max", "reduce_min", "select", "select_v2")
_AVERAGING = ("average_pool_2d", "resize_bilinear")
# The ratios of input scale to output scale that XNNPACK takes. A product's is of both inputs.
_SUM_RATIOS, _PRODUCT_RATIOS = (2.0**-10, 2.0**8), (2.0**-16, 2.0**8)


def shares_scale(node: Node) -> bool:
    return node.traits.shares_scale or node.op in _ALSO_SELECTING


def selects(node: Node) -> bool:
    """Whether each result is one of the op's inputs, so that rounding may come before or after."""
    return shares_scale(node) and node.op not in _AVERAGING


def has_integer_form(node: Node) -> bool:
    traits = node.traits
    is_layer = traits.weights and traits.layer
    is_named = node.op in _RESCALING or node.op in BOUNDS
    return bool(is_layer or traits.fixed_range or shares_scale(node) or is_named)


def elements(dtype: DType, scale: float, zero_point: int = 0) -> TensorType:
    """Returns a type that stands only for a dtype and a quantization."""
    return TensorType(dtype, None, Quantization(scale, zero_point))


def scale_of(type: TensorType) -> tuple[float, int]:
    """Returns the scale and the zero point of a type that has one of each."""
    assert type.quant is not None
    return float(type.quant.scales[0]), int(type.quant.zero_points.sum())


def signed(type: TensorType) -> TensorType:
    """Returns the signed type that holds the same real numbers."""
    scale, zero = scale_of(type)
    if type.dtype is DType.U8:
        return elements(DType.I8, scale, zero - 128)
    return elements(type.dtype, scale, zero)


def scaled(type: TensorType, factor: float) -> TensorType:
    """Returns the type that holds each real number times a factor."""
    scale, zero = scale_of(type)
    if factor < 0 and type.dtype is DType.I8:
        zero = -1 - zero
    return elements(type.dtype, scale * abs(factor), zero)


def clamps_within(type: TensorType, bounds: tuple[float, float]) -> bool:
    """Whether rounding to a type already clamps at least as tightly as these bounds do."""
    scale, zero = scale_of(type)
    least, most = type.dtype.limits
    return bounds[0] / scale + zero < least + 0.5 and bounds[1] / scale + zero > most - 0.5


def coarse_enough_to_add(addend: Value, result: TensorType) -> Value:
    """Rounds a constant that is too fine for XNNPACK, which costs a thousandth of an LSB."""
    least = 2 * _SUM_RATIOS[0] * scale_of(result)[0]
    if addend.scale >= least:
        return addend
    type = elements(addend.dtype, least, addend.zero_point)
    return stored_as(real_values(addend), type, addend.name)


def is_sign_swap(node: Node | None) -> bool:
    """Whether a node turns i8 into u8 with the same real values."""
    if node is None or node.op != "quantize" or node.output.dtype is not DType.U8:
        return False
    x, y = node.input(0), node.output
    if x.dtype is not DType.I8 or not (has_one_scale(x) and has_one_scale(y)):
        return False
    return (y.scale, y.zero_point) == (x.scale, x.zero_point + 128)


def has_one_scale(value: Value) -> bool:
    quant = value.type.quant
    return quant is not None and value.type.is_quantized and quant.per_tensor


def refusal(node: Node) -> str | None:
    """Returns why LiteRT, with or without XNNPACK, would not run a quantized node."""
    if node.op in ("add", "sub"):
        ratios = [value.scale / node.output.scale for value in node.operands]
        low, high = _SUM_RATIOS
    elif node.op == "mul":
        ratios = [math.prod(value.scale for value in node.operands) / node.output.scale]
        low, high = _PRODUCT_RATIOS
    elif slots := node.traits.weights:
        quant = node.input(slots.weights).type.quant
        assert quant is not None
        ratios = [node.input(slots.input).scale * float(np.max(quant.scales)) / node.output.scale]
        low, high = 0.0, _PRODUCT_RATIOS[1]
    else:
        return LITERT.refusal(node)
    is_delegated = node.output.dtype is DType.I8
    if is_delegated and not all(low <= ratio < high for ratio in ratios):
        return "the scales of its operands and of its result are too far apart for XNNPACK"
    return LITERT.refusal(node)
