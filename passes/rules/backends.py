"""Other forms of an op, for back ends that lack it or prefer them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onetui.ir import Value, constant
from onetui.ir.geometry import normal_axis
from onetui.passes import Any, Const, Either, Match, Numerics, Op, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.rules.helpers.idioms import activated, along_axis, require_f32
from onetui.passes.rules.helpers.layer import EditableLayer


@rule(Op("hard_swish", Any("x")), numerics=Numerics.ROUNDING)
def spell_out_hard_swish(m: Match) -> Value:
    """Hard swish is x·relu6(x + 3) / 6."""
    require_f32(m, m.x)
    b = m.build
    return b.mul(m.x, b.mul(b.relu6(b.add(m.x, 3.0)), 1 / 6))


@rule(Op("softmax", Any("x")), numerics=Numerics.ROUNDING)
def spell_out_softmax(m: Match) -> Value:
    """Softmax is each exponential over their sum; subtracting the maximum first avoids overflow."""
    require_f32(m, m.x)
    b, beta = m.build, float(m.root["beta"])
    scores = b.sub(m.x, b.reduce_max(m.x, [-1], keep_dims=True))
    powers = b.exp(scores if beta == 1 else b.mul(scores, beta))
    return b.div(powers, b.sum(powers, [-1], keep_dims=True))


_ARITHMETIC = "add sub mul div"


@rule(
    Either(Op(_ARITHMETIC, Any(), Const("c"), fused=True), Op("sub div", Const("c"), fused=True)),
    quantized=True,
)
def store_constant_broadcast(m: Match) -> Value:
    """The constant is stored at the result's full size, so nothing broadcasts it at run time."""
    dims, quant = m.root.output.dims, m.c.type.quant
    m.require(m.c.dims != dims, f"{m.c} has the full size already")
    m.require(not m.c.type.is_quantized or quant.per_tensor, f"{m.c} has a scale for each channel")
    full = constant(np.broadcast_to(m.c.array, dims).copy(), quant)
    return m.rebuild(m.root, *(full if v.id == m.c.id else v for v in m.root.operands))


@rule(
    Op("add", Op("mul", Any("x"), Const("scale")), Const("shift"), fused=True),
    numerics=Numerics.ROUNDING,
)
def scale_and_shift_as_depthwise(m: Match) -> Value:
    """A scale and a shift for each channel are a depthwise convolution with a 1×1 filter."""
    require_f32(m, m.x)
    m.require(m.x.rank == 4, f"{m.x} is not an image")
    scale, shift = along_axis(m, m.scale, m.x), along_axis(m, m.shift, m.x)
    return m.build.depthwise_conv_2d(m.x, scale.reshape(1, 1, 1, -1), shift, act=m.root["act"])


@rule(Op("fully_connected", Any("x"), fused=True), numerics=Numerics.ROUNDING)
def dense_as_matmul(m: Match) -> Value:
    """These weights arrive at run time, so the layer is really a product of two tensors."""
    b, x = m.build, m.x
    layer = EditableLayer.of(m, m.root)
    source = m.graph.producer(layer.weights)
    while source and source.traits.shares_scale:
        source = m.graph.producer(source.input(0))
    stored = layer.weights.constant or (source and source.op in ("dequantize", "densify"))
    m.require(not stored, f"the weights {layer.weights} are stored in the model")
    require_f32(m, x)
    units, depth = m.size(layer.weights, 0), m.size(layer.weights, 1)
    if m.root["keep_num_dims"]:
        m.require(2 <= x.rank <= 5, "LiteRT's matrix product takes 2 to 5 dimensions")
    elif x.rank != 2 or x.type.shape[1] != depth:
        x = b.reshape(x, [-1, depth])
    product, bias = b.batch_matmul(x, layer.weights, adj_y=True), layer.bias
    if bias is None:
        return activated(m, product, m.root["act"])
    return b.add(product, bias if bias.rank == 1 else b.reshape(bias, [units]), act=m.root["act"])


@rule(Op("split_v", Any("x"), Const(), Const("axis")), quantized=True)
def split_evenly(m: Match) -> Sequence[Value]:
    """The pieces are all of one size, so a plain split can make them."""
    axis, pieces = normal_axis(m.axis.item, m.x.rank), m.root["num_splits"]
    m.require(len(m.root.outputs) == pieces, f"it does not give all its {pieces} pieces")
    m.require(len({m.size(v, axis) for v in m.root.outputs}) == 1, "the pieces differ in size")
    return m.build.results("split", axis, m.x, num_splits=pieces)


define_pass(
    "decompose_hardswish",
    "Decomposes hard swish into add, ReLU6 and two muls.",
    spell_out_hard_swish,
)
define_pass(
    "decompose_softmax", "Decomposes softmax into max, sub, exp, sum and div.", spell_out_softmax
)
define_pass(
    "expand_broadcast_const", "Stores a broadcast constant at full size.", store_constant_broadcast
)
define_pass(
    "replace_cw_mul_add_with_depthwise_conv",
    "Writes a scale and shift for each channel as a depthwise convolution.",
    scale_and_shift_as_depthwise,
)
define_pass(
    "replace_non_const_fc_with_batch_matmul",
    "Writes a dense layer with run-time weights as a matrix product.",
    dense_as_matmul,
)
define_pass("substitute_splitv_to_split", "Writes a split into equal sizes as split.", split_evenly)
