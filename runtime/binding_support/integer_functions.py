"""Functions as LiteRT computes them in integers, on int64 arrays. They fill tables."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from onetui.ir import Array


def _high_multiply(a: Any, b: Any, bits: int = 31) -> Any:
    return (a * b + (1 << (bits - 1))) >> bits


def _shifted_down(x: Any, shift: int, bits: int = 32) -> Any:
    """Returns x / 2^shift, with ties rounded away from zero, for integers of this many bits.

    Extreme scales give shifts outside them. Processors take those modulo the width of a register.
    """
    mask = (1 << shift % 64) - 1 if shift % 64 < bits else -1
    return (x >> shift % 32) + ((x & mask) > (mask >> 1) + (x < 0))


def wrapped(x: Any) -> Array:
    """Returns what is left of integers in 32 bits."""
    return np.asarray(x).astype(np.int32).astype(np.int64)


def from_floats(x: Array) -> Array:
    """Converts whole floats to int32 as x86 does: NaN and all that do not fit become the least."""
    return np.where(np.abs(x) < 2**31, x, -(2**31)).astype(np.int64)


def rescaled(x: Array, multiplier: int, exponent: int) -> Array:
    """Returns x · multiplier · 2^(exponent − 31), rounded twice."""
    raised = wrapped(x << (max(exponent, 0) % 32))
    return scaled_down(raised, multiplier, min(exponent, 0))


def scaled_down(x: Array, multiplier: int, exponent: int) -> Array:
    """Like `rescaled`, as LiteRT computes it where it assumes that the exponent is not positive."""
    return np.asarray(_shifted_down(_high_multiply(x, multiplier), -exponent))


@functools.cache
def inverse_roots(fraction_bits: int, count: int) -> Array:
    """Returns 1 / √n for each n below `count`, by five Newton iterations in Q3.28."""
    n = np.arange(2, count)
    pairs = (31 - np.frexp(n)[1]) // 2 - 1
    half, x = _shifted_down(n << 2 * pairs >> 1, 1), np.full_like(n, 1 << 28)
    for _ in range(5):
        cube = _high_multiply(_high_multiply(x, x), x) << 6
        x = (_high_multiply(3 << 27, x) - _high_multiply(half, cube)) << 3
    x = _high_multiply(x, round(2**30.5))
    roots = _high_multiply(np.int64(1) << fraction_bits + pairs - 11, x)
    return np.append([0, 1 << fraction_bits], roots)


def hard_swish(lsbs: Array, to_result: tuple[int, int], to_gate: tuple[int, int]) -> Array:
    """Computes hard swish in 16 bits.

    The rescales convert lsbs · 128 to the result's scale, and to the scale 3 / 32768.
    """

    def times(x: Array, multiplier: int) -> Any:
        return _high_multiply(x, min((multiplier + 2**15) >> 16, 2**15 - 1), 15)

    def raised(x: Array, shift: int) -> Any:
        return np.clip(x << max(shift, 0), -(2**15), 2**15 - 1)

    fine, (multiplier, exponent) = lsbs * 128, to_gate
    gate = times(raised(fine, exponent - 1), multiplier)
    gate = raised(gate, 1) if exponent > 0 else _shifted_down(gate, -exponent, 16)
    product = ((gate + 2**15) >> 1) * times(fine, to_result[0])
    truncated = np.sign(product) * (np.abs(product) >> 15)
    return np.asarray(_shifted_down(truncated, -to_result[1], 16))


@functools.cache
def _sigmoid_samples() -> Array:
    """Returns LiteRT's table of 65536 · logistic(i / 24), raised a little where the curve bends."""
    y = 1 / (1 + np.exp(-np.arange(256) / 24))
    bend = y * (1 - y) * (2 * y - 1) / 24**2
    return np.append(np.rint(65536 * (y + bend / 16))[:-1], 65535).astype(np.int64)


def _sigmoid_places(lsbs: Array, scale: float, exact_shifts: tuple[int, ...]) -> Array:
    """Returns the inputs in units of 1 / (3 · 4096)."""
    log = math.log2(scale) + 12 if scale else -1
    if abs(log - round(log)) < 1e-3 and round(log) in exact_shifts:
        return np.asarray(lsbs * (3 << round(log)))
    multiplier, shift = min(scale * 3 * 4096, 2**31), 0
    while multiplier <= 32767 / 2 and shift <= 30:
        multiplier, shift = multiplier * 2, shift + 1
    return np.asarray((lsbs * int(multiplier) + (1 << shift >> 1)) >> shift)


def _sigmoid_between(places: Array, bits: int, beyond: int) -> Array:
    index, offset = np.divmod(np.abs(places), 1 << bits)
    samples, inside = _sigmoid_samples(), np.minimum(index, 254)
    line = (samples[inside] << bits) + offset * np.diff(samples)[inside]
    return np.where(index < 255, line, beyond)


def logistic(lsbs: Array, scale: float) -> Array:
    """Returns the logistic function in Q0.15."""
    places = _sigmoid_places(lsbs, scale, (0,))
    y = _sigmoid_between(places, 9, 0x7FFF << 10)
    return np.where(places >= 0, y + 2**9, 2**25 - y + 2**9 - 1) >> 10


def tanh(lsbs: Array, scale: float) -> Array:
    """Returns tanh in Q0.15, computed as 2 · logistic(2x) − 1."""
    places = _sigmoid_places(lsbs, scale, (0, 1))
    y = _sigmoid_between(places, 8, 0xFFFF << 8)
    return np.asarray(np.where(places >= 0, y - 2**23 + 2**7, 2**23 - y + 2**7 - 1) >> 8)
