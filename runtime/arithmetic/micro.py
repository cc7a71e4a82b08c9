"""The rounding of TFLite Micro's portable kernels, where it differs from LiteRT's reference."""

from __future__ import annotations

from onetui.ir import DType, Node
from onetui.runtime.arithmetic.reference import Arithmetic
from onetui.runtime.arithmetic.rounding import Rounding


class MicroArithmetic(Arithmetic):
    name = "tflite-micro"

    def layer_rounding(self, node: Node) -> Rounding:
        if node.op != "fully_connected" or node.input(0).dtype.kind == "f":
            return super().layer_rounding(node)
        bias = node.optional(2)
        has_wide_sums = node.input(0).dtype is DType.I16 and not (bias and bias.dtype is DType.I32)
        return Rounding("short_multiplier" if has_wide_sums else "fixed_point")
