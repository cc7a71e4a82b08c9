"""Rewrites that change several ops at once, and that are right only as a whole."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from onetui.ir import Node, Value
from onetui.ir.numbering import Numbering
from onetui.passes.engine.change import Change
from onetui.passes.engine.match import Match
from onetui.passes.engine.patching import in_order
from onetui.passes.engine.working import Patch


@dataclass(frozen=True)
class RegionChange:
    """Ops keep their results, but only those in `kept` hold the same values as before."""

    nodes: Mapping[Node, Node]  # each op of the region and what it becomes, which may be itself
    kept: tuple[Value, ...]


def region_change(match: Match, region: RegionChange, numbering: Numbering) -> Change:
    graph = match.graph
    numbering.forget()
    old_nodes = sorted(region.nodes, key=graph.key_of.__getitem__)
    pairs = [(old, numbering.node(region.nodes[old])) for old in old_nodes]
    changed = [(old, new) for old, new in pairs if region.nodes[old] is not old]
    interface = graph.inputs, graph.outputs
    patch = Patch(
        graph.id,
        in_order((graph.key_of[old], old) for old, _ in changed),
        in_order((graph.key_of[old], new) for old, new in changed),
        interface,
        interface,
    )
    return Change(
        patch,
        matched=tuple(old_nodes),
        root=match.root,
        built=tuple(new for _, new in pairs),
        rewired=tuple((old, new) for old, new in changed if old is not match.root),
        replaced=tuple((value, value) for value in region.kept),
        changes_inner_values=True,
    )
