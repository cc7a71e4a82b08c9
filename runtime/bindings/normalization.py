"""Softmax and the other normalizations along the last axis."""

from __future__ import annotations

import functools
import math

import numpy as np

from onetui.ir import Array, DType, Node, require
from onetui.ir.dtypes import BYTES, FLOATS
from onetui.ir.ops.normalization import USUAL_QUANTIZATION
from onetui.ir.quantization import round_half_away
from onetui.kernels_cy.normalization import (
    ByteSoftmax,
    Int16Softmax,
    LocalResponse,
    Softmax,
    UnitLength,
)
from onetui.runtime.binding import Binding, Native, kernel
from onetui.runtime.binding_support import QUANTIZABLE, in_float


def _rows(node: Node) -> tuple[int, int]:
    *outer, length = node.input(0).dims
    return math.prod(outer), length


def _has_usual_quantization(node: Node) -> bool:
    """Whether the result is quantized as the integer arithmetic assumes. LiteRT requires it."""
    result = node.output
    if result.dtype is not node.input(0).dtype:
        return True
    usual = USUAL_QUANTIZATION[node.op].get(result.dtype)
    return (
        usual is not None
        and math.isclose(result.scale, usual[0], rel_tol=1e-3)
        and result.zero_point == usual[1]
    )


@kernel("softmax", "log_softmax", on=(*FLOATS, *QUANTIZABLE))
def softmax(node: Node, int16_tables: tuple[Array, Array] | None = None) -> Binding:
    input, result, logarithm = node.input(0), node.output, node.op == "log_softmax"
    beta = 1.0 if logarithm else node["beta"]
    if input.dtype in FLOATS:
        return Native(Softmax(*_rows(node), input.dtype.numpy, beta, logarithm))
    require(0 < input.scale < math.inf, "a scale is not a positive number")
    if not beta > 0 or not _has_usual_quantization(node):
        return in_float(node)
    if input.dtype is DType.I16:
        scale = float(np.float32(input.scale) * np.float32(beta))
        return Native(Int16Softmax(*_rows(node), scale, *(int16_tables or _int16_tables())))
    dtypes = input.dtype.numpy, result.dtype.numpy
    scale = input.scale * float(np.float32(beta))
    return Native(ByteSoftmax(*_rows(node), *dtypes, scale, logarithm))


@functools.cache
def _int16_tables() -> tuple[Array, Array]:
    places = np.linspace(0, 1, 1025)
    return _samples(np.exp(10 * places - 10)), _samples(1 / (1 + places))


def _samples(reals: Array) -> Array:
    """Returns every other value in Q15, adjusted to halve the interpolation error at midpoints."""
    exact = reals * 32768
    samples, midway = round_half_away(exact[::2]), round_half_away(exact[1::2])
    error = round_half_away((exact[2::2] + samples[:-1]) / 2) - midway
    samples[:-1] -= round_half_away(error / 2)
    return np.minimum(samples, 32767)


@kernel("l2_normalization", on=(*FLOATS, *QUANTIZABLE))
def l2_normalization(node: Node) -> Binding:
    input = node.input(0)
    require(node["act"] == "none", "there is no kernel with an activation")
    if input.dtype not in FLOATS and not _has_usual_quantization(node):
        return in_float(node)
    zero_point = input.zero_point if input.dtype in BYTES else 0
    return Native(UnitLength(*_rows(node), input.dtype.numpy, zero_point))


@kernel("local_response_normalization", on=FLOATS)
def local_response_normalization(node: Node) -> Binding:
    settings = (node[name] for name in ("radius", "bias", "alpha", "beta"))
    return Native(LocalResponse(*_rows(node), node.input(0).dtype.numpy, *settings))
