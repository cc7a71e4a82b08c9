"""Rewrites that give a graph other inputs or outputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from onetui.ir import Node, Value
from onetui.ir.numbering import Numbering
from onetui.passes.engine.change import Change, InputAdapter
from onetui.passes.engine.match import Match
from onetui.passes.engine.patching import in_order
from onetui.passes.engine.working import Patch, Placed


@dataclass(frozen=True)
class InterfaceChange:
    """A graph's new inputs and outputs. Newly built nodes go before or after all others."""

    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    inside: Mapping[int, Value] = field(default_factory=dict)  # by id, for the existing nodes
    adapt_input: InputAdapter | None = None
    nodes: Mapping[Node, Node] = field(default_factory=dict)  # what existing nodes become
    dropped: Sequence[Node] = ()


def interface_change(match: Match, interface: InterfaceChange, numbering: Numbering) -> Change:
    graph = match.graph
    numbering.forget()
    built = [numbering.node(node) for node in match.build.nodes]

    def successor(node: Node) -> Node:
        node = interface.nodes.get(node, node)
        return node.mapped(lambda value: numbering.value(interface.inside.get(value.id, value)))

    dropped = set(interface.dropped)
    changed = ((node, successor(node)) for node in graph.nodes if node not in dropped)
    rewired = tuple((old, new) for old, new in changed if new is not old)
    added: list[Placed] = [(graph.key_of[old], new) for old, new in rewired]
    inputs = {value.id for value in interface.inputs}
    for index, node in enumerate(built):
        first = all(value.constant or value.id in inputs for value in node.operands)
        added.append(((graph.keys[0][0] - 1 if first else graph.keys[-1][0] + 1, index), node))
    removed = (*(old for old, _ in rewired), *interface.dropped)
    patch = Patch(
        graph.id,
        in_order((graph.key_of[old], old) for old in removed),
        in_order(added),
        (graph.inputs, graph.outputs),
        (interface.inputs, tuple(map(numbering.value, interface.outputs))),
    )
    return Change(
        patch,
        matched=(match.root,),
        root=match.root,
        built=tuple(built),
        rewired=rewired,
        replaced=(),
        adapt_input=interface.adapt_input,
    )
