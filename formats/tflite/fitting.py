"""Fits a module to a format: a node that it cannot hold is decomposed, or refused by name."""

from __future__ import annotations

import functools
from dataclasses import replace

import numpy as np

from onetui.formats.tflite import options
from onetui.formats.tflite.crops import cropped_afterwards, crops_too_far
from onetui.formats.tflite.schema import Schema, schema
from onetui.ir import (
    Builder,
    DType,
    Error,
    Graph,
    Module,
    Node,
    NotKnown,
    Quantization,
    Value,
    constant,
)
from onetui.ir.builder import expansion
from onetui.ir.declaration import Expansion
from onetui.ir.inference import refined
from onetui.ir.numbering import Numbering
from onetui.ir.verifier import node_problem


def can_hold(format: str, node: Node) -> bool:
    """Whether a "tflite", "circle" or "recipe" file can hold a node as it is."""
    return obstacle(schema(format), node) is None and not _is_refused(format, node)


def _is_refused(format: str, node: Node) -> bool:
    """Whether the file could spell the node, but its run time would not take it."""
    return format == "tflite" and crops_too_far(node)


def decomposition(node: Node) -> Expansion | None:
    return cropped_afterwards if crops_too_far(node) else node.decl.expand if node.decl else None


def obstacle(target: Schema, node: Node) -> str | None:
    """Why a format cannot hold a node as it is. The graphs that it calls are not looked into."""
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


def fitted(target: Schema, module: Module) -> Module:
    """The module in nodes that the format holds. Results keep their names."""
    fitter = _Fitter(target, module)
    return replace(module, roots=tuple(map(fitter.graph, module.roots)))


class _Fitter:
    def __init__(self, target: Schema, module: Module) -> None:
        self.target = target
        self.numbering = Numbering(module)
        self.graph = functools.cache(self._graph)

    def _graph(self, graph: Graph) -> Graph:
        nodes: list[Node] = []
        changed: dict[int, Value] = {}
        outputs = {value.id for value in graph.outputs}

        def current(value: Value) -> Value:
            while (later := changed.get(value.id, value)) is not value:
                value = later
            return value

        def add(node: Node) -> None:
            node = _respelled(self.target, node.mapped(current))
            reason = obstacle(self.target, node)
            # A node that came from a file is saved as it was, even if it cannot run.
            if reason is None and (node.version or not _is_refused(self.target.name, node)):
                nodes.append(self.numbering.node(_completed(node)).with_graphs(self.graph))
                return
            if decomposition(node) is None:
                raise Error(f"{title(node)}: {reason}")
            try:
                if why := node_problem(node):
                    raise Error(why)
                steps, results = _spliced(node, outputs)
                changed.update({id: self.numbering.value(v) for id, v in results.items()})
            except (Error, ValueError) as error:
                static = all(value.type.is_static for value in node.operands)
                open_ = isinstance(error, NotKnown) and (error.value or not static)
                advice = "; pin the inputs' shapes (--shape) and optimize first" if open_ else ""
                raise Error(f"{title(node)} cannot be decomposed: {error}{advice}") from error
            for step in steps:
                try:
                    add(self.numbering.node(step))
                except Error as error:
                    raise Error(f"{title(node)} needs {error}") from error

        for node in graph.nodes:
            add(node)
        return replace(graph, nodes=tuple(nodes), outputs=tuple(map(current, graph.outputs)))


def title(node: Node) -> str:
    name = node.name or (node.outputs[0].name if node.outputs else "")
    return f"{node} ({name})" if name else str(node)


def _spliced(node: Node, graph_outputs: set[int]) -> tuple[list[Node], dict[int, Value]]:
    """A node's expansion, and by id what stands for each of the node's results from now on."""
    graph = expansion(node, decomposition(node))
    if len(graph.outputs) < len(node.outputs):
        raise Error(f"it gives {len(graph.outputs)} results, not {len(node.outputs)}")
    renamed: dict[int, Value] = {}
    results: dict[int, Value] = {}
    copies = Builder()
    for old, new in zip(node.outputs, graph.outputs, strict=False):
        type = refined(old.type, new.type)
        if new.constant:
            results[old.id] = Value(old.id, type, old.name, new.constant)
            continue
        if new.id in renamed or new.id not in graph.producers:
            if old.id not in graph_outputs:
                results[old.id] = renamed.get(new.id, new)
                continue
            # An output needs a tensor of its own, to bear its name.
            sizes = np.array(new.dims, np.int32) if new.type.is_static else copies.shape(new)
            new = copies.reshape(new, sizes)
        results[old.id] = renamed[new.id] = old.with_type(type)
    steps = (*graph.nodes, *copies.nodes)
    return [step.mapped(lambda value: renamed.get(value.id, value)) for step in steps], results


def _respelled(target: Schema, node: Node) -> Node:
    """ONE's tools know TensorFlow's Erf as a custom op; LiteRT does not."""
    if node.op != "erf" or target.name == "tflite" or node.input(0).dtype is not DType.F32:
        return node
    from flatbuffers import flexbuffers

    return replace(node, op="custom.Erf", attrs={"options": bytes(flexbuffers.Dumps({"T": 0}))})


def _completed(node: Node) -> Node:
    """A new convolution with what LiteRT requires but onetui does without."""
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
