"""Helpers for the bindings of reductions and pooling."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from onetui.ir import Array, DType
from onetui.ir.geometry import Window
from onetui.kernels_cy.reduction import SlidingFold


def around(dims: tuple[int, ...], first: int, end: int) -> tuple[int, int, int]:
    """Returns a shape as [outer, length, inner]. The axes from `first` to `end` are the length."""
    return math.prod(dims[:first]), math.prod(dims[first:end]), math.prod(dims[end:])


def identity(fold: str, dtype: DType, *, finite: bool = False) -> Array:
    """Returns a reduction's initial value. For an empty input, LiteRT gives the `finite` one."""
    if fold not in ("max", "min"):
        return np.array(fold == "product", dtype.numpy)
    if dtype.kind == "f":
        most = float(np.finfo(dtype.numpy).max) if finite else math.inf
        return np.array(most if fold == "min" else -most, dtype.numpy)
    low, high = (0, 1) if dtype is DType.BOOL else dtype.limits
    return np.array(high if fold == "min" else low, dtype.numpy)


class AxisByAxis:
    """Reduces windows of several axes, one axis at a time, in any dtype."""

    def __init__(
        self, dims: tuple[int, ...], windows: Mapping[int, Window], dtype: DType, fold: str
    ) -> None:
        self._identity = identity(fold, dtype)
        self._steps = []
        for axis, window in windows.items():
            outer, _, inner = around(dims, axis, axis + 1)
            dims = (*dims[:axis], window.steps, *dims[axis + 1 :])
            self._steps.append((SlidingFold(outer, window, inner, dtype.numpy, fold), dims))

    def __call__(self, array: Array, initial: Array | None = None) -> Array:
        for step in self._steps:
            kernel, dims = step
            start = initial if initial is not None and step is self._steps[-1] else self._identity
            source, array = np.asarray(array, order="C"), np.empty(dims, array.dtype)
            kernel(source, start, array)
        return array
