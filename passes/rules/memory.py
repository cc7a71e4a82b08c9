"""Making a model need a smaller arena on TFLite Micro."""

from __future__ import annotations

from dataclasses import replace

from onetui.ir import Graph, Module
from onetui.passes.catalogue import define_pass
from onetui.passes.engine.match import Match
from onetui.passes.engine.pattern import Op
from onetui.passes.engine.reordering import Reordering
from onetui.passes.engine.rule import Phase, rule
from onetui.passes.presets import PLAN_PASS


@rule(Op(fused=True), quantized=True, phase=Phase.LEGALIZE)
def reorder_for_memory(m: Match) -> Reordering:
    """Independent ops can run in any order, and in this one fewer bytes are live at once."""
    from onetui.passes.arena import arena  # every command loads the rules, and few need these
    from onetui.passes.arena.ordering import better_order
    from onetui.passes.arena.planning import best_plan

    def packed_head(graph: Graph) -> int:
        return best_plan(arena(Module((graph,)))).head_bytes

    m.require(m.root is m.graph.nodes[0], "the order is chosen at the graph's first op")
    graph = m.graph.snapshot()
    order = m.require(better_order(graph), "no order with a lower peak was found")
    is_smaller = packed_head(replace(graph, nodes=tuple(order))) < packed_head(graph)
    m.require(is_smaller, "the order with a lower peak does not pack into a smaller arena")
    return Reordering(order)


define_pass(
    PLAN_PASS,
    "Reorders ops for a lower peak, packs TFLite Micro's arena, and stores the plan in the model.",
    reorder_for_memory,
    phase=Phase.LEGALIZE,
)
