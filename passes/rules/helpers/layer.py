"""One view of every op of the form `weights · x + bias`, so that a rule covers them all."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from onetui.ir import Array, Node, Value, constant
from onetui.passes.engine.match import Match
from onetui.passes.engine.pattern import Op
from onetui.passes.rules.helpers.idioms import activated, along_axis, combined


class _Layout(NamedTuple):
    bias: int | None  # its position among the operands; the weights' is always 1
    channel_axis: int | None  # of the weights; None where they are one number for each channel
    takes_activation: bool = True


_LAYOUTS: Mapping[str, _Layout] = {
    "conv_2d": _Layout(2, 0),
    "conv_3d": _Layout(2, 4),
    "depthwise_conv_2d": _Layout(2, 3),
    "fully_connected": _Layout(2, 0),
    "transpose_conv": _Layout(3, 0, takes_activation=False),  # older runtimes ignore it
    "instance_norm": _Layout(2, None),
    "rms_norm": _Layout(None, None, takes_activation=False),
}


def Weighted(name: str) -> Op:
    return Op(" ".join(_LAYOUTS), name=name)


@dataclass(frozen=True)
class EditableLayer:
    """A layer with changes pending. Nothing is added to the graph until it is `built`."""

    m: Match
    node: Node
    weights: Value
    bias: Value | None

    @staticmethod
    def of(m: Match, node: Node) -> EditableLayer:
        weights, position = node.input(1), _LAYOUTS[node.op].bias
        floats = weights.dtype.kind == "f" and weights.dtype is node.output.dtype
        m.require(floats, f"the weights of {node} are {weights.dtype}")
        plain = node.attrs.get("weights_format", "default") == "default"
        m.require(plain, f"the weights of {node} are shuffled")
        return EditableLayer(m, node, weights, node.optional(position) if position else None)

    @property
    def _layout(self) -> _Layout:
        return _LAYOUTS[self.node.op]

    def per_channel(self, value: Value) -> Array:
        """A constant that broadcasts over the result, as one number for each output channel."""
        result = self.node.output
        channels_first = self.node.op == "instance_norm" and result.rank == 3
        return along_axis(self.m, value, result, 1 if channels_first else -1)

    def scaled(self, factors: Array) -> EditableLayer:
        weights, axis = self.weights.array, self._layout.channel_axis
        if axis is None:
            weights, axis = weights.reshape(-1), 0
        spread = factors.reshape([-1 if i == axis else 1 for i in range(weights.ndim)])
        bias = self.bias and combined(self.m, np.multiply, self.bias.array.reshape(-1), factors)
        return replace(self, weights=combined(self.m, np.multiply, weights, spread), bias=bias)

    def shifted(self, offsets: Array) -> EditableLayer:
        self.m.require(self._layout.bias, f"{self.node} takes no bias")
        if self.bias is None:
            return replace(self, bias=constant(offsets))
        return replace(self, bias=combined(self.m, np.add, self.bias.array.reshape(-1), offsets))

    def built(self, act: str = "none") -> Value:
        inputs = list(self.node.inputs)
        inputs[1] = self.weights
        if self.bias and (position := self._layout.bias):
            inputs[position:] = [self.bias]
        if self._layout.takes_activation:
            return self.m.rebuild(self.node, *inputs, act=act)
        return activated(self.m, self.m.rebuild(self.node, *inputs), act)
