"""One view of every op of the form `weights · x + bias`, so that a rule covers them all."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from onetui.ir import Array, Node, Value, constant
from onetui.passes.match import Match
from onetui.passes.pattern import Op


class _Layout(NamedTuple):
    weights: int  # operand positions
    bias: int
    channel_axis: int  # of the weights


_LAYOUTS = {
    "conv_2d": _Layout(1, 2, 0),
    "depthwise_conv_2d": _Layout(1, 2, 3),
    "fully_connected": _Layout(1, 2, 0),
    "transpose_conv": _Layout(1, 3, 0),
}


def Weighted(name: str) -> Op:
    return Op(" ".join(_LAYOUTS), name=name)


@dataclass(frozen=True)
class Layer:
    """Its methods build the changed layer, with the match's root's fused activation."""

    m: Match
    node: Node

    @property
    def _layout(self) -> _Layout:
        return _LAYOUTS[self.node.op]

    @property
    def weights(self) -> Value:
        return self.node.input(self._layout.weights)

    @property
    def bias(self) -> Value | None:
        return self.node.optional(self._layout.bias)

    def per_channel(self, value: Value) -> Array:
        """A constant that broadcasts over the result, as one number for each output channel."""
        channels = self.m.size(self.weights, self._layout.channel_axis)
        fits = value.rank <= self.node.output.rank and value.type.size in (1, channels)
        self.m.require(
            fits and value.dims[-1:] in ((), (value.type.size,)),
            f"{value} is not one number for each output channel",
        )
        self.m.require(np.isfinite(value.array).all(), f"{value} is not finite")
        return np.broadcast_to(value.array.reshape(-1), channels)

    def scaled(self, factors: Array) -> Value:
        self.m.require(self.weights.dtype is self.node.output.dtype, "the weights are not floats")
        shape = [-1 if i == self._layout.channel_axis else 1 for i in range(self.weights.rank)]
        weights = constant(self.weights.array * factors.reshape(shape))
        bias = self.bias and constant(self.bias.array.reshape(-1) * factors)
        return self._with(weights, bias)

    def shifted(self, offsets: Array) -> Value:
        bias = self.bias.array.reshape(-1) + offsets if self.bias else offsets.copy()
        return self._with(self.weights, constant(bias))

    def _with(self, weights: Value, bias: Value | None) -> Value:
        inputs = [self.node.optional(index) for index in range(self._layout.bias)]
        inputs[self._layout.weights] = weights
        if bias or len(self.node.inputs) > len(inputs):
            inputs.append(bias)
        return self.m.rebuild(self.node, *inputs, act=self.m.root["act"])
