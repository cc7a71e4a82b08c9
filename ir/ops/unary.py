"""Ops that apply one function to each element."""

from __future__ import annotations

from itertools import pairwise

from onetui.ir.declaration import always, op
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.graph import Node
from onetui.ir.saturation import SATURATION
from onetui.ir.traits import ELEMENTWISE, UNBOUNDED, Traits
from onetui.ir.types import Shape, TensorType


def same_shape(node: Node) -> Shape:
    return node.input(0).dims


_REAL = "input:floating|integral"  # the integers may be quantized
_FLOAT = "input:floating"
_FIXED_RANGES = {"logistic": (0, 1), "tanh": (-1, 1)}

for _name, _operand, _meaning, _formula in (
    ("relu", _REAL, "Replaces negative elements with zero.", "y = max(x, 0)"),
    ("relu6", _REAL, "Clamps each element between 0 and 6.", "y = min(max(x, 0), 6)"),
    ("relu_n1_to_1", _REAL, "Clamps each element between −1 and 1.", "y = min(max(x, −1), 1)"),
    ("relu_0_to_1", _REAL, "Clamps each element between 0 and 1.", "y = min(max(x, 0), 1)"),
    ("elu", _REAL, "Bends negative elements smoothly toward −1.", "y = x if x ≥ 0, else eˣ − 1"),
    ("logistic", _REAL, "The sigmoid: squashes into 0 to 1.", "y = 1 / (1 + e⁻ˣ)"),
    ("tanh", _REAL, "The hyperbolic tangent: squashes into −1 to 1.", "y = tanh(x)"),
    ("hard_swish", _REAL, "A cheap stand-in for x·logistic(x).", "y = x·relu6(x + 3) / 6"),
    ("abs", _REAL, "Drops each element's sign.", "y = |x|"),
    ("neg", _REAL, "Flips each element's sign.", "y = −x"),
    ("sign", _REAL, "Gives −1, 0 or 1 by each element's sign.", "y = (x > 0) − (x < 0)"),
    ("ceil", _REAL, "Rounds up.", "y = ⌈x⌉"),
    ("floor", _REAL, "Rounds down.", "y = ⌊x⌋"),
    ("round", _REAL, "Rounds to the nearest integer, ties to even.", "y = round(x)"),
    ("sqrt", _REAL, "The square root.", "y = √x"),
    ("rsqrt", _REAL, "One over the square root.", "y = 1 / √x"),
    ("square", _REAL, "Multiplies each element by itself.", "y = x²"),
    ("exp", _REAL, "The exponential.", "y = eˣ"),
    ("log", _REAL, "The natural logarithm.", "y = ln(x)"),
    ("log1p", _FLOAT, "The logarithm of 1 + x, accurate near zero.", "y = ln(1 + x)"),
    ("sin", _REAL, "The sine of an angle in radians.", "y = sin(x)"),
    ("cos", _REAL, "The cosine of an angle in radians.", "y = cos(x)"),
    ("tan", _FLOAT, "The tangent of an angle in radians.", "y = tan(x)"),
    ("asin", _FLOAT, "The angle that has this sine.", "y = asin(x)"),
    ("acos", _FLOAT, "The angle that has this cosine.", "y = acos(x)"),
    ("atan", _FLOAT, "The angle that has this tangent.", "y = atan(x)"),
    ("sinh", _FLOAT, "The hyperbolic sine.", "y = (eˣ − e⁻ˣ) / 2"),
    ("cosh", _FLOAT, "The hyperbolic cosine.", "y = (eˣ + e⁻ˣ) / 2"),
    ("asinh", _FLOAT, "The inverse of sinh.", "y = ln(x + √(x² + 1))"),
    ("acosh", _FLOAT, "The inverse of cosh.", "y = ln(x + √(x² − 1))"),
    ("atanh", _FLOAT, "The inverse of tanh.", "y = ln((1 + x) / (1 − x)) / 2"),
    ("erf", _FLOAT, "Gauss's error function.", "y = 2/√π · ∫₀ˣ exp(−t²) dt"),
    ("logical_not", "input:bool", "Swaps true and false.", "y = not x"),
    ("bitwise_not", "input:integral", "Flips every bit.", "y = ~x"),
):
    _traits = Traits(
        elementwise=True,
        fixed_range=_FIXED_RANGES.get(_name),
        saturation=SATURATION.get(_name, UNBOUNDED),
    )
    op(_name, _operand, _meaning, _formula, traits=_traits)(same_shape)

op(
    "leaky_relu",
    _REAL,
    "Scales negative elements by a fixed slope.",
    "y = x if x > 0, else alpha·x",
    attrs={"alpha": 0.0},
    traits=ELEMENTWISE,
)(same_shape)

op(
    "gelu",
    _REAL,
    "Weighs each element by the share of a normal distribution below it.",
    "y = x·(1 + erf(x / √2)) / 2, or approximately x·(1 + tanh(√(2/π)·(x + 0.044715·x³))) / 2",
    attrs={"approximate": False},
    traits=ELEMENTWISE,
)(same_shape)

op(
    "is_nan",
    _FLOAT,
    "True where an element is NaN.",
    "y = (x ≠ x)",
    result=always(DType.BOOL),
    traits=ELEMENTWISE,
)(same_shape)

for _name in ("custom.Erf", "custom.FlexErf"):
    op(
        _name,
        _FLOAT,
        "TensorFlow's error function, left unconverted.",
        "y = erf(x)",
        attrs={"options": b""},
        expand=lambda b, node: b.erf(node.input(0)),
        traits=ELEMENTWISE,
    )(same_shape)


def _component(node: Node) -> TensorType:
    return TensorType(DType.F64 if node.input(0).dtype is DType.C128 else DType.F32, None)


for _name, _meaning, _formula in (
    ("real", "The real part of complex numbers.", "y = Re(x)"),
    ("imag", "The imaginary part of complex numbers.", "y = Im(x)"),
    ("complex_abs", "The magnitude of complex numbers.", "y = √(Re(x)² + Im(x)²)"),
):
    op(_name, "input:complex", _meaning, _formula, result=_component, traits=ELEMENTWISE)(
        same_shape
    )


op(
    "fake_quant",
    _FLOAT,
    "Rounds floats to the levels that quantizing the range min to max would leave.",
    "y = low + step·round((clamp(x, low, high) − low) / step), with the range nudged to hold 0",
    attrs={"min": 0.0, "max": 0.0, "num_bits": 0, "narrow_range": False},
    traits=ELEMENTWISE,
)(same_shape)


@op(
    "bucketize",
    _REAL,
    "Finds which interval between sorted boundaries each element lies in.",
    "y = the number of boundaries ≤ x",
    attrs={"boundaries": ()},
    result=always(DType.I32),
)
def bucketize(node: Node) -> Shape:
    require(all(a <= b for a, b in pairwise(node["boundaries"])), "the boundaries are not sorted")
    return same_shape(node)
