"""The Fourier transform."""

from __future__ import annotations

import math

from onetui.ir import DType, Node
from onetui.ir.limits import require_table
from onetui.kernels_cy.fourier import RealFourier
from onetui.runtime.binding import Binding, Native, kernel


@kernel("rfft2d", on=(DType.F32,))
def rfft2d(node: Node) -> Binding:
    *outer, rows, columns = node.input(0).dims
    require_table(sum(node.input(1).ints))
    return Native(RealFourier(math.prod(outer), rows, columns, *node.input(1).ints))
