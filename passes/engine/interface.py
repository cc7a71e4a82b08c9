"""Rewrites that give a graph other inputs or outputs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from onetui.ir import Value
from onetui.ir.numbering import Numbering
from onetui.passes.engine.match import Match
from onetui.passes.engine.patching import Change, InputAdapter, in_order
from onetui.passes.engine.working import Patch, Placed


@dataclass(frozen=True)
class InterfaceChange:
    """What such a rule returns. The nodes that it built go before or after all others."""

    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    inside: Mapping[int, Value] = field(default_factory=dict)  # by id, for the existing nodes
    adapt_input: InputAdapter | None = None


def interface_change(match: Match, ends: InterfaceChange, numbering: Numbering) -> Change:
    graph = match.graph
    numbering.forget()
    built = [numbering.node(node) for node in match.build.nodes]
    changed = (
        (n, n.mapped(lambda v: numbering.value(ends.inside.get(v.id, v)))) for n in graph.nodes
    )
    rewired = tuple((old, new) for old, new in changed if new is not old)
    added: list[Placed] = [(graph.key_of[old], new) for old, new in rewired]
    inputs = {value.id for value in ends.inputs}
    for index, node in enumerate(built):
        first = all(value.constant or value.id in inputs for value in node.operands)
        added.append(((graph.keys[0][0] - 1 if first else graph.keys[-1][0] + 1, index), node))
    patch = Patch(
        graph.id,
        tuple((graph.key_of[old], old) for old, _ in rewired),
        in_order(added),
        (graph.inputs, graph.outputs),
        (ends.inputs, tuple(map(numbering.value, ends.outputs))),
    )
    return Change(patch, (match.root,), match.root, tuple(built), rewired, (), ends.adapt_input)
