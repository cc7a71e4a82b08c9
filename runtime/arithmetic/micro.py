"""How the layers of TFLite Micro round. Its other ops are in `runtime/bindings/micro.py`."""

from __future__ import annotations

from onetui.ir import DType, Node, Value
from onetui.runtime.arithmetic.reference import Arithmetic
from onetui.runtime.arithmetic.rounding import Rounding


class MicroArithmetic(Arithmetic):
    name = "tflite-micro"

    def layer_rounding(self, node: Node) -> Rounding:
        if node.op == "fully_connected" and node.input(0).dtype.kind != "f":
            return dense_rounding(node.input(0), node.optional(2))
        return super().layer_rounding(node)


def dense_rounding(input: Value, bias: Value | None) -> Rounding:
    has_wide_sums = input.dtype is DType.I16 and not (bias and bias.dtype is DType.I32)
    return Rounding("short_multiplier" if has_wide_sums else "fixed_point")
