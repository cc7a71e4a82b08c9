"""Clamps that the op before them can apply, and activations that are written as formulas."""

from __future__ import annotations

import math

import numpy as np

from onetui.ir import DType, Node, Value
from onetui.ir.declaration import OpsWith
from onetui.ir.geometry import CLAMPS
from onetui.passes import Any, Const, Either, Match, Number, Numerics, Op, Pattern, rule
from onetui.passes.catalogue import define_pass
from onetui.passes.rules.helpers.idioms import (
    Scaled,
    ScaledProduct,
    activated,
    combined,
    one_number,
    require_f32,
    require_no_widening,
)
from onetui.passes.rules.helpers.layer import EditableLayer
from onetui.passes.rules.helpers.polynomials import coefficients

_CLAMPING = OpsWith(lambda traits: traits.fuses_activation)
_RELUS = " ".join(CLAMPS)
_UNBOUNDED = -math.inf, math.inf


def _both(m: Match, first: tuple[float, float], second: tuple[float, float]) -> str:
    """Returns the one activation that equals two clamps in a row."""
    low, high = max(first[0], second[0]), min(first[1], second[1])
    name = next((name for name, bounds in CLAMPS.items() if bounds == (low, high)), None)
    return m.require(name, f"no activation clamps between {low:g} and {high:g}")


def _fused(m: Match) -> Value:
    result, act = m.layer.output, m.layer["act"]
    m.require(result.dtype is DType.F32 or result.type.is_quantized, f"{result} is {result.dtype}")
    m.require(act == "none" or act in CLAMPS, f"{m.layer} has a fused {act}")
    return m.rebuild(m.layer, act=_both(m, CLAMPS.get(act, _UNBOUNDED), CLAMPS[m.root.op]))


@rule(Op(_RELUS, Op(_CLAMPING, name="layer", fused=True)), quantized=True)
def fuse_activation(m: Match) -> Value:
    """A ReLU only clamps, so the layer does it as it writes."""
    return _fused(m)


@rule(Op(_RELUS, Op("transpose_conv", name="layer", fused=True)), quantized=True)
def fuse_activation_into_transposed_convolution(m: Match) -> Value:
    """A transposed convolution can clamp as it writes too, though older runtimes ignore that."""
    return _fused(m)


def _bounds(m: Match, node: Node) -> tuple[float, float]:
    if node.op in CLAMPS:
        return CLAMPS[node.op]
    limit = one_number(m, m.ceiling if node.op == "minimum" else m.floor)
    m.require(not math.isnan(limit), f"{node} compares with NaN")
    return (-math.inf, limit) if node.op == "minimum" else (limit, math.inf)


def _Floored(x: Pattern) -> Pattern:
    return Either(Op("maximum", x, Const("floor")), Op("relu", x))


def _Capped(x: Pattern) -> Pattern:
    return Op("minimum", x, Const("ceiling"))


@rule(Either(_Floored(_Capped(Any("x"))), _Capped(_Floored(Any("x")))))
def recognize_clamp(m: Match) -> Value:
    """A lower and an upper bound in a row are one activation that clamps between them."""
    require_f32(m, m.x)
    outer, inner = m.nodes
    return m.build.op(_both(m, _bounds(m, inner), _bounds(m, outer)), m.x)


_X = Any("x")
_ERF = "erf custom.Erf custom.FlexErf"


_CURVE = Op(f"{_ERF} tanh", Any("argument"), name="curve")
_HALF_CURVE = Scaled(_CURVE, 0.5)
_GELU = Either(
    ScaledProduct(_X, Op("add", _CURVE, Number(1)), 0.5),
    ScaledProduct(_X, Op("sub", Number(1), _CURVE, name="complement"), 0.5),
    Op("mul", _X, Op("add", _HALF_CURVE, Number(0.5))),
    Op("mul", _X, Op("sub", Number(0.5), _HALF_CURVE, name="complement")),
)
# The factors of 1, x, x² and x³ in the curve's argument.
_ERF_ARGUMENT = [0, math.sqrt(0.5)]
_TANH_ARGUMENT = [0, math.sqrt(2 / math.pi), 0, 0.044715 * math.sqrt(2 / math.pi)]


@rule(_GELU, numerics=Numerics.ROUNDING)
def recognize_gelu(m: Match) -> Value:
    """x·(1 + erf(x / √2)) / 2 is GELU, and so are its forms with erfc and with tanh."""
    require_f32(m, m.x)
    approximate = m.curve.op == "tanh"
    wanted = _TANH_ARGUMENT if approximate else _ERF_ARGUMENT
    found = coefficients(m, m.argument, m.x)
    if "complement" in m.bound:  # both curves are odd, so 1 − f(−x) is 1 + f(x)
        found = -found
    fits = len(found) == len(wanted) and np.allclose(found, wanted, rtol=1e-5, atol=0)
    m.require(fits, f"{m.argument} is not what GELU gives to {m.curve.op}")
    return m.build.gelu(m.x, approximate=approximate)


_GATE = Op("add", Op(_ERF, Op("fully_connected", _X, name="gate")), Number(1, "one"))


@rule(
    Op("fully_connected", Op("mul", Op("fully_connected", _X, name="first"), _GATE), fused=True),
    numerics=Numerics.ROUNDING,
)
def recognize_gelu_between_dense_layers(m: Match) -> Value:
    """This is a GELU whose constants 1/√2 and 1/2 were folded into the dense layers around it."""
    first, gate, last = (EditableLayer.of(m, node) for node in (m.first, m.gate, m.root))
    require_f32(m, m.x)
    require_no_widening(m, m.first.output, m.one)
    m.require(m.first.output.rank == m.gate.output.rank, "the two layers differ in shape")
    for own, scaled in ((first.weights, gate.weights), (first.bias, gate.bias)):
        a, b = (value.array if value else np.zeros(()) for value in (own, scaled))
        comparable = a.shape == b.shape or not (own and scaled)
        m.require(
            comparable and np.allclose(a * math.sqrt(0.5), b, rtol=1e-5, atol=0),
            f"{m.gate} is not {m.first} divided by √2",
        )
    doubled = combined(m, np.add, last.weights.array, last.weights.array)
    return m.rebuild(m.root, m.build.gelu(m.first.output), doubled, last.bias)


_RAMP = Either(Op("relu6", Op("add", _X, Number(3))), Op("add", _X, Number(3), fused="relu6"))
_HARD_SIGMOID = Op("relu_0_to_1", Op("add", Scaled(_X, 1 / 6), Number(0.5)))


@rule(
    Either(ScaledProduct(_X, _RAMP, 1 / 6), Op("mul", _X, _HARD_SIGMOID)),
    numerics=Numerics.ROUNDING,
)
def recognize_hard_swish(m: Match) -> Value:
    """x·relu6(x + 3) / 6 is the definition of hard swish."""
    require_f32(m, m.x)
    return m.build.hard_swish(m.x)


_NEGATIVE_PART = Either(
    ScaledProduct(Op("sub", _X, Op("abs", _X)), Const("slope"), 0.5),
    Op("mul", Op("relu", Op("neg", _X), name="flipped"), Const("slope")),
)


@rule(Op("add", Op("relu", _X), _NEGATIVE_PART, fused=True), numerics=Numerics.ROUNDING)
def recognize_prelu(m: Match) -> Value:
    """The positive part of x plus a multiple of its negative part is a PReLU."""
    require_f32(m, m.x)
    m.require(m.x.rank <= 4, "LiteRT's PReLU takes at most 4 dimensions")
    require_no_widening(m, m.x, m.slope)
    slope = np.asarray(-m.slope.array) if "flipped" in m.bound else m.slope
    return activated(m, m.build.prelu(m.x, slope), m.root["act"])


define_pass(
    "fuse_activation_function",
    "Moves a ReLU, ReLU6 or ReLU−1..1 into the op before it.",
    fuse_activation,
)
define_pass(
    "exp_disable_sep_transposeconv_actfunc",
    "Lets a transposed convolution absorb its activation, which otherwise stays an op of its own.",
    fuse_activation_into_transposed_convolution,
)
define_pass(
    "transform_min_max_to_relu6",
    "Turns a clamp written as a minimum and a maximum into ReLU6 or ReLU−1..1.",
    recognize_clamp,
    only="maximum",
)
define_pass(
    "transform_min_relu_to_relu6",
    "Turns a minimum with 6 next to a ReLU into ReLU6.",
    recognize_clamp,
    only="relu",
)
define_pass("fuse_gelu", "Recognizes GELU written with erf, erfc or tanh.", recognize_gelu)
define_pass(
    "replace_with_fc_gelu_fc",
    "Recovers a GELU whose constants were folded into the dense layers around it.",
    recognize_gelu_between_dense_layers,
)
define_pass("fuse_hardswish", "Recognizes x·relu6(x + 3) / 6.", recognize_hard_swish)
define_pass("fuse_prelu", "Recognizes PReLU written with ReLU, abs or neg.", recognize_prelu)
