"""Prints a module as IR text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from onetui.ir.graph import Graph, Node, Value
from onetui.ir.module import Module
from onetui.ir.sparsity import SparseConstant
from onetui.ir.text import literals
from onetui.ir.text.literals import attribute, quoted, word
from onetui.ir.text.options import node_attribute


def to_text(
    module: Module, *, weights: bool = False, notes: Mapping[Node, str] | None = None
) -> str:
    """Returns text that `parse` reads back. Long data is written `...` unless `weights` is set.

    Nodes' metadata and origins are only written with `weights`. `notes` gives a comment for a
    node's line.
    """
    lines = [f"onetui-ir {literals.VERSION}"]
    lines += (f"property {word(k)} = {attribute(v, weights)}" for k, v in module.properties.items())
    lines += (f"metadata {quoted(k)} = {attribute(v, weights)}" for k, v in module.metadata)
    lines += (
        f"signature {quoted(s.key)} @{s.graph} {attribute(s.inputs)} {attribute(s.outputs)}"
        for s in module.signatures
    )
    others = (graph for graph in module.graphs.values() if graph.id != module.main.id)
    for graph in (module.main, *others):
        lines += ("", *_graph(graph, weights, notes or {}))
    return "\n".join(lines) + "\n"


def _named(value: Value) -> str:
    return f"{value} {quoted(value.name)}" if value.name else str(value)


def _typed(value: Value, weights: bool = True) -> str:
    return f"{_named(value)}: {literals.tensor_type(value.type, weights)}"


def _graph(graph: Graph, weights: bool, notes: Mapping[Node, str]) -> Iterator[str]:
    name = f" {quoted(graph.name)}" if graph.name else ""
    inputs = (
        f"{_typed(value)} variable" if value.variable else _typed(value) for value in graph.inputs
    )
    yield f"graph @{graph.id}{name}({', '.join(inputs)}) {{"
    declared = {value.id for value in graph.inputs}
    writes = Counter(value.id for node in graph.nodes for value in node.outputs)

    def declare(values: Iterable[Value]) -> Iterator[str]:
        for value in values:
            if value.id not in declared:
                declared.add(value.id)
                yield f"  {_declaration(value, weights)}"

    for node in graph.nodes:
        yield from declare(node.operands)
        yield from declare(v for v in node.outputs if v.variable or writes[v.id] > 1)
        declared.update(value.id for value in node.outputs)
        note = f"  # {literals.printable(notes[node])}" if node in notes else ""
        yield f"  {_node(node, weights)}{note}"
    yield from declare(graph.outputs)
    yield f"  return {', '.join(map(str, graph.outputs))}".rstrip()
    yield "}"


def _declaration(value: Value, weights: bool) -> str:
    if value.constant is None:
        return f"{_typed(value)} = {'variable' if value.variable else 'undefined'}"
    elided = value.type.size > literals.SHORT and not weights
    if isinstance(value.constant, SparseConstant):
        data = f"sparse {literals.ELIDED if elided else _sparse(value.constant)}"
    else:
        data = literals.ELIDED if elided else literals.data(value.array, weights)
        if value.dtype.kind == "c" and value.type.size <= literals.SHORT:
            data += f"  # {literals.elements(value.array)}"
    return f"{_typed(value, weights)} = {'variable ' if value.variable else ''}{data}"


def _sparse(constant: SparseConstant) -> str:
    fields = vars(constant.sparsity) | {"values": constant.values.array}
    return " ".join(f"{name}={attribute(value)}" for name, value in fields.items())


def _node(node: Node, weights: bool) -> str:
    words = [word(node.op), ", ".join(str(value or "_") for value in node.inputs)]
    words += (
        f"{word(name)}={node_attribute(node.op, name, value, weights)}"
        for name, value in node.attrs.items()
    )
    if node.version is not None:
        words.append(f"!version={node.version}")
    if node.name:
        words.append(f"!name={quoted(node.name)}")
    if node.metadata and weights:
        words.append(f"!metadata={attribute(node.metadata)}")
    if node.origin and weights:
        words.append(f"!origin={quoted(node.origin)}")
    call = " ".join(filter(None, words))
    if not node.outputs:
        return call
    types = ", ".join(literals.tensor_type(value.type) for value in node.outputs)
    return f"{', '.join(map(_named, node.outputs))} = {call} : {types}"
