"""Draws a module for Graphviz or Mermaid: a box for each op, an arrow for each tensor."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from onetui.ir import Graph, Module, Value
from onetui.ir.text import brief
from onetui.ir.text.literals import printable


class _Box(NamedTuple):
    id: str
    lines: tuple[str, ...]
    rounded: bool = False  # an input or an output


class _Arrow(NamedTuple):
    start: str
    end: str
    label: str


def _drawing(graph: Graph) -> tuple[list[_Box], list[_Arrow]]:
    """Returns the boxes and arrows. Constants appear inside their consumers' boxes."""
    boxes: list[_Box] = []
    sources: dict[int, str] = {}
    reads: list[tuple[Value, str]] = []

    def box(*lines: str, rounded: bool = False) -> str:
        boxes.append(_Box(f"g{graph.id}n{len(boxes)}", tuple(filter(None, lines)), rounded))
        return boxes[-1].id

    for value in graph.inputs:
        sources[value.id] = box(f"input {value}", value.name, rounded=True)
    for node in graph.nodes:
        id = box(brief.line(node), node.outputs[0].name if node.outputs else node.name)
        sources.update((value.id, id) for value in node.outputs)
        reads += ((value, id) for value in node.operands)
    reads += ((v, box(f"output {v}", v.name, rounded=True)) for v in graph.outputs)
    return boxes, [_Arrow(sources[v.id], end, str(v.type)) for v, end in reads if v.id in sources]


def _title(graph: Graph) -> str:
    return f"@{graph.id} {graph.name}".strip()


def dot_lines(module: Module) -> Iterator[str]:
    def quoted(*lines: str) -> str:
        plain = (re.sub(r'["\\]', r"\\\g<0>", printable(t)).replace("&", "&amp;") for t in lines)
        return '"' + r"\n".join(plain) + '"'

    yield "digraph {"
    yield '  node [shape=box, fontname="monospace", fontsize=10];'
    yield '  edge [fontname="monospace", fontsize=9];'
    for graph in module.graphs.values():
        boxes, arrows = _drawing(graph)
        yield f"  subgraph cluster_{graph.id} {{"
        yield f"    label={quoted(_title(graph))};"
        for box in boxes:
            style = ", style=rounded" if box.rounded else ""
            yield f"    {box.id} [label={quoted(*box.lines)}{style}];"
        yield from (f"    {a.start} -> {a.end} [label={quoted(a.label)}];" for a in arrows)
        yield "  }"
    yield "}"


def mermaid_lines(module: Module) -> Iterator[str]:
    def quoted(*lines: str) -> str:
        # Labels are HTML and Markdown, and may hold formulas and icons.
        special = r'["#&<>`*\\:|]|\$(?=\$)|%(?=%)|\b_'
        plain = (re.sub(special, lambda m: f"#{ord(m[0])};", printable(t)) for t in lines)
        return '"' + "<br>".join(plain) + '"'

    yield "flowchart TD"
    for graph in module.graphs.values():
        boxes, arrows = _drawing(graph)
        yield f"  subgraph g{graph.id} [{quoted(_title(graph))}]"
        yield "    direction TB"
        for box in boxes:
            label = quoted(*box.lines)
            yield f"    {box.id}([{label}])" if box.rounded else f"    {box.id}[{label}]"
        yield from (f"    {a.start} -->|{quoted(a.label)}| {a.end}" for a in arrows)
        yield "  end"
