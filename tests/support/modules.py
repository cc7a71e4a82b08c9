"""A small model with scopes and source lines, as PyTorch's exporter writes them."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

WIDTH = 8


def save_layers(path, count, with_metadata=True):
    """Each layer has a norm of three ops, an MLP of three, and a residual addition."""
    rng, nodes, weights = np.random.default_rng(0), [], []

    def add(op, inputs, module, line):
        name = f"val_{len(nodes)}"
        nodes.append(node := helper.make_node(op, inputs, [name]))
        if with_metadata:
            stack = (
                f'File "net/model.py", line {line}, in forward\n    x = step_{line}(x)\n'
                '  File "site/torch/nn/modules/linear.py", line 134, in forward\n    return y'
            )
            scopes = repr(["", "model", module, name])
            node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=scopes)
            node.metadata_props.add(key="pkg.torch.onnx.stack_trace", value=stack)
        else:
            node.name = f"/{module.replace('.', '/').replace('layers/', 'layers.')}/{op}_{name}"
        return name

    def weight(*shape):
        array = rng.normal(0, 0.3, shape).astype(np.float32)
        weights.append(numpy_helper.from_array(array, f"w{len(weights)}"))
        return weights[-1].name

    x = "x"
    for index in range(count):
        layer = f"model.layers.{index}"
        y = add("Tanh", [x], f"{layer}.norm", 10)
        y = add("Sin", [y], f"{layer}.norm", 11)
        y = add("Abs", [y], f"{layer}.norm", 12)
        y = add("MatMul", [y, weight(WIDTH, WIDTH)], f"{layer}.mlp.up", 20)
        y = add("Relu", [y], f"{layer}.mlp.act", 21)
        y = add("MatMul", [y, weight(WIDTH, WIDTH)], f"{layer}.mlp.down", 22)
        x = add("Add", [x, y], layer, 30)
    ends = (helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [1, WIDTH]) for n in ("x", x))
    graph = helper.make_graph(nodes, "net", [next(ends)], [next(ends)], weights)
    opsets = [helper.make_opsetid("", 18)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return path
