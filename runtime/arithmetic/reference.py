"""The rounding of LiteRT's reference kernels. Other arithmetics override parts of it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from onetui.ir import DType, Node
from onetui.ir.declaration import Expansion
from onetui.runtime.arithmetic.breakdown import CalculationStep, integer_steps
from onetui.runtime.arithmetic.rounding import Rounding, output_stage


class Arithmetic:
    """Decides how each op rounds. Both `bind` and the calculation breakdown use it."""

    name = "reference"

    def __str__(self) -> str:
        return self.name

    def expansion(self, node: Node) -> Expansion | None:
        """Returns simpler ops to run in place of a node whose kernel rounds in another way."""
        return None

    def layer_rounding(self, node: Node) -> Rounding:
        """Returns how a convolution, a dense layer or a matrix product rounds."""
        if node.op == "batch_matmul":
            is_wide = node.input(0).dtype is DType.I16
            mode = "short_multiplier" if is_wide else "fixed_point"
            return Rounding(mode, node["asymmetric_quantize_inputs"])
        if node.op == "fully_connected":
            return _dense_rounding(node)
        return _convolution_rounding(node)

    def breakdown(
        self, node: Node, total: int, bias: int, weight_scale: float
    ) -> Iterator[CalculationStep]:
        """Yields the steps from an integer layer's sum of products to the element it stores."""
        mode, scales = self.layer_rounding(node).mode, np.array([weight_scale], np.float32)
        stage = output_stage(node.input(0), scales, node.output, node["act"], mode)
        return integer_steps(node, total, bias, weight_scale, stage)


def _dense_rounding(node: Node) -> Rounding:
    if node["weights_format"] == "shuffled4x16int8":
        return Rounding("fixed_point")
    if node.input(1).dtype is DType.I16:
        return Rounding("short_multiplier")
    return Rounding("float64", node["asymmetric_quantize_inputs"])


def _convolution_rounding(node: Node) -> Rounding:
    slots = node.traits.weights
    assert slots is not None and slots.bias is not None
    input, bias = node.input(slots.input), node.optional(slots.bias)
    is_wide = input.dtype is DType.I16
    if is_wide and node.op != "depthwise_conv_2d":
        is_wide = (bias.dtype if bias else node["quantized_bias_type"]) is not DType.I32
    # Only conv_2d quantizes a float input symmetrically, and only if its filters share one scale.
    quant = node.input(slots.weights).type.quant
    has_one_scale = quant is None or len(set(quant.scales.tolist())) <= 1
    asymmetric = node.op != "conv_2d" or not has_one_scale
    return Rounding("short_multiplier" if is_wide else "fixed_point", asymmetric)
