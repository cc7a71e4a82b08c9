"""The values that a layer's weights can take. Weights are a matrix with a row for each channel."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from onetui.ir import Array, DType, Node, Quantization, Value, constant
from onetui.passes.quantize.schemes import Scheme

_SMALLEST_SCALE = 1e-20  # so that a product of scales is still a normal float32


@dataclass(frozen=True)
class Grid:
    """`scales` and `zero_points` are [channels, blocks in a row]."""

    dtype: DType
    scales: Array
    zero_points: Array

    @property
    def limits(self) -> tuple[int, int]:
        least, most = self.dtype.limits
        return (-most if self.dtype in (DType.I8, DType.I16) else least), most

    def _blocks(self, matrix: Array) -> Array:
        return matrix.reshape(*self.scales.shape, -1)

    def rounded(self, matrix: Array) -> Array:
        """Returns the nearest stored values."""
        steps = np.rint(self._blocks(matrix) / self.scales[..., None]) + self.zero_points[..., None]
        return np.asarray(np.clip(steps, *self.limits).reshape(matrix.shape))

    def real(self, stored: Array) -> Array:
        steps = self._blocks(stored).astype(np.float32) - self.zero_points[..., None]
        return np.asarray((steps * self.scales[..., None]).reshape(stored.shape), np.float32)

    def at_least(self, scales: Array) -> Grid:
        """Returns a grid whose scale is no smaller than the given one for each channel."""
        return replace(self, scales=np.maximum(self.scales, scales[:, None].astype(np.float32)))


def covering_grid(matrix: Array, scheme: Scheme, block: int = 0, share: float = 1) -> Grid:
    """Returns the grid that covers this share of the weights' range."""
    assert scheme.weights is not None
    blocks = matrix.reshape(len(matrix), -1, block or matrix.shape[1])
    low, high = np.minimum(blocks.min(2), 0) * share, np.maximum(blocks.max(2), 0) * share
    if not scheme.per_channel:
        low, high = np.full_like(low, low.min()), np.full_like(high, high.max())
    least, most = scheme.weights.limits
    if scheme.has_symmetric_weights or block:
        scales = np.maximum(high / most, low / (-most if scheme.has_symmetric_weights else least))
    else:
        scales = (high - low) / (most - least)
    # A channel of zeros can have any scale. One like the others' suits every runtime.
    scales = np.where(scales > _SMALLEST_SCALE, scales, max(scales.max(), 1e-6)).astype(np.float32)
    if block:  # LiteRT stores the scales of blocks as float16
        scales = np.clip(scales, 2**-24, 65504).astype(np.float16).astype(np.float32)
    zero_points = np.zeros_like(scales)
    if not (scheme.has_symmetric_weights or block):
        zero_points = np.clip(np.rint(least - low / scales), least, most).astype(np.float32)
    return Grid(scheme.weights, scales, zero_points)


def weight_slot(node: Node) -> tuple[int, int] | None:
    """Returns which operand holds weights with a scale for each channel, and their channel axis."""
    slots = node.traits.weights
    if slots and slots.channel_axis is not None:
        return slots.weights, slots.channel_axis
    if (
        node.op == "gather"
        and node["axis"] == 0
        and node.input(0).is_fixed
        and node.input(0).rank == 2
    ):
        return 0, 0  # an embedding table
    return None


def stored_weights(like: Value, axis: int, grid: Grid, stored: Array, scheme: Scheme) -> Value:
    """Returns a matrix of stored values as a constant with the shape and the name of `like`."""
    dims = like.dims
    array = np.moveaxis(stored.reshape(dims[axis], *dims[:axis], *dims[axis + 1 :]), 0, axis)
    scales, zeros = grid.scales.reshape(-1), grid.zero_points.reshape(-1)
    if grid.scales.shape[1] > 1:
        quant = Quantization(scales, zeros, axis=1, block=stored.shape[1] // grid.scales.shape[1])
    elif scheme.per_channel:
        quant = Quantization(scales, zeros, axis)
    else:
        quant = Quantization(scales[0], zeros[0])
    whole = np.ascontiguousarray(array, np.int32)
    return constant(whole.astype(grid.dtype.numpy), quant, like.name)
