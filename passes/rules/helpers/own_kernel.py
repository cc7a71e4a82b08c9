"""A reference for rules that replace an op by its expansion."""

from __future__ import annotations

from collections.abc import Sequence

from onetui.ir import Array, Error, Graph, Node
from onetui.runtime.binding import bind
from onetui.runtime.context import Context
from onetui.runtime.plan import NodeRunner


def own_kernel(node: Node, arrays: Sequence[Array | None]) -> list[Array]:
    """Runs a node on its own kernel. Raises an Error if it can only run as its expansion."""
    inputs = tuple(
        None if value is None or array is None else value.as_constant(array)
        for value, array in zip(node.inputs, arrays, strict=True)
    )
    results = NodeRunner(node)(arrays, Context())
    if isinstance(bind(node.with_values(inputs))[1], Graph):
        raise Error(f"{node.op} only runs as these same ops, so nothing here can verify them")
    return results
