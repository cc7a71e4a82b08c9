"""Fourier transforms and the mel filter bank."""

from __future__ import annotations

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.dtypes import Array, DType
from onetui.ir.errors import require
from onetui.ir.geometry import normal_axis
from onetui.ir.graph import Node, Value, constant
from onetui.ir.limits import require_table
from onetui.ir.onnx.axes import cut, parts, with_axis
from onetui.ir.onnx.dialect import lowering
from onetui.ir.onnx.idioms import counting, moved, size_along, sizes_along
from onetui.ir.onnx.lowerings.products import product
from onetui.ir.onnx.reshaping import leading_sizes, reshaped_to

_LARGEST_BASIS = 1 << 22  # pairs of a sample and a frequency


def _by_basis(b: Builder, x: Value, gains: Array, length: int, wanted: int, sign: int) -> Value:
    """Computes the transform as one matrix product, which every device runs at any length."""
    turns = np.outer(np.arange(len(gains)), np.arange(wanted)) % length / length
    waves = np.exp(sign * 2j * np.pi * turns).round(15) * gains[:, None]
    by_part = np.stack([waves, 1j * waves][: size_along(x, -1)], 1)
    basis = np.stack([by_part.real, by_part.imag], -1).reshape(-1, 2 * wanted)
    y = product(b, b.reshape(x, [-1, len(basis)]), constant(basis.astype(x.dtype.numpy)))
    return reshaped_to(b, y, leading_sizes(b, x, -2), wanted, 2)


def _by_fft(b: Builder, x: Value, gains: Array, length: int, wanted: int, sign: int) -> Value:
    """The core transforms reals and gives half of their spectrum. The other half mirrors it."""
    require(x.dtype is DType.F32, f"a transform of length {length} needs f32, not {x.dtype}")
    bins = np.arange(wanted, dtype=np.int32)
    mirrored = np.minimum(bins, length - bins)
    signs = np.where(bins == mirrored, -sign, sign).astype(np.float32)

    def spectrum(part: Value) -> tuple[Value, Value]:
        row = b.mul(b.reshape(part, [-1, 1, len(gains)]), gains.astype(np.float32))
        half = b.rfft2d(row, [1, length])
        real, imaginary = (b.gather(b.op(op, half), mirrored, axis=2) for op in ("real", "imag"))
        return real, b.mul(imaginary, signs)

    (real, imaginary), *of_imaginary = map(spectrum, parts(b, x, -1, size_along(x, -1)))
    if of_imaginary:
        real, imaginary = b.sub(real, of_imaginary[0][1]), b.add(imaginary, of_imaginary[0][0])
    y = b.pack(real, imaginary, values_count=2, axis=3)
    return reshaped_to(b, y, leading_sizes(b, x, -2), wanted, 2)


def _transformed(b: Builder, x: Value, length: int, inverse: bool, onesided: bool) -> Value:
    """Transforms the second-to-last axis. The last holds the real and any imaginary part."""
    require(size_along(x, -1) in (1, 2), f"the last axis of {x.type} must have 1 or 2 elements")
    require(length > 0, f"the length must be positive, not {length}")
    require_table(length)
    half = length // 2 + 1
    given = min(size_along(x, -2), half if inverse and onesided else length)
    wanted = half if onesided and not inverse else length
    x = cut(b, x, -2, 0, given)
    to_reals = inverse and onesided
    # For a real result, each frequency but zero and Nyquist also stands for its conjugate.
    gains = (1 + to_reals * (2 * np.arange(given) % length != 0)) / (length if inverse else 1)
    transform = _by_basis if given * wanted <= _LARGEST_BASIS else _by_fft
    y = transform(b, x, gains, length, wanted, 1 if inverse else -1)
    return cut(b, y, -1, 0, 1) if to_reals else y


@lowering("DFT", widen=True)
def dft(b: Builder, node: Node) -> Value:
    x, length, axis = node.input(0), node.optional(1), node.optional(2)
    along = normal_axis(axis.item if axis else node.attrs.get("axis", -2), x.rank)
    require(along < x.rank - 1, "the last axis holds the parts of each number")
    inverse, onesided = bool(node["inverse"]), bool(node["onesided"])
    size = size_along(x, along)
    usual = 2 * (size - 1) if inverse and onesided else size
    y = _transformed(b, moved(b, x, along, -2), length.item if length else usual, inverse, onesided)
    return moved(b, y, -2, along)


@lowering("STFT", widen=True)
def stft(b: Builder, node: Node) -> Value:
    signal, step = node.input(0), node.input(1).item
    window, stated = node.optional(2), node.optional(3)
    signal = with_axis(b, signal, 2) if signal.rank == 2 else signal  # as ONNX Runtime allows
    require(signal.rank == 3, f"the signal must have 2 or 3 dimensions, not {signal.rank}")
    length = stated.item if stated else window.type.size if window else size_along(signal, 1)
    require(step > 0 and length > 0, "the frames' step and length must be positive")
    samples = sizes_along(b, signal, 1)
    count = b.add(b.floor_div(b.sub(samples, length), step), 1)
    if count.constant:
        require(count.item > 0, f"frames of {length} do not fit {signal.type}")
        require_table(count.item, length)
    reads = b.add(with_axis(b, b.mul(counting(b, count), step), 1), counting(b, length))
    frames = b.gather(signal, reads, axis=1)
    frames = b.mul(frames, b.reshape(window, [length, 1])) if window else frames
    return _transformed(b, frames, length, inverse=False, onesided=bool(node["onesided"]))


@lowering("MelWeightMatrix")
def mel_weight_matrix(b: Builder, node: Node) -> Value:
    bands, length, rate = (node.input(index).item for index in range(3))
    require(min(bands, length, rate) > 0, "the counts and the sample rate must be positive")
    require(node["output_datatype"], "output_datatype cannot be undefined")
    require_table(length // 2 + 1, bands)
    low, high = (np.log1p(float(node.input(index).array.item()) / 700) for index in (3, 4))
    hertz = 700 * np.expm1(np.linspace(low, high, bands + 2, endpoint=False))
    edges = (length + 1) * hertz // rate
    left, peak, right = edges[:-2], edges[1:-1], edges[2:]
    past = np.arange(length // 2 + 1)[:, None] - peak
    widths = np.maximum(np.where(past < 0, peak - left, right - peak), 1)
    return constant(np.maximum(1 - np.abs(past) / widths, 0).astype(node["output_datatype"].numpy))
