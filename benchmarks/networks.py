"""Writes float ONNX models layer by layer, with random weights."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET = 23


class Tensor(NamedTuple):
    name: str
    shape: tuple[int, ...]


class Network:
    def __init__(self) -> None:
        self.graph = onnx.GraphProto(name="network")
        self._rng = np.random.default_rng(0)
        self._types: dict[str, onnx.TypeProto] = {}
        self._small: dict[str, onnx.TensorProto] = {}  # constants that may decide a shape

    def _declare(self, type: onnx.TypeProto, name: str = "") -> Tensor:
        name = name or f"t{len(self._types)}"
        self._types[name] = type
        return Tensor(name, tuple(dim.dim_value for dim in type.tensor_type.shape.dim))

    def describe(self, x: Tensor) -> onnx.ValueInfoProto:
        return helper.make_value_info(x.name, self._types[x.name])

    def input(self, *shape: int) -> Tensor:
        x = self._declare(helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, shape))
        self.graph.input.append(self.describe(x))
        return x

    def constant(self, value: Any) -> Tensor:
        array = np.asarray(value)
        proto = numpy_helper.from_array(array.astype("f4") if array.dtype.kind == "f" else array)
        x = self._declare(helper.make_tensor_type_proto(proto.data_type, array.shape))
        proto.name = x.name
        self.graph.initializer.append(proto)
        if array.size <= 8:
            self._small[x.name] = proto
        return x

    def weights(self, *shape: int) -> Tensor:
        """Scaled so that activations neither overflow nor become subnormal."""
        return self.constant(self._rng.normal(0, math.prod(shape[1:]) ** -0.5, shape))

    def _node(self, op: str, operands: tuple[Any, ...], count: int, **attrs: Any) -> list[Tensor]:
        given = [x if isinstance(x, Tensor) else self.constant(x) for x in operands]
        names = [f"t{len(self._types) + i}" for i in range(count)]
        node = helper.make_node(op, [x.name for x in given], names, **attrs)
        self.graph.node.append(node)
        known = {x.name: self._types[x.name] for x in given if x.name}
        schema = onnx.defs.get_schema(op, OPSET)
        types = onnx.shape_inference.infer_node_outputs(schema, node, known, self._small)
        # An op that is defined by a function has no inference. Those used here keep the type.
        return [self._declare(types.get(name, known[given[0].name]), name) for name in names]

    def op(self, op: str, *operands: Any, **attrs: Any) -> Tensor:
        """Operands that are not tensors become constants."""
        return self._node(op, operands, 1, **attrs)[0]

    def conv(self, x: Tensor, width: int, side: int = 1, stride: int = 1, group: int = 1) -> Tensor:
        axes = len(x.shape) - 2
        weights = self.weights(width, x.shape[1] // group, *[side] * axes)
        window = {"strides": [stride] * axes, "pads": [side // 2 * (side % 2)] * 2 * axes}
        return self.op("Conv", x, weights, self.weights(width), group=group, **window)

    def depthwise(self, x: Tensor, side: int, stride: int = 1) -> Tensor:
        return self.conv(x, x.shape[1], side, stride, group=x.shape[1])

    def linear(self, x: Tensor, width: int) -> Tensor:
        product = self.op("MatMul", x, self.weights(x.shape[-1], width))
        return self.op("Add", product, self.weights(width))

    def layer_norm(self, x: Tensor) -> Tensor:
        width = x.shape[-1]
        return self.op("LayerNormalization", x, self.weights(width), self.weights(width))

    def silu(self, x: Tensor) -> Tensor:
        return self.op("Mul", x, self.op("Sigmoid", x))

    def doubled(self, x: Tensor, mode: str) -> Tensor:
        return self.op("Resize", x, Tensor("", ()), [1.0, 1.0, 2.0, 2.0], mode=mode)

    def reshape(self, x: Tensor, *shape: int) -> Tensor:
        return self.op("Reshape", x, shape)

    def transpose(self, x: Tensor, *axes: int) -> Tensor:
        return self.op("Transpose", x, perm=axes)

    def slice(self, x: Tensor, axis: int, start: int, end: int) -> Tensor:
        return self.op("Slice", x, [start], [end], [axis])

    def split(self, x: Tensor, count: int) -> list[Tensor]:
        return self._node("Split", (x,), count, axis=1, num_outputs=count)


def serialized(build: Callable[[Network], list[Tensor]]) -> bytes:
    network = Network()
    network.graph.output.extend(map(network.describe, build(network)))
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(network.graph, opset_imports=opsets, ir_version=11).SerializeToString()
