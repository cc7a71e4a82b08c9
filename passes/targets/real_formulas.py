"""Functions that TFLite has no op for, in forms that are accurate to float32's rounding."""

from __future__ import annotations

from collections.abc import Sequence

from onetui.ir import Builder, Value
from onetui.passes.targets.retyping import on_operands

# A minimax fit of atanh(erf(x)) / x as a polynomial in x², highest power first. It gives erf to
# 1e-7 of its value. It stays positive for large x, so tanh saturates without a clamp.
_ERF_COEFFICIENTS = (
    1.41852602e-07,
    -5.66848277e-06,
    8.7637375e-05,
    -0.000619784797,
    -0.000191830627,
    0.102769056,
    1.12837927,
)
# Above this, asinh and acosh grow as the logarithm does, to float32's precision.
_LARGE = 2.0**14


def _odd_polynomial(b: Builder, x: Value, coefficients: Sequence[float]) -> Value:
    """Returns x·P(x²), given P's coefficients from the highest power down."""
    first, second, *rest = coefficients
    square = b.mul(x, x)
    total = b.add(b.mul(square, first), second)
    for coefficient in rest:
        total = b.add(b.mul(total, square), coefficient)
    return b.mul(x, total)


def _log1p(b: Builder, x: Value) -> Value:
    """Near zero, where 1 + x loses digits, uses the series of 2·atanh(x / (2 + x))."""
    series = _odd_polynomial(b, b.div(x, b.add(x, 2)), (2 / 7, 2 / 5, 2 / 3, 2))
    return b.select_v2(b.less(b.abs(x), 0.25), series, b.log(b.add(x, 1)))


def _other_leg(b: Builder, x: Value) -> Value:
    """Returns √(1 − x²), without cancellation near ±1."""
    return b.sqrt(b.mul(b.sub(1, x), b.add(x, 1)))


def _cosh(b: Builder, x: Value) -> Value:
    """Works with the root of eˣ, because eˣ overflows before cosh does."""
    root = b.exp(b.mul(b.abs(x), 0.5))
    half = b.mul(b.mul(root, 0.5), root)
    return b.add(half, b.div(0.25, half))


def _growth_beyond_large(b: Builder, x: Value) -> Value:
    return b.log(b.maximum(b.mul(x, 1 / _LARGE), 1))


def _asinh(b: Builder, x: Value) -> Value:
    size = b.abs(x)
    bounded = b.minimum(size, _LARGE)
    square = b.mul(bounded, bounded)
    excess = b.add(bounded, b.div(square, b.add(b.sqrt(b.add(square, 1)), 1)))
    return b.mul(b.sign(x), b.add(_log1p(b, excess), _growth_beyond_large(b, size)))


def _acosh(b: Builder, x: Value) -> Value:
    above = b.sub(b.minimum(x, _LARGE), 1)
    excess = b.add(above, b.mul(b.sqrt(above), b.sqrt(b.add(above, 2))))
    return b.add(_log1p(b, excess), _growth_beyond_large(b, x))


def _atanh(b: Builder, x: Value) -> Value:
    size = b.abs(x)
    ratio = b.div(b.mul(size, 2), b.sub(1, size))
    return b.mul(b.mul(b.sign(x), 0.5), _log1p(b, ratio))


def _fmod(b: Builder, x: Value, divisor: Value) -> Value:
    return b.mul(b.sign(x), b.floor_mod(b.abs(x), b.abs(divisor)))


REAL_FORMULAS = {
    "is_nan": on_operands(lambda b, x: b.not_equal(x, x)),
    "erf": on_operands(lambda b, x: b.tanh(_odd_polynomial(b, x, _ERF_COEFFICIENTS))),
    "log1p": on_operands(_log1p),
    "tan": on_operands(lambda b, x: b.div(b.sin(x), b.cos(x))),
    "atan": on_operands(lambda b, x: b.atan2(x, b.fill(b.shape(x), 1.0))),
    "asin": on_operands(lambda b, x: b.atan2(x, _other_leg(b, x))),
    "acos": on_operands(lambda b, x: b.atan2(_other_leg(b, x), x)),
    "sinh": on_operands(lambda b, x: b.mul(b.tanh(x), _cosh(b, x))),
    "cosh": on_operands(_cosh),
    "asinh": on_operands(_asinh),
    "acosh": on_operands(_acosh),
    "atanh": on_operands(_atanh),
    "fmod": on_operands(_fmod),
}
