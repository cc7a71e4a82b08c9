"""The fixed-point real FFT of TFLite Micro, which rounds as KISS FFT does.

Each stage first divides by its radix, so a transform is divided by its length. A complex array
is an int64 array whose last axis holds the real and the imaginary part.
"""

from __future__ import annotations

import numpy as np

from onetui.ir import Array, DType, require

_CONJUGATE = np.array([1, -1])


class IntegerFft:
    """The real transform of one length and its inverse, over the last axis."""

    def __init__(self, length: int, dtype: DType) -> None:
        require(length.bit_count() == 1, f"an FFT of {dtype} needs a power of two, not {length}")
        self._dtype = dtype.numpy
        self._fraction_bits = dtype.bits - 1
        self._one = dtype.limits[1]
        # Pairs of samples are transformed as complex numbers, and then separated.
        self._points = length // 2
        self._lower = np.arange(1, self._points // 2 + 1)
        self._upper = self._points - self._lower
        self._separating = np.pi * (self._lower / self._points + 0.5)

    def forward(self, samples: Array) -> Array:
        """Returns length / 2 + 1 pairs of real and imaginary parts, flattened."""
        outer = samples.shape[:-1]
        mixed = self._transform(samples.reshape(*outer, -1, 2).astype(np.int64), -1)
        even, odd = self._halves(mixed, -1)
        first = self._divided(mixed[..., 0, :], 2)
        spectrum = np.zeros((*outer, self._points + 1, 2), np.int64)
        spectrum[..., 0, 0] = first[..., 0] + first[..., 1]
        spectrum[..., -1, 0] = first[..., 0] - first[..., 1]
        spectrum[..., self._lower, :] = self._wrapped_if_32_bits(even + odd) >> 1
        spectrum[..., self._upper, :] = self._wrapped_if_32_bits((even - odd) * _CONJUGATE) >> 1
        return spectrum.reshape(*outer, -1).astype(self._dtype)

    def inverse(self, parts: Array) -> Array:
        outer = parts.shape[:-1]
        spectrum = parts.reshape(*outer, -1, 2).astype(np.int64)
        even, odd = self._halves(spectrum, 1)
        first, last = spectrum[..., 0, 0], spectrum[..., -1, 0]
        mixed = np.empty((*outer, self._points, 2), np.int64)
        ends = self._wrapped(np.stack([first + last, first - last], -1))
        mixed[..., 0, :] = self._divided(ends, 2)
        mixed[..., self._lower, :] = even + odd
        mixed[..., self._upper, :] = (even - odd) * _CONJUGATE
        return self._transform(self._wrapped(mixed), 1).reshape(*outer, -1).astype(self._dtype)

    def _halves(self, points: Array, sign: int) -> tuple[Array, Array]:
        """Returns the shares of the even and the odd samples in each pair of mirrored points."""
        lower = self._divided(points[..., self._lower, :], 2)
        upper = self._divided(self._wrapped(points[..., self._upper, :] * _CONJUGATE), 2)
        odd = self._rotated(self._wrapped(lower - upper), sign * self._separating)
        return self._wrapped(lower + upper), odd

    def _transform(self, points: Array, sign: int) -> Array:
        """The complex FFT: decimation in time by 4, and by 2 in the innermost stage if need be."""
        *outer, count, _ = points.shape
        if count == 1:
            return points
        radix = 4 if count % 4 == 0 else 2
        interleaved = points.reshape(*outer, count // radix, radix, 2).swapaxes(-3, -2)
        parts = self._divided(self._transform(interleaved, sign), radix)
        angles = sign * 2 * np.pi * np.arange(count // radix) / count
        a = parts[..., 0, :, :]
        b, *others = (self._rotated(parts[..., i, :, :], i * angles) for i in range(1, radix))
        if radix == 2:
            return self._wrapped(np.concatenate([a + b, a - b], -2))
        c, d = others
        turned = (b - d)[..., ::-1] * _CONJUGATE * -sign  # times ±i
        quarters = a + c + b + d, a - c + turned, a + c - b - d, a - c - turned
        return self._wrapped(np.concatenate(quarters, -2))

    def _rotated(self, points: Array, angles: Array) -> Array:
        twiddles = np.stack([np.cos(angles), np.sin(angles)])
        cos, sin = np.floor(0.5 + self._one * twiddles).astype(np.int64)
        real, imaginary = points[..., 0], points[..., 1]
        products = real * cos - imaginary * sin, real * sin + imaginary * cos
        return self._rounded(np.stack(products, -1))

    def _divided(self, points: Array, divisor: int) -> Array:
        return self._rounded(points * (self._one // divisor))

    def _rounded(self, products: Array) -> Array:
        return self._wrapped((products + (1 << self._fraction_bits - 1)) >> self._fraction_bits)

    def _wrapped(self, numbers: Array) -> Array:
        return numbers.astype(self._dtype).astype(np.int64)

    @staticmethod
    def _wrapped_if_32_bits(sums: Array) -> Array:
        """C adds 16-bit numbers in 32 bits, so only a sum of 32-bit numbers wraps."""
        return sums.astype(np.int32)
