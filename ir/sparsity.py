"""Constants that are stored without their zeros."""

from __future__ import annotations

import functools
import hashlib
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from onetui.ir.dtypes import Array
from onetui.ir.errors import Error
from onetui.ir.limits import require_memory
from onetui.ir.weights import Constant, digest

# A dense level is its size. A compressed one is (segments, indices): entry k of the level above
# has the children indices[segments[k] : segments[k + 1]].
Level: TypeAlias = int | tuple[Array, Array]


@dataclass(frozen=True, eq=False)
class Sparsity:
    """Where stored values go: a tree with one level for each axis, outermost first.

    Each axis in `blocks` is cut into blocks, whose inside is one more axis, numbered on from the
    tensor's rank. `order` gives each level's axis.
    """

    order: tuple[int, ...]
    blocks: tuple[int, ...]
    levels: tuple[Level, ...]

    def positions(self, dims: tuple[int, ...]) -> Array:
        """Each stored value's place in the flattened tensor. ValueError if they don't fit it."""
        places = np.zeros(1, np.int64)
        for level, (size, stride) in zip(self.levels, self._steps(dims), strict=True):
            if isinstance(level, int):
                if level != size:
                    raise ValueError(f"a level of size {level} lies along an axis of {size}")
                require_memory(16 * places.size * size, "a sparse tensor")
                places = np.add.outer(places, np.arange(size) * stride).reshape(-1)
                continue
            segments, indices = (vector.astype(np.int64) for vector in level)
            counts = np.diff(segments, prepend=0, append=indices.size)
            if segments.size != places.size + 1 or counts.min() < 0 or segments[0]:
                raise ValueError("its segments do not match its indices")
            if indices.size and not 0 <= indices.min() <= indices.max() < size:
                raise ValueError("an index lies outside the tensor")
            places = np.repeat(places, counts[1:-1]) + indices[: segments[-1]] * stride
        return places

    def _steps(self, dims: tuple[int, ...]) -> list[tuple[int, int]]:
        """The size of each level's axis, and its stride in the dense tensor."""
        count = len(dims) + len(self.blocks)
        if sorted(self.order) != list(range(count)) or len(self.levels) != count:
            raise ValueError(f"its order {list(self.order)} does not cover {count} axes")
        steps = [(size, math.prod(dims[axis + 1 :])) for axis, size in enumerate(dims)]
        for inner, axis in enumerate(self.blocks, len(dims)):
            block = self.levels[self.order.index(inner)]
            if axis not in range(len(dims)) or not isinstance(block, int) or block < 1:
                raise ValueError(f"axis {axis} has no block size")
            size, stride = steps[axis]
            if size % block:
                raise ValueError(f"blocks of {block} do not divide an axis of {size}")
            steps[axis] = size // block, stride * block
            steps.append((block, stride))
        return [steps[axis] for axis in self.order]


class SparseConstant(Constant):
    """Its `array` is the dense tensor; files get `values` and `sparsity` back as they were."""

    def __init__(self, values: Constant, sparsity: Sparsity, dims: tuple[int, ...]) -> None:
        super().__init__(self._dense)
        self.values = values
        self.sparsity = sparsity
        self.dims = dims

    def _dense(self) -> Array:
        values = self.values.array
        require_memory(math.prod(self.dims) * values.itemsize, "a sparse tensor")
        try:
            dense = np.zeros(math.prod(self.dims), values.dtype)
            places = self.sparsity.positions(self.dims)
            if values.size < places.size:
                raise ValueError(f"it has {values.size} values for {places.size} places")
        except ValueError as error:
            raise Error(
                f"a sparse tensor of shape {list(self.dims)} is damaged: {error}"
            ) from error
        dense[places] = values[: places.size]
        return dense.reshape(self.dims)

    @functools.cached_property
    def digest(self) -> bytes:
        """A hash that differs from the dense constant's, since runtimes treat them differently."""
        layout = self.sparsity
        levels = [n if isinstance(n, int) else list(map(digest, n)) for n in layout.levels]
        facts = self.dims, layout.order, layout.blocks, levels, self.values.digest
        return hashlib.sha256(repr(facts).encode()).digest()


def sparsified(
    array: Array,
    compressed: Collection[int],
    order: Sequence[int] = (),
    blocks: Mapping[int, int] | None = None,
) -> SparseConstant:
    """Returns `array` as a sparse constant. The axes in `compressed` omit all-zero slices.

    `blocks` maps an axis to its block size. `order` defaults to the axes' own.
    """
    blocks = blocks or {}
    order = tuple(order or range(array.ndim + len(blocks)))
    if any(axis not in range(array.ndim) or n < 1 for axis, n in blocks.items()):
        raise Error(f"the blocks {dict(blocks)} do not fit the shape {list(array.shape)}")
    sizes = [n // blocks.get(axis, 1) for axis, n in enumerate(array.shape)] + [*blocks.values()]
    try:
        levels: list[Level] = [sizes[axis] for axis in order]
        places = Sparsity(order, tuple(blocks), tuple(levels)).positions(array.shape)
    except (ValueError, IndexError) as error:
        raise Error(
            f"the shape {list(array.shape)} cannot be stored in this layout: {error}"
        ) from error
    ordered = array.reshape(-1)[places]
    entries, count = np.zeros(1, np.int64), 1
    for depth, axis in enumerate(order):
        count *= sizes[axis]
        children = np.add.outer(entries * sizes[axis], np.arange(sizes[axis]))
        kept = np.ones(children.shape, bool)
        if axis in compressed and ordered.size:
            kept = (ordered != 0).reshape(count, -1).any(axis=1)[children]
            segments = np.concatenate([[0], np.cumsum(kept.sum(axis=1))])
            levels[depth] = segments.astype(np.int32), kept.nonzero()[1].astype(np.int32)
        entries = children[kept]
    sparsity = Sparsity(order, tuple(blocks), tuple(levels))
    return SparseConstant(Constant(ordered[entries]), sparsity, array.shape)
