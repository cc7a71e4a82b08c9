"""Which nodes a schema has an operator for. The writer refuses all others."""

from __future__ import annotations

import functools
from dataclasses import replace

import numpy as np

from onetui.formats.tflite import options
from onetui.formats.tflite.schema import Schema
from onetui.ir import DType, Error, Graph, Module, Node, Quantization, constant
from onetui.ir.numbering import Numbering


def obstacle(target: Schema, node: Node) -> str | None:
    """Returns why a format cannot hold a node, or None. Its subgraphs are not checked."""
    node = _with_custom_erf(target, node)
    if target.op_number(node.op) is None:
        return f".{target.name} has no such op"
    for value in (*node.operands, *node.outputs):
        if value.dtype not in target.dtype_numbers:
            return f".{target.name} cannot hold {value}, which is {value.dtype}"
    try:
        options.to_options(target, node, lambda id: 0)
    except Error as error:
        return str(error)
    return None


def as_operators(target: Schema, module: Module) -> Module:
    """Returns the module with each node in the form of its one operator."""
    numbering = Numbering(module)

    def operator(node: Node) -> Node:
        if reason := obstacle(target, node):
            raise Error(f"{node.title}: {reason}")
        stored = _with_required_fields(_with_custom_erf(target, node))
        return numbering.node(stored).with_graphs(operators)

    @functools.cache
    def operators(graph: Graph) -> Graph:
        return replace(graph, nodes=tuple(map(operator, graph.nodes)))

    return replace(module, roots=tuple(map(operators, module.roots)))


def _with_custom_erf(target: Schema, node: Node) -> Node:
    """Replaces `erf` by the custom op Erf, which ONE's tools know and LiteRT does not."""
    if node.op != "erf" or target.name == "tflite" or node.input(0).dtype is not DType.F32:
        return node
    from flatbuffers import flexbuffers

    return replace(node, op="custom.Erf", attrs={"options": bytes(flexbuffers.Dumps({"T": 0}))})


def _with_required_fields(node: Node) -> Node:
    """Gives a new convolution the bias and the depth multiplier that LiteRT requires."""
    if node.version is not None or node.op not in ("conv_2d", "depthwise_conv_2d"):
        return node
    input, weights = node.optional(0), node.optional(1)
    if not input or not weights or not weights.type.is_static or weights.rank != 4:
        return node
    filters = weights.dims[0 if node.op == "conv_2d" else 3]
    channels = (input.type.shape or (0,))[-1]
    if node.op == "depthwise_conv_2d" and isinstance(channels, int) and channels:
        node = replace(node, attrs={**node.attrs, "depth_multiplier": filters // channels})
    if node.optional(2):
        return node
    dtype, quant = input.dtype, None
    if input.type.is_quantized and weights.type.quant:
        dtype = DType.I64 if dtype is DType.I16 else DType.I32
        if node.attrs.get("quantized_bias_type", DType.F32) is not DType.F32:
            dtype = node["quantized_bias_type"]
        quant = Quantization(np.float32(input.scale) * weights.type.quant.scales)
    return node.with_values((input, weights, constant(np.zeros(filters, dtype.numpy), quant)))
