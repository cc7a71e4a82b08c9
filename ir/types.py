"""Tensor types: a dtype, a shape that may be partly unknown, and a quantization."""

from __future__ import annotations

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from onetui.ir.dims import Dim
from onetui.ir.dtypes import Array
from onetui.ir.errors import InvalidNode
from onetui.ir.tensor_type import TensorType as TensorType

Shape: TypeAlias = tuple[Dim, ...]


class Quantization:
    """real = scale × (stored − zero point): per tensor, along `axis`, or in blocks along it.

    `minimum` and `maximum` are the calibration range that some converters record, with or
    without a scale.
    """

    __slots__ = ("_key", "axis", "block", "maximum", "minimum", "scales", "zero_points")

    def __init__(
        self,
        scales: ArrayLike = (),
        zero_points: ArrayLike | None = None,
        axis: int = 0,
        block: int = 0,
        minimum: ArrayLike = (),
        maximum: ArrayLike = (),
    ) -> None:
        self.scales = _vector(scales, np.float32)
        zeros = np.zeros(self.scales.size) if zero_points is None else zero_points
        self.zero_points = _vector(zeros, np.int64)
        self.axis, self.block = axis, block
        self.minimum, self.maximum = _vector(minimum, np.float32), _vector(maximum, np.float32)
        self._key = (
            self.scales.tobytes(),
            self.zero_points.tobytes(),
            axis if self.scales.size > 1 or block else 0,
            block,
        )

    def __eq__(self, other: object) -> bool:
        """Equal when they give stored values the same meaning."""
        return isinstance(other, Quantization) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def __repr__(self) -> str:
        return f"Quantization({self.scales}, {self.zero_points}, {self.axis}, {self.block})"

    @property
    def per_tensor(self) -> bool:
        return self.scales.size == 1

    def along(self, axis: int) -> Quantization:
        return Quantization(
            self.scales, self.zero_points, axis, self.block, self.minimum, self.maximum
        )

    def spread(self, shape: tuple[int, ...]) -> tuple[Array, Array]:
        """Scales and zero points, shaped to broadcast against a tensor of `shape`."""
        zeros = self.zero_points if self.zero_points.size else np.zeros(1, np.int64)
        return self._spread(self.scales, shape), self._spread(zeros, shape)

    def _spread(self, values: Array, shape: tuple[int, ...]) -> Array:
        if values.size == 1:
            return values.reshape(())
        axis, laid_out = self.laid_out(values, shape)
        if not self.block:
            return laid_out
        return laid_out.take(np.arange(shape[axis]) // self.block, axis)

    def laid_out(self, values: Array, shape: tuple[int, ...]) -> tuple[int, Array]:
        """The axis, and several scales or zero points at a tensor's rank: one for each block."""
        # Old converters left the filter's axis on one-dimensional biases.
        axis = self.axis if len(shape) > 1 else 0
        if axis not in range(len(shape)) or not 0 <= self.block < 2**31:
            sizes = []
        elif self.block:
            sizes = [*shape[:axis], -(-shape[axis] // self.block), *shape[axis + 1 :]]
        else:
            sizes = [size if i == axis else 1 for i, size in enumerate(shape)]
        if values.size != math.prod(sizes):
            along = f"axis {self.axis} of {list(shape)}"
            raise InvalidNode(f"{values.size} scales or zero points do not fit {along}")
        return axis, values.reshape(sizes)


def _vector(values: ArrayLike, dtype: type) -> Array:
    vector: Array = np.array(values, dtype).reshape(-1)
    vector.flags.writeable = False
    return vector
