"""A rewrite that only changes the order in which a graph's ops run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from onetui.ir import Node
from onetui.passes.engine.match import Match
from onetui.passes.engine.patching import Change
from onetui.passes.engine.working import Patch


@dataclass(frozen=True)
class Reordering:
    nodes: Sequence[Node]  # all of the graph's ops, in their new order


def reordering_change(match: Match, reordering: Reordering) -> Change:
    graph = match.graph
    places = zip(graph.keys, graph.nodes, reordering.nodes, strict=True)
    moves = [(key, old, new) for key, old, new in places if old is not new]
    interface = graph.inputs, graph.outputs
    patch = Patch(
        graph.id,
        tuple((key, old) for key, old, _ in moves),
        tuple((key, new) for key, _, new in moves),
        interface,
        interface,
    )
    moved = tuple(old for _, old, _ in moves)
    rewired = tuple((node, node) for node in moved)
    return Change(patch, matched=moved, root=moved[0], built=(), rewired=rewired, replaced=())
