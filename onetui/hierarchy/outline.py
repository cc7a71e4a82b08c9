"""A graph as nested blocks. A block is a run of ops, in running order, that share a scope."""

from __future__ import annotations

import bisect
import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence, Set
from dataclasses import dataclass, field

from onetui.ir import Graph, Node
from onetui.ir.scopes import Scope, filled, scope_name, scope_of
from onetui.ir.traversal import derived_constants

_MOST_CHILDREN = 48  # more blocks than this in one are grouped, so that every level stays short
_MOST_LOOSE = 3  # ops between blocks; a longer run becomes a block without a name
_NEAR = 8  # ops
_WRAPPER_SHARE = 0.75  # of all ops
_LEAST_WEIGHTS = 17  # elements; fewer may be a setting


@dataclass(eq=False)
class Block:
    scope: Scope
    label: str  # its name within its parent; empty for a run of the parent's own ops
    ops: range  # positions in the graph
    children: Sequence[Block] = ()
    # The blocks of its parent that have the same layers, itself included, if there is another.
    copies: Sequence[Block] = field(default=(), repr=False)

    @property
    def name(self) -> str:
        return scope_name(self.scope)

    @property
    def title(self) -> str:
        return self.label or "other ops"

    @property
    def repetition(self) -> str:
        """Says how often the block occurs, and which copy is the first."""
        if not self.copies:
            return ""
        first = self.copies[0]
        return f"×{len(self.copies)}" + ("" if first is self else f", as {first.label}")

    def walk(self) -> Iterator[Block]:
        """Yields the blocks inside it at any depth, each before its own children."""
        for child in self.children:
            yield child
            yield from child.walk()

    def path_to(self, position: int) -> list[Block]:
        """Returns the blocks inside it that hold an op, from the outside in."""
        at = bisect.bisect_right(self.children, position, key=lambda child: child.ops.start) - 1
        if at < 0 or position not in self.children[at].ops:
            return []
        return [self.children[at], *self.children[at].path_to(position)]


def outline(graph: Graph) -> Block:
    """Returns the block of the whole graph. It has no children if the ops have no scopes."""
    derived = derived_constants(graph)
    own = _own_scopes(graph, derived)
    root = Block((), "", range(len(graph.nodes)))
    root.children = _unwrapped(_children(filled(own), root.ops, 0, 0), len(graph.nodes))
    for block in (root, *root.walk()):
        _link_copies(block.children, graph.nodes, derived)
        block.children = _with_loose_runs(block)
        while len(block.children) > _MOST_CHILDREN:
            block.children = _grouped(block)
    return root


def _own_scopes(graph: Graph, derived: Set[int]) -> list[Scope | None]:
    """An op that only makes a constant goes with its first consumer, if that is near.

    Exporters share such ops between layers or move them far away, where they would split a block.
    """
    scopes = list(map(scope_of, graph.nodes))
    for position, node in reversed(list(enumerate(graph.nodes))):
        if node.outputs and node.output.id in derived:
            consumers = (graph.positions[each] for each in graph.consumers[node.output.id])
            first = next(consumers, position)
            scopes[position] = scopes[first] if 0 < first - position <= _NEAR else None
    return scopes


def _children(scopes: list[Scope], ops: range, depth: int, named: int) -> list[Block]:
    """Returns the blocks in a run of ops that share `depth` levels. Labels leave out `named`."""
    blocks = []
    for part, run in _runs(scopes, ops, depth):
        if not part or len(run) == 1:
            continue
        if run == ops:  # a level that divides nothing
            return _children(scopes, ops, depth + 1, depth + 1)
        scope = _shared(scopes, run, depth + 1)
        # A bare index says nothing without its list's name.
        start = named - 1 if named and scope[named].isdigit() else named
        children = _children(scopes, run, len(scope), len(scope))
        blocks.append(Block(scope, scope_name(scope[start:]), run, children))
    return blocks


def _runs(scopes: list[Scope], ops: range, depth: int) -> list[tuple[Scope, range]]:
    """Splits ops by their scopes' next level. A few strays in a long run are given its scope."""
    runs: list[tuple[Scope, range]] = []
    latest: dict[Scope, int] = {}  # each name's last run
    for part, group in itertools.groupby(ops, lambda at: scopes[at][depth : depth + 1]):
        positions = list(group)
        run = range(positions[0], positions[-1] + 1)
        index = latest.get(part, len(runs))
        if part and index < len(runs) and runs[index][0] == part:
            earlier = runs[index][1]
            strays = range(earlier.stop, run.start)
            if len(strays) <= min(_NEAR, len(earlier) // 4):
                scopes[strays.start : strays.stop] = [scopes[run.start][: depth + 1]] * len(strays)
                run = range(earlier.start, run.stop)
                del runs[index:]
        latest[part] = len(runs)
        runs.append((part, run))
    return runs


def _unwrapped(blocks: Sequence[Block], op_count: int) -> Sequence[Block]:
    """Replaces a wrapper around nearly the whole model by its children."""
    for index, block in enumerate(blocks):
        if block.children and len(block.ops) >= _WRAPPER_SHARE * op_count:
            return _unwrapped([*blocks[:index], *block.children, *blocks[index + 1 :]], op_count)
    return blocks


def _shared(scopes: Sequence[Scope], ops: range, depth: int) -> Scope:
    first = scopes[ops.start]
    while depth < len(first) and all(
        scopes[at][depth : depth + 1] == (first[depth],) for at in ops
    ):
        depth += 1
    return first[:depth]


def _link_copies(blocks: Sequence[Block], nodes: Sequence[Node], derived: Set[int]) -> None:
    """Copies have the same layers. Exporters leave work that they share in the first copy only."""

    def is_layer(node: Node) -> bool:
        fixed = (v.type for v in node.operands if v.is_fixed or v.id in derived)
        return any(type.is_static and type.size >= _LEAST_WEIGHTS for type in fixed)

    alike: defaultdict[Hashable, list[Block]] = defaultdict(list)
    for block in blocks:
        inside = nodes[block.ops.start : block.ops.stop]
        alike[tuple(map(_likeness, list(filter(is_layer, inside)) or inside))].append(block)
    for copies in alike.values():
        for block in copies:
            block.copies = copies if len(copies) > 1 else ()


def _likeness(node: Node) -> Hashable:
    """Copies of a layer differ in their weights and scales, but not in ops, dtypes or sizes."""
    return node.op, *((v.dtype, v.type.shape) for v in (*node.operands, *node.outputs))


def _with_loose_runs(parent: Block) -> Sequence[Block]:
    if not parent.children:
        return ()
    starts = (parent.ops.start, *(child.ops.stop for child in parent.children))
    stops = (*(child.ops.start for child in parent.children), parent.ops.stop)
    runs = (run for run in map(range, starts, stops) if len(run) > _MOST_LOOSE)
    loose = (Block(parent.scope, "", run) for run in runs)
    return sorted((*parent.children, *loose), key=lambda block: block.ops.start)


def _grouped(parent: Block) -> list[Block]:
    groups = []
    for start in range(0, len(parent.children), _MOST_CHILDREN):
        members = parent.children[start : start + _MOST_CHILDREN]
        first, last = members[0], members[-1]
        # A member may be a group itself, whose label names its own first and last member.
        names = " … ".join(member.label for member in members if member.label).split(" … ")
        label = f"{names[0]} … {names[-1]}"
        group = Block(parent.scope, label, range(first.ops.start, last.ops.stop), members)
        groups.append(group if len(members) > 1 else first)
    return groups
