"""One view of every op of the form `weights · x + bias`, so that a rule covers them all."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from onetui.ir import Array, Node, Value, constant
from onetui.ir.declaration import OpsWith
from onetui.ir.traits import Weights
from onetui.passes.engine.match import Match
from onetui.passes.engine.pattern import Op
from onetui.passes.rules.helpers.idioms import activated, along_axis, combined, require_small_offset


def Weighted(name: str) -> Op:
    return Op(OpsWith(lambda traits: traits.weights), name=name)


def _slots(node: Node) -> Weights:
    assert node.traits.weights is not None
    return node.traits.weights


class EditableLayer(NamedTuple):
    """A layer with changes pending. Nothing is added to the graph until it is `built`."""

    m: Match
    node: Node
    weights: Value
    bias: Value | None

    @staticmethod
    def of(m: Match, node: Node) -> EditableLayer:
        weights, position = node.input(_slots(node).weights), _slots(node).bias
        floats = weights.dtype.kind == "f" and weights.dtype is node.output.dtype
        m.require(floats, f"the weights of {node} are {weights.dtype}")
        plain = node.attrs.get("weights_format", "default") == "default"
        m.require(plain, f"the weights of {node} are shuffled")
        return EditableLayer(m, node, weights, node.optional(position) if position else None)

    def per_channel(self, value: Value) -> Array:
        """Returns a constant that broadcasts over the result as one number per output channel."""
        result = self.node.output
        channels_first = self.node.op == "instance_norm" and result.rank == 3
        return along_axis(self.m, value, result, 1 if channels_first else -1)

    def scaled(self, factors: Array) -> EditableLayer:
        weights, axis = self.weights.array, _slots(self.node).channel_axis
        if axis is None:
            weights, axis = weights.reshape(-1), 0
        spread = factors.reshape([-1 if i == axis else 1 for i in range(weights.ndim)])
        if self.bias:
            require_small_offset(self.m, self.bias.array, f"the bias of {self.node}")
        bias = self.bias and combined(self.m, np.multiply, self.bias.array.reshape(-1), factors)
        return self._replace(weights=combined(self.m, np.multiply, weights, spread), bias=bias)

    def shifted(self, offsets: Array) -> EditableLayer:
        self.m.require(_slots(self.node).bias, f"{self.node} takes no bias")
        require_small_offset(self.m, offsets, "the offset")
        if self.bias is None:
            return self._replace(bias=constant(offsets))
        return self._replace(bias=combined(self.m, np.add, self.bias.array.reshape(-1), offsets))

    def built(self, act: str = "none") -> Value:
        inputs = list(self.node.inputs)
        inputs[_slots(self.node).weights] = self.weights
        if self.bias and (position := _slots(self.node).bias):
            inputs[position:] = [self.bias]
        if self.node.traits.fuses_activation:
            return self.m.rebuild(self.node, *inputs, act=act)
        return activated(self.m, self.m.rebuild(self.node, *inputs), act)
