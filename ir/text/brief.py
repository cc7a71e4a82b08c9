"""Formats a node on one line for diffs and the TUI, with no names and small constants inline."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal, TypeAlias

from onetui.ir.graph import Node, Value
from onetui.ir.text import literals
from onetui.ir.text.options import node_attribute

Role: TypeAlias = Literal["value", "constant", "literal", "op", "attribute", "punctuation"]

_INLINE = 8  # elements


def operand(value: Value | None) -> tuple[str, Role]:
    if value is None:
        return "_", "punctuation"
    if value.constant is None:
        return str(value), "value"
    type = value.type
    if type.is_static and not type.is_quantized:
        indices = type.dtype.kind in "iu" and 0 < type.size <= _INLINE
        if indices or (type.size == 1 and type.dtype.kind in "fb"):
            return literals.elements(value.array), "literal"
    return str(value), "constant"


def pieces(node: Node) -> Iterator[tuple[str, Role, Value | None]]:
    """Yields the line in pieces that can be styled, each with the value it shows, if any."""
    for index, result in enumerate(node.outputs, 1):
        yield str(result), "value", result
        yield ", " if index < len(node.outputs) else " = ", "punctuation", None
    yield literals.printable(node.op), "op", None
    for index, value in enumerate(node.inputs):
        yield ", " if index else " ", "punctuation", None
        yield *operand(value), value
    for name, attribute in node.attrs.items():
        text = node_attribute(node.op, name, attribute)
        yield f" {literals.word(name)}={text}", "attribute", None


def line(node: Node) -> str:
    return "".join(text for text, _, _ in pieces(node))


def result_types(node: Node) -> str:
    return literals.printable(", ".join(str(value.type) for value in node.outputs))
