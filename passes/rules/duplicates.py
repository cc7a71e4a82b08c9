"""Keeping one of several things that are the same."""

from __future__ import annotations

from collections.abc import Sequence

from onetui.ir import Node, Value
from onetui.ir.text.literals import attribute
from onetui.passes import Match, Op, rule
from onetui.passes.catalogue import define_pass


def same_tensor(a: Value | None, b: Value | None) -> bool:
    if a is None or b is None or a.id == b.id:
        return (a and a.id) == (b and b.id)
    if not (a.constant and b.constant) or a.variable or b.variable:
        return False
    return a.type == b.type and a.constant.digest == b.constant.digest


def _same_computation(a: Node, b: Node) -> bool:
    return (
        (a.op, len(a.inputs), a.attrs.keys()) == (b.op, len(b.inputs), b.attrs.keys())
        and [value.type for value in a.outputs] == [value.type for value in b.outputs]
        and all(map(same_tensor, a.inputs, b.inputs))
        and all(attribute(value) == attribute(b.attrs[name]) for name, value in a.attrs.items())
    )


@rule(Op(fused=True), quantized=True)
def reuse_earlier_result(m: Match) -> Sequence[Value]:
    """An earlier op computes exactly the same, so its result serves both."""
    root, order = m.root, m.graph.key_of
    computed = [m.graph.readers(value) for value in root.operands if not value.constant]
    for twin in min(computed, key=len, default=()):
        if order[twin] < order[root] and _same_computation(twin, root) and root.is_pure:
            m.nodes.append(twin)
            return twin.outputs
    return m.decline("no earlier op computes the same")


define_pass(
    "common_subexpression_elimination",
    "Keeps one of several identical computations.",
    reuse_earlier_result,
)
