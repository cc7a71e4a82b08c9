"""Fourier transforms, as products with a constant basis, and the mel filter bank."""

from __future__ import annotations

import numpy as np

from onetui.ir.builder import Builder
from onetui.ir.errors import require
from onetui.ir.geometry import dims_of_rank, normal_axis
from onetui.ir.graph import Node, Value, constant
from onetui.ir.onnx.axes import cut
from onetui.ir.onnx.dialect import NoLowering, lowering
from onetui.ir.onnx.idioms import moved
from onetui.ir.onnx.lowerings.products import product

_LARGEST_BASIS = 1 << 22  # pairs of a sample and a frequency


def _transformed(b: Builder, x: Value, length: int, inverse: bool, onesided: bool) -> Value:
    """Along the last axis but one. The last holds a real part, and perhaps an imaginary one."""
    require(x.dims[-1] in (1, 2), f"the last axis of {x.type} must have one or two elements")
    require(length > 0, f"the length must be positive, not {length}")
    half = length // 2 + 1
    given = min(x.dims[-2], half if inverse and onesided else length)
    wanted = half if onesided and not inverse else length
    if given * wanted > _LARGEST_BASIS:
        raise NoLowering(f"a transform of length {length} is too long for a matrix")
    turns = np.outer(np.arange(given), np.arange(wanted)) % length / length
    waves = np.exp(2j * np.pi * turns) / length if inverse else np.exp(-2j * np.pi * turns)
    by_part = np.stack([waves, 1j * waves][: x.dims[-1]], 1)
    basis = np.stack([by_part.real, by_part.imag], -1)
    if inverse and onesided:  # each frequency but the ends also stands for its conjugate
        paired = 2 * np.arange(given) % length != 0
        basis = basis[..., :1] * (1 + paired).reshape(-1, 1, 1, 1)
    matrix = basis.round(15).reshape(given * x.dims[-1], -1).astype(x.dtype.numpy)
    rows = b.reshape(cut(b, x, -2, 0, given), [-1, len(matrix)])
    return b.reshape(product(b, rows, constant(matrix)), [*x.dims[:-2], *basis.shape[2:]])


@lowering("DFT", widen=True)
def dft(b: Builder, node: Node) -> Value:
    x, length, axis = node.input(0), node.optional(1), node.optional(2)
    along = normal_axis(axis.item if axis else node.attrs.get("axis", -2), x.rank)
    require(along < x.rank - 1, "the last axis holds the parts of each number")
    inverse, onesided, size = bool(node["inverse"]), bool(node["onesided"]), x.dims[along]
    usual = 2 * (size - 1) if inverse and onesided else size
    y = _transformed(b, moved(b, x, along, -2), length.item if length else usual, inverse, onesided)
    return moved(b, y, -2, along)


@lowering("STFT", widen=True)
def stft(b: Builder, node: Node) -> Value:
    signal, step = node.input(0), node.input(1).item
    window, stated = node.optional(2), node.optional(3)
    samples = dims_of_rank(signal, 3, "signal")[1]
    length = stated.item if stated else window.type.size if window else samples
    require(step > 0 and 0 < length <= samples, f"frames of {length} do not fit {signal.type}")
    reads = np.arange(0, samples - length + 1, step)[:, None] + np.arange(length)
    frames = b.gather(signal, reads.astype(np.int32), axis=1)
    frames = b.mul(frames, b.reshape(window, [length, 1])) if window else frames
    return _transformed(b, frames, length, inverse=False, onesided=bool(node["onesided"]))


@lowering("MelWeightMatrix")
def mel_weight_matrix(b: Builder, node: Node) -> Value:
    bands, length, rate = (node.input(index).item for index in range(3))
    require(min(bands, length, rate) > 0, "the counts and the sample rate must be positive")
    low, high = (np.log1p(float(node.input(index).array.item()) / 700) for index in (3, 4))
    hertz = 700 * np.expm1(np.linspace(low, high, bands + 2, endpoint=False))
    edges = (length + 1) * hertz // rate
    left, peak, right = edges[:-2], edges[1:-1], edges[2:]
    past = np.arange(length // 2 + 1)[:, None] - peak
    widths = np.maximum(np.where(past < 0, peak - left, right - peak), 1)
    return constant(np.maximum(1 - np.abs(past) / widths, 0).astype(node["output_datatype"].numpy))
