"""Densify."""

from __future__ import annotations

from onetui.ir import Node
from onetui.runtime.binding import Binding, Function, kernel


@kernel("densify")
def densify(node: Node) -> Binding:
    # A sparse constant's array is already the dense one.
    return Function(lambda input: input)
