"""The op that unpacks sparse constants."""

from __future__ import annotations

from onetui.ir.declaration import op
from onetui.ir.graph import Node
from onetui.ir.types import Shape


@op(
    "densify",
    "input",
    "Unpacks a constant that is stored without its zeros.",
    "y[i] = x[i] where it is stored, else 0",
)
def densify(node: Node) -> Shape:
    return node.input(0).dims
