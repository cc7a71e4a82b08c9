"""Brings quantized weights into the form that their layer takes, without making them floats."""

from __future__ import annotations

import numpy as np

from onetui.ir import Array, DType, Node, Quantization, TensorType, Value, constant
from onetui.passes import Any, Const, Match, Numerics, Op, Phase, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.rules.helpers.idioms import require_f32
from onetui.passes.rules.helpers.layer import EditableLayer, Weighted
from onetui.passes.targets import LITERT
from onetui.runtime.context import Context
from onetui.runtime.plan import NodeRunner

_WEIGHTS = Op("dequantize", Const("weights"), name="dequantize", shared=True)
_XNNPACK_BLOCK = 32  # XNNPACK takes multiples of this, and LiteRT's own kernel the other sizes
_OWN_BLOCK = 16


def _quantization(m: Match, weights: Value) -> Quantization:
    quant = weights.type.quant
    if quant is None or not weights.type.is_quantized or quant.block:
        m.decline(f"{weights} is not quantized per tensor or per channel")
    m.require(weights.type.size and weights.dtype.bits <= 8, f"{weights} is {weights.type}")
    return quant


def _moved(node: Node, array: Array) -> Array:
    """Runs an op that only moves data on an array of another dtype."""
    x = constant(np.ascontiguousarray(array))
    result = node.output.with_type(TensorType(x.dtype, node.output.type.shape))
    copy = node.with_values((x, *node.inputs[1:]), (result,))
    return NodeRunner(copy)([v.array if v else None for v in copy.inputs], Context())[0]


def _moved_quantization(m: Match, quant: Quantization) -> Quantization:
    """Follows each channel's number through the root, to the axis that holds the channels now."""
    dims, count = m.weights.dims, quant.scales.size
    numbers = quant.laid_out(np.arange(count, dtype=np.int32), dims)[1]
    channels = _moved(m.root, np.broadcast_to(numbers, dims))
    zeros = np.broadcast_to(quant.zero_points if quant.zero_points.size else 0, count)
    for axis, size in enumerate(channels.shape):
        rows = np.moveaxis(channels, axis, 0).reshape(size, -1)
        if size <= count and (rows == rows[:, :1]).all():
            return Quantization(quant.scales[rows[:, 0]], zeros[rows[:, 0]], axis)
    return m.decline(f"the scales of {m.weights} would no longer lie along one axis")


@rule(Op("reshape transpose squeeze expand_dims reverse_v2 slice", _WEIGHTS), quantized=True)
def rearrange_quantized_weights(m: Match) -> Value:
    """This op only rearranges weights, which can be done ahead of time on the stored integers."""
    weights, quant = m.weights, _quantization(m, m.weights)
    m.require(all(value.is_fixed for value in m.root.operands[1:]), "its settings are computed")
    m.require(m.root.output.type.size, "it keeps nothing")
    quant = quant if quant.per_tensor else _moved_quantization(m, quant)
    array = _moved(m.root, weights.array.view(np.uint8)).view(weights.dtype.numpy)
    return m.rebuild(m.dequantize, constant(array, quant, weights.name))


def _is_dequantized_constant(m: Match, value: Value) -> bool:
    node = m.graph.producer(value)
    while node and node.traits.only_moves:
        node = m.graph.producer(node.input(0))
    if node is None or node.op != "dequantize":
        return False
    return node.input(0).is_fixed and node.input(0).type.is_quantized


@rule(Op("batch_matmul", Any("x"), Any("y")), numerics=Numerics.ROUNDING)
def multiply_by_quantized_weights(m: Match) -> Value:
    """One matrix of stored weights multiplies every row, which is what a dense layer does."""
    require_f32(m, m.x)
    m.require(_is_dequantized_constant(m, m.y), f"{m.y} does not hold quantized weights")
    m.require(m.y.rank == 2 and m.y.type.size and not m.root["adj_x"], "it is no dense layer")
    weights = m.y if m.root["adj_y"] else m.build.transpose(m.y, [1, 0])
    return m.build.fully_connected(m.x, weights, None, keep_num_dims=m.x.rank != 2)


@rule(
    Op("mul", Weighted("layer"), Const("scale"), fused=True),
    numerics=Numerics.ROUNDING,
    quantized=True,
)
def fold_scale_into_quantized_weights(m: Match) -> Value:
    """Scaling a layer's result is the same as scaling its bias and the scales of its weights."""
    layer, slots = EditableLayer.of(m, m.layer), m.layer.traits.weights
    source = m.graph.producer(layer.weights)
    if not (source and source.op == "dequantize" and source.input(0).is_fixed):
        m.decline(f"{layer.weights} does not hold quantized weights")
    weights, axis = source.input(0), slots.channel_axis
    quant, factors = _quantization(m, weights), layer.per_channel(m.scale)
    fits = axis is not None and (quant.per_tensor or quant.axis == axis)
    m.require(fits and weights.dtype is DType.I8, f"{weights} is not i8 by output channel")
    sizes = {quant.scales.size, quant.zero_points.size}
    m.require(sizes <= {1, factors.size}, f"the scales of {weights} do not fit its channels")
    scales = quant.scales * np.abs(factors)
    m.require(((scales > 1e-30) & (scales < 1e30)).all(), "a scale would vanish or overflow")
    # ~q is −q − 1, so it negates the weights without overflow if the zero point moves too.
    flips, zeros = factors < 0, np.broadcast_to(quant.zero_points, factors.size)
    new = Quantization(scales, np.where(flips, ~zeros, zeros), axis)
    array = np.where(new.laid_out(flips, weights.dims)[1], ~weights.array, weights.array)
    bias = layer.bias and constant(layer.bias.array.reshape(-1) * factors)
    scaled = m.build.dequantize(constant(array, new, weights.name))
    return layer._replace(weights=scaled, bias=bias).built(m.root["act"])


def _block_weights(m: Match, value: Value) -> Value:
    """Returns the i4 constant, with a block in each row, that a layer's weights come from."""
    node = m.graph.producer(value)
    if node and node.op == "reshape":
        m.nodes.append(node)
        node = m.graph.producer(node.input(0))
    if not (node and node.op == "dequantize" and node.input(0).is_fixed):
        m.decline("its weights are not stored as whole blocks")
    m.nodes.append(node)
    return node.input(0)


@rule(
    Op("fully_connected", Any("x"), Any("real"), fused=True),
    numerics=Numerics.ROUNDING,
    quantized=True,
)
def multiply_by_int4_blocks(m: Match) -> Value:
    """LiteRT multiplies by blocks of int4 directly, after it rounds each input row to int8."""
    require_f32(m, m.x)
    weights = _block_weights(m, m.real)
    quant, (units, depth) = _quantization(m, weights), m.real.dims
    m.require(m.root.version is None, "it does not come from ONNX")
    m.require(weights.dtype is DType.I4, "LiteRT has blockwise kernels only for 4 bits")
    m.require(not quant.zero_points.any(), "LiteRT's blockwise kernels take no zero points")
    m.require(units >= 4 and depth >= 32, "it is too small for LiteRT's blockwise kernel")
    block = weights.dims[-1]
    is_in_rows = weights.rank == 2 and quant.axis == 0 and quant.scales.size == weights.dims[0]
    whole = is_in_rows and depth % block == 0 and block % _OWN_BLOCK == 0
    m.require(whole, f"its weights are not in blocks of a multiple of {_OWN_BLOCK}")
    with np.errstate(over="ignore"):
        scales = quant.scales.astype(np.float16)
    error = np.abs(scales - quant.scales).max()
    m.require(error <= np.abs(quant.scales).max() / 2**10, "its scales do not fit in float16")
    # XNNPACK takes no scale of zero, but any scale does for weights that are zero.
    rows = np.where(scales[:, None] == 0, np.zeros((), weights.dtype.numpy), weights.array)
    scales[scales == 0] = 1
    if block % _XNNPACK_BLOCK == 0 and (scales < 0).any():
        # XNNPACK fails on such scales, but it leaves smaller blocks to LiteRT's own kernel.
        scales = np.repeat(scales, block // _OWN_BLOCK)
        block = _OWN_BLOCK
    blockwise = Quantization(scales, axis=1, block=block)
    packed = constant(rows.reshape(units, depth), blockwise, weights.name)
    result = m.rebuild(m.root, m.x, packed, *m.root.inputs[2:], asymmetric_quantize_inputs=True)
    if reason := LITERT.refusal(m.build.nodes[-1]):
        m.decline(reason)
    return result


@rule(_WEIGHTS, quantized=True, phase=Phase.LOWER, budget_db=18)
def negate_int4_blocks(m: Match) -> Value:
    """A block can trade the sign of its scale for those of its weights, but −8 becomes 7, not 8."""
    weights, quant = m.weights, _quantization(m, m.weights)
    m.require(weights.dtype is DType.I4 and not quant.zero_points.any(), "it is no symmetric i4")
    m.require((quant.scales < 0).any(), "no scale is negative")
    signs = np.where(quant.spread(weights.dims)[0] < 0, np.int8(-1), np.int8(1))
    array = np.minimum(weights.array.astype(np.int8) * signs, 7).astype(weights.dtype.numpy)
    positive = Quantization(np.abs(quant.scales), axis=quant.axis)
    return m.rebuild(m.root, constant(array, positive, weights.name))


define_pass(
    "make_block_scales_positive",
    "Rounds int4 blocks with a negative scale again, so that XNNPACK can run their layer.",
    negate_int4_blocks,
    phase=Phase.LOWER,
)
define_pass(
    "keep_weights_quantized",
    "Rearranges and scales quantized weights for their layer, as integers.",
    rearrange_quantized_weights,
    multiply_by_quantized_weights,
    fold_scale_into_quantized_weights,
    multiply_by_int4_blocks,
)
