"""Writes shapes.onnx: the weights of shapes.tflite, as a channels-first framework exports them.

./dev python scripts/samples/export_shapes.py
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from train_shapes import BLOCKS, CLASSES, EPSILON, SIDE

import onetui
from onetui.ir import Array


def export(weights: dict[str, Array]) -> onnx.ModelProto:
    nodes, stored = list[onnx.NodeProto](), list[TensorProto]()

    def store(name: str, array: Any) -> str:
        stored.append(numpy_helper.from_array(np.asarray(array, np.float32), name))
        return name

    def add(op: str, result: str, *operands: str, **attrs: Any) -> str:
        nodes.append(helper.make_node(op, operands, [result], f"{result}/{op}", **attrs))
        return result

    x, limits = "image", (store("zero", 0), store("six", 6))
    for block in BLOCKS:
        name, (before, after) = block.name, block.padding[1]
        order = (3, 0, 1, 2) if block.depthwise else (0, 3, 1, 2)
        x = add(
            "Conv",
            f"{name}/conv",
            x,
            store(f"{name}/weights", weights[f"{name}/weights"].transpose(order)),
            group=block.filters if block.depthwise else 1,
            pads=[before, before, after, after],
            strides=[block.stride] * 2,
        )
        # shapes.tflite keeps a batch norm's scale and shift, so the moments here are neutral.
        norm = {
            "scale": weights[f"{name}/bn/scale"],
            "shift": weights[f"{name}/bn/shift"],
            "mean": np.zeros(block.filters),
            "variance": np.full(block.filters, 1 - EPSILON),
        }
        parts = (store(f"{name}/bn/{part}", array) for part, array in norm.items())
        x = add("BatchNormalization", f"{name}/bn", x, *parts, epsilon=EPSILON)
        x = add("Clip", f"{name}/relu", x, *limits)
    x = add("Flatten", "flatten", add("GlobalAveragePool", "pool", x))
    dense = (store(name, weights[name]) for name in ("dense/weights", "dense/bias"))
    x = add("Softmax", "probabilities", add("Gemm", "logits", x, *dense, transB=1))
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, (1, 3, SIDE, SIDE))
    result = helper.make_tensor_value_info(x, TensorProto.FLOAT, (1, len(CLASSES)))
    graph = helper.make_graph(nodes, "main", [image], [result], stored)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {"labels": "\n".join(CLASSES)})
    return model


def main() -> None:
    folder = Path(__file__).resolve().parents[2] / "samples"
    values = onetui.load(folder / "shapes.tflite").module.main.values.values()
    model = export({value.name: value.array for value in values if value.constant})
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, folder / "shapes.onnx")


if __name__ == "__main__":
    main()
