"""Ops that scale an image."""

from __future__ import annotations

from onetui.ir.declaration import op
from onetui.ir.errors import require
from onetui.ir.geometry import dims_of_rank
from onetui.ir.graph import Node
from onetui.ir.traits import SELECTS_DATA
from onetui.ir.types import Shape

_FLAGS = {"align_corners": False, "half_pixel_centers": False}


@op(
    "resize_nearest_neighbor",
    "input size:integral",
    "Scales a channels-last image to [height, width] by copying the nearest pixel.",
    "y[n,h,w,c] = x[n, ⌊h·scale⌋, ⌊w·scale⌋, c]",
    attrs=_FLAGS,
    traits=SELECTS_DATA,
)
def resized(node: Node) -> Shape:
    batch, *image, channels = dims_of_rank(node.input(0), 4, "input")
    size = node.input(1)
    require(size.type.size == 2, f"the size must be a height and a width, not {size.type}")
    require(min(image) > 0, "an image without pixels cannot be resized")
    require(min(size.ints) > 0, f"the size {size.ints} must be positive")
    return (batch, *size.ints, channels)


@op(
    "resize_bilinear",
    "input:number size:integral",
    "Scales a channels-last image to [height, width] by blending the four nearest pixels.",
    "y[n,h,w,c] = x at (h·scale, w·scale), interpolated linearly along both axes",
    attrs=_FLAGS,
    traits=SELECTS_DATA,
)
def resize_bilinear(node: Node) -> Shape:
    both = node["align_corners"] and node["half_pixel_centers"]
    require(not both, "align_corners and half_pixel_centers exclude each other")
    return resized(node)
