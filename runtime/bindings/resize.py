"""Resizing: where LiteRT samples the source, to its last bit."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from onetui.ir import Array, DType, Node
from onetui.ir.dtypes import FLOATS
from onetui.ir.limits import require_table
from onetui.ir.quantization import round_half_away
from onetui.kernels_cy.resize import Bilinear, Nearest, Resize
from onetui.runtime.binding import Binding, Native, kernel
from onetui.runtime.binding_support import QUANTIZABLE


def _ratio(node: Node, old: int, new: int) -> tuple[int, int]:
    return (old - 1, new - 1) if node["align_corners"] and new > 1 else (old, new)


def _pixel_offset(node: Node) -> np.float32:
    return np.float32(0.5 if node["half_pixel_centers"] else 0)


def _centres(node: Node, old: int, new: int) -> Array:
    source, target = map(np.float32, _ratio(node, old, new))
    steps = np.arange(new, dtype=np.float32) + _pixel_offset(node)
    return steps * (source / target)


def _nearest_places(node: Node, old: int, new: int) -> Array:
    centres = _centres(node, old, new)
    return round_half_away(centres) if node["align_corners"] else centres


def _float_places(node: Node, old: int, new: int) -> Array:
    return _centres(node, old, new) - _pixel_offset(node)


def _fixed_places(node: Node, old: int, new: int) -> Array:
    source, target = _ratio(node, old, new)
    step = (1024 * source + target // 2) // target
    offset = step // 2 - 512 if node["half_pixel_centers"] else 0
    return (np.arange(new) * step + offset) / 1024


def _resized(node: Node, kind: type[Resize], places: Callable[[Node, int, int], Array]) -> Binding:
    input = node.input(0)
    require_table(sum(node.output.dims[1:3]))
    rows, columns = (places(node, input.dims[axis], node.output.dims[axis]) for axis in (1, 2))
    return Native(kind(input.dims, input.dtype.numpy, rows, columns))


@kernel("resize_nearest_neighbor", on=[dtype for dtype in DType if dtype.kind in "fiucb"])
def nearest(node: Node) -> Binding:
    return _resized(node, Nearest, _nearest_places)


@kernel("resize_bilinear", on=(*FLOATS, *QUANTIZABLE))
def bilinear(node: Node) -> Binding:
    signed = node.input(0).dtype.kind == "i"
    return _resized(node, Bilinear, _fixed_places if signed else _float_places)
