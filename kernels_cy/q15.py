"""Tables of the 16-bit fixed-point logistic and tanh in LiteRT's integer LSTM.

Qm has m integer bits and 15 − m fraction bits. Each table lists every int16, from the lowest.
"""

from __future__ import annotations

import functools
import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Integers: TypeAlias = NDArray[Any]
_ONE = 2**15 - 1
_EVERY = np.arange(-(2**15), 2**15, dtype=np.int32)


def _fixed(real: float, integer_bits: int = 0) -> int:
    return round(math.ldexp(real, 15 - integer_bits))


def _times(a: _Integers, b: _Integers | int) -> _Integers:
    return np.right_shift(a * b + 2**14, 15)


def _down(a: _Integers, bits: int) -> _Integers:
    return np.asarray((a + (1 << bits - 1) - (a < 0)) >> bits)


def _up(a: _Integers, bits: int) -> _Integers:
    return np.asarray(np.clip(a << bits, -_ONE - 1, _ONE))


def _exp(a: _Integers, integer_bits: int) -> _Integers:
    """For a ≤ 0, in Q0: a Taylor series about −1/8, times exp(−2^k) for each higher bit."""
    quarter = _fixed(0.25, integer_bits)
    fraction = (a & (quarter - 1)) - quarter
    x = _up(fraction, integer_bits) + _fixed(1 / 8)
    square = _times(x, x)
    higher = _down(_times(square, square), 2) + _times(square, x)
    series = x + _down(_times(higher, _fixed(1 / 3)) + square, 1)
    centre = _fixed(math.exp(-1 / 8))
    result = np.minimum(centre + _times(series, centre), _ONE)
    for bit in range(min(integer_bits + 2, 7)):
        scaled = _times(result, _fixed(math.exp(-(2.0**bit) / 4)))
        result = np.where((fraction - a) & (quarter << bit), scaled, result)
    return np.where(a == 0, _ONE, np.where(a < -128 * quarter, 0, result))


def _twice_reciprocal(a: _Integers) -> _Integers:
    """2 / (1 + a) in Q2, by three of Newton's steps."""
    half = (a + _ONE + 1) >> 1
    x = _fixed(48 / 17, 2) + _times(half, _fixed(-32 / 17, 2))
    for _ in range(3):
        x = x + _up(_times(x, _fixed(1, 2) - _times(half, x)), 2)
    return x


@functools.cache
def logistic_table() -> _Integers:
    """From Q3 to Q0."""
    upper = _up(_twice_reciprocal(_exp(-np.abs(_EVERY), 3)), 1)
    return np.select([_EVERY > 0, _EVERY < 0], [upper, _ONE - upper], 2**14).astype(np.int16)


@functools.cache
def tanh_table(integer_bits: int) -> _Integers:
    """To Q0."""
    size = _up(_twice_reciprocal(_exp(-np.abs(_EVERY), integer_bits + 1)) - _fixed(1, 2), 2)
    return np.asarray(np.sign(_EVERY) * size, np.int16)
