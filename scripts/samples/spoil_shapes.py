"""Makes the two faulty samples from shapes.tflite: shapes_int8.tflite and nan.tflite.

./dev python scripts/samples/spoil_shapes.py
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from train_shapes import examples

import onetui
from onetui.ir import Array, Builder, DType, Graph, Node, Quantization, TensorType, Value, constant
from onetui.ir.numbering import renumbered

FOLDER = Path(__file__).resolve().parents[2] / "samples"
_LAYERS = {"conv_2d": 0, "depthwise_conv_2d": 3, "fully_connected": 0}  # the filters' axis


def _with_graph(model: onetui.Model, graph: Graph) -> onetui.Model:
    return onetui.Model(renumbered(replace(model.module, roots=(graph,))))


def _calibrated(model: onetui.Model) -> dict[int, tuple[float, float]]:
    """Returns the range of every tensor over some drawn shapes."""
    graph = model.module.main
    images = examples(np.random.default_rng(1), 64)[0].transpose(0, 3, 1, 2)
    runs = [model.run({graph.inputs[0].name: image[None]}) for image in images]
    seen = {id: np.stack([run[f"%{id}"] for run in runs]) for id in graph.values}
    return {id: (min(a.min(), 0), max(a.max(), 0)) for id, a in seen.items()}


def _stored(value: Value, scales: Array, axis: int, dtype: type, name: str) -> Value:
    quant = Quantization(scales, axis=axis)
    stored: Array = np.rint(value.array / quant.spread(value.dims)[0]).astype(dtype)
    return constant(stored, quant, name)


def quantized(model: onetui.Model, factors: Mapping[str, float]) -> onetui.Model:
    """Returns the model in int8, with the named tensors' scales multiplied by their factors."""
    ranges, graph = _calibrated(model), model.module.main
    made: dict[int, Value] = {}

    def in_int8(value: Value, quant: Quantization | None = None) -> Value:
        low, high = ranges[value.id]
        scale = (high - low) / 255
        own = Quantization(scale * factors.get(value.name, 1), round(-128 - low / scale))
        made[value.id] = value.with_type(TensorType(DType.I8, value.dims, quant or own))
        return made[value.id]

    def converted(node: Node) -> Node:
        operands = [made.get(value.id, value) for value in node.operands]
        if node.op in _LAYERS:
            (input, weights, bias), axis = operands, _LAYERS[node.op]
            filters = np.moveaxis(weights.array, axis, 0).reshape(bias.dims[0], -1)
            scales = np.abs(filters).max(1) / 127
            layer = node.output.name.split("/")[0]
            operands[1] = _stored(weights, scales, axis, np.int8, f"{layer}/weights")
            operands[2] = _stored(bias, scales * input.scale, 0, np.int32, f"{layer}/bias")
        quant = operands[0].type.quant if node.op in ("transpose", "reshape") else None
        if node.op == "softmax":
            quant = Quantization(1 / 256, -128)
        return Node(node.op, tuple(operands), (in_int8(node.output, quant),), node.attrs)

    inputs, nodes = tuple(map(in_int8, graph.inputs)), tuple(map(converted, graph.nodes))
    return _with_graph(model, Graph(inputs, nodes, nodes[-1].outputs, graph.name))


def normalized_without_epsilon(model: onetui.Model, name: str) -> onetui.Model:
    """Divides each row of the named tensor by its length, which a ReLU can make zero."""
    graph, b = model.module.main, Builder()
    x = next(value for value in graph.values.values() if value.name == name)
    length = b.sqrt(b.sum(b.square(x), [2], keep_dims=True))
    result = b.mul(b.div(x, length), length)
    steps = "square", "sum", "length", "divide", "restore"
    names = {node.output.id: f"norm/{step}" for node, step in zip(b.nodes, steps, strict=True)}
    nodes: list[Node] = []
    for node in graph.nodes:
        inputs = tuple(result if v and v.id == x.id else v for v in node.inputs)
        nodes.append(node.with_values(inputs))
        nodes += b.nodes if node.output.id == x.id else []
    spliced = replace(graph, nodes=tuple(nodes))
    return _with_graph(model, spliced.mapped(lambda v: replace(v, name=names.get(v.id, v.name))))


def main() -> None:
    model = onetui.load(FOLDER / "shapes.tflite").optimize("O1").model
    quantized(model, {"shrink/relu": 1 / 16}).save(FOLDER / "shapes_int8.tflite")
    normalized_without_epsilon(model, "mix/relu").save(FOLDER / "nan.tflite")


if __name__ == "__main__":
    main()
