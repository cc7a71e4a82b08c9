"""Reshape and transpose."""

from __future__ import annotations

from onetui.ir import Node
from onetui.ir.ops.layout import permutation
from onetui.runtime.binding import Binding, Function, View, kernel


@kernel("reshape")
def same_bytes(node: Node) -> Binding:
    return View()


@kernel("transpose")
def transpose(node: Node) -> Binding:
    axes = permutation(node)
    return Function(lambda input, _: input.transpose(axes))
