from collections.abc import Hashable
from typing import Any

from onetui.ir.graph import Node

def structure_of(node: Node) -> Hashable | None:
    """Returns a key made of everything about a node but its ids and names.

    It is None for a node with state or subgraphs, and for one whose constants cannot be read.
    """

def operation_of(node: Node) -> Hashable | None:
    """Like `structure_of`, but it also leaves out the types of the results."""

def signature_of(node: Node) -> Hashable | None:
    """Returns a key made of all that a core op's shape rule can read, which leaves out weights.

    It is None for a node with quantized tensors or subgraphs, and if it would be too large.
    """

def attribute_key(attribute: Any) -> Hashable:
    """Returns a key that tells apart what `==` does not: 1 from 1.0, and 0.0 from -0.0."""
