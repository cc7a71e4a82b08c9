"""The Fourier transform."""

from __future__ import annotations

from onetui.ir.declaration import always, op
from onetui.ir.dtypes import DType
from onetui.ir.errors import require
from onetui.ir.graph import Node
from onetui.ir.types import Shape


@op(
    "rfft2d",
    "input:floating lengths:integral",
    "The Fourier transform over the last two axes, cut or padded with zeros to [height, width].",
    "y[…,u,v] = Σ x[…,h,w]·exp(−2πi·(u·h / height + v·w / width)) for v ≤ width / 2",
    result=always(DType.C64),
)
def rfft2d(node: Node) -> Shape:
    dims, lengths = node.input(0).dims, node.input(1).ints
    require(len(dims) >= 2, "the input must have at least 2 dimensions")
    require(len(lengths) == 2 and min(lengths) > 0, f"{lengths} is not two positive lengths")
    return (*dims[:-2], lengths[0], lengths[1] // 2 + 1)
