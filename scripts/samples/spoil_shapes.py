"""Makes the samples that come from shapes.tflite: its faulty forms, and drawings to calibrate on.

./dev python scripts/samples/spoil_shapes.py
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from train_shapes import CLASSES, SIDE, draw, examples

import onetui
from onetui.ir import Builder, Graph, Node
from onetui.ir.numbering import renumbered
from onetui.ir.quantization import held_range
from onetui.passes.quantize.equalizing import scaled_node

FOLDER = Path(__file__).resolve().parents[2] / "samples"
_DRAWINGS_PER_CLASS = 8


def _with_graph(model: onetui.Model, graph: Graph) -> onetui.Model:
    return onetui.Model(renumbered(replace(model.module, roots=(graph,))))


def with_scaled_ranges(model: onetui.Model, factors: Mapping[str, float]) -> onetui.Model:
    """Returns the model in int8, with the named tensors' ranges multiplied by their factors."""
    images = examples(np.random.default_rng(1), 64)[0].transpose(0, 3, 1, 2)
    quantize = functools.partial(
        model.quantize, {"image": images}, fast=True, input_type="int8", output_type="int8"
    )
    right = quantize().model.module
    ranges = {}
    for name, factor in factors.items():
        low, high = held_range(right.find_tensor(name).type)
        ranges[name] = low * factor, high * factor
    return onetui.Model(renumbered(quantize(ranges=ranges).model.module))


def with_uneven_channels(model: onetui.Model, name: str, factor: float) -> onetui.Model:
    """Shrinks all channels of a layer but its first, as batch norm can. The outputs stay."""
    graph, result = model.module.main, model.module.find_tensor(name)
    factors = np.full(result.dims[-1], 1 / factor, np.float32)
    factors[0] = 1
    nodes = tuple(scaled_node(node, {result.id: factors}) for node in graph.nodes)
    return _with_graph(model, replace(graph, nodes=nodes))


def save_drawings(folder: Path) -> None:
    rng = np.random.default_rng(2)
    for name in CLASSES:
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in range(1, _DRAWINGS_PER_CLASS + 1):
            image = draw(rng, name).resize((SIDE, SIDE), Image.Resampling.BILINEAR)
            image.save(folder / name / f"{name}_{number}.png", optimize=True)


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
    save_drawings(FOLDER / "drawings")
    with_uneven_channels(model, "mix/relu", 300).save(FOLDER / "shapes_uneven.tflite")
    with_scaled_ranges(model, {}).save(FOLDER / "shapes_quantized.tflite")
    with_scaled_ranges(model, {"shrink/relu": 1 / 16}).save(FOLDER / "shapes_int8.tflite")
    normalized_without_epsilon(model, "mix/relu").save(FOLDER / "nan.tflite")


if __name__ == "__main__":
    main()
