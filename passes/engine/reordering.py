"""A rewrite that only changes the order in which a graph's ops run."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from dataclasses import dataclass

from onetui.ir import Node
from onetui.passes.engine.change import Change
from onetui.passes.engine.match import Match
from onetui.passes.engine.working import Key, Patch, Placed

# An op's replacements extend its key by 0, 1, 2 and so on. An op that is moved behind it by this.
_AFTER_REPLACEMENTS = 1 << 30


@dataclass(frozen=True)
class Reordering:
    nodes: Sequence[Node]  # all of the graph's ops, in their new order


def reordering_change(match: Match, reordering: Reordering) -> Change:
    """Moves few ops, so that the diff is short. The others keep their keys."""
    graph = match.graph
    matcher = difflib.SequenceMatcher(None, graph.nodes, reordering.nodes, autojunk=False)
    removed: list[Placed] = []
    added: list[Placed] = []
    for tag, start, end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            removed += zip(graph.keys[start:end], graph.nodes[start:end], strict=True)
            stem = _key_before(graph.keys, start)
            arriving = reordering.nodes[new_start:new_end]
            added += (((*stem, index), node) for index, node in enumerate(arriving))
    interface = graph.inputs, graph.outputs
    patch = Patch(graph.id, tuple(removed), tuple(added), interface, interface)
    moved = tuple(node for _, node in removed)
    rewired = tuple((node, node) for node in moved)
    return Change(patch, matched=moved, root=moved[0], built=(), rewired=rewired, replaced=())


def _key_before(keys: Sequence[Key], position: int) -> Key:
    """Returns a key that sorts, with all its extensions, just before the one at `position`."""
    previous = keys[position - 1] if position else (-1,)
    following = keys[position] if position < len(keys) else ()
    if following[: len(previous)] == previous:  # an earlier reordering put it there
        return (*previous, following[len(previous)] - 1)
    return (*previous, _AFTER_REPLACEMENTS)
