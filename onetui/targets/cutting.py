"""Makes the file that another tool is asked about, and finds our ops in its answer."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from onetui.formats import write_module
from onetui.ir import Graph, Module, Node, Value
from onetui.ir.errors import Error, FileError


def tensor_name(value: Value) -> str:
    """Returns the value's name in such a file. A model's own names may be missing or repeated."""
    return f"onetui{value.id}"


def with_ids(message: str) -> str:
    """Returns a tool's message on one line, with ids such as %12 in place of those names."""
    return re.sub(r"onetui(\d+)\w*", r"%\1", " ".join(message.split()))


def cut(graph: Graph, refused: Collection[Node]) -> Graph:
    """Returns the graph without the refused ops, and without the ops that call any of them.

    What the missing ops read becomes an output and what they compute becomes an input, so the
    other ops keep their neighbours.
    """
    gone = {node for node in graph.nodes if node in refused or _calls(node, refused)}
    if not gone:
        return graph
    kept = tuple(node for node in graph.nodes if node not in gone)
    read = {value.id for node in kept for value in node.operands}
    made = {value.id for node in kept for value in node.outputs}
    missing = [node for node in graph.nodes if node in gone]
    inputs = [*graph.inputs, *(value for node in missing for value in node.outputs)]
    outputs = [*graph.outputs, *(value for node in missing for value in node.operands)]
    return replace(graph, inputs=_among(inputs, read), nodes=kept, outputs=_among(outputs, made))


def _calls(node: Node, refused: Collection[Node]) -> bool:
    called = (graph for callee in node.graphs for graph in callee.walk())
    return any(inner in refused for graph in called for inner in graph.nodes)


def _among(values: Iterable[Value], ids: Collection[int]) -> tuple[Value, ...]:
    return tuple({value.id: value for value in values if value.id in ids}.values())


def write_graphs(roots: Iterable[Graph], path: Path) -> None:
    """Writes the graphs and those that they call, with each tensor named by `tensor_name`."""
    module = Module(tuple(roots))
    named = functools.cache(lambda value: replace(value, name=tensor_name(value)))
    module = module.with_graphs({id: graph.mapped(named) for id, graph in module.graphs.items()})
    try:
        write_module(module, path)
    except FileError as error:
        raise Error(f"the model cannot be written as a .tflite file: {error.cause}") from None


def partition(graph: Graph, inputs: Collection[str], outputs: Collection[str]) -> set[Node]:
    """Returns the ops that a delegate replaced by one op with the tensors of these names."""
    border = {*inputs, *outputs}

    def any_in(values: Iterable[Value], names: Collection[str]) -> bool:
        return any(tensor_name(value) in names for value in values)

    found = _connected(graph, [n for n in graph.nodes if any_in(n.outputs, outputs)], border)
    # An assignment to a variable leads to no output. It belongs here if it needs nothing else.
    for node in graph.nodes:
        if not node.outputs and node not in found and any_in(node.operands, inputs):
            part = _connected(graph, [node], border)
            made = {tensor_name(value) for each in part for value in each.outputs}
            read = {tensor_name(value) for each in part for value in each.operands}
            if read <= made | border and made.isdisjoint(inputs):
                found |= part
    return found


def _connected(graph: Graph, start: Iterable[Node], border: Collection[str]) -> set[Node]:
    """Returns the ops that can be reached from `start` without crossing the border."""
    pending = list(start)
    found = set(pending)
    while pending:
        node = pending.pop()
        for value in (*node.operands, *node.outputs):
            if value.id in graph.producers and tensor_name(value) not in border:
                new = {graph.producers[value.id], *graph.consumers[value.id]} - found
                found |= new
                pending += new
    return found
