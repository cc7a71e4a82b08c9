"""Finds a layer's partner by its position among tensors that are already paired."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Container, Mapping

from onetui.compare.execution import Execution
from onetui.ir import Node, Value

_FUSED_AWAY = re.compile("pad|mirror_pad|padv2|onnx.Pad")
_FARTHEST = 64  # chains to look through

Place = frozenset[tuple[int, int]]


class Chains:
    """Cuts a graph into chains: an op, and the bias, activation or reshape that follows it.

    One side may have one op for a chain and the other five. A chain is named by its first id.
    """

    def __init__(self, side: Execution) -> None:
        self.side = side
        self.of: dict[int, int] = {}
        self.last: dict[int, Value] = {}  # a chain's last value that is not just moved
        self._next: dict[int, list[int]] = defaultdict(list)
        outputs = {value.id for value in side.graph.outputs}
        for value in side.computed:
            node = side.graph.producers.get(value.id)
            read = self._read(node) if node else []
            follows = node and len(read) == len(node.outputs) == 1 and not node.traits.layer
            if node and follows and read[0].id not in outputs and self._keeps(node, read[0]):
                self.of[value.id] = chain = self.of[read[0].id]
                self.last[chain] = self.last[chain] if node.traits.only_moves else value
            else:
                self.of[value.id], self.last[value.id] = value.id, value
                for before in read:
                    self._next[self.of[before.id]].append(value.id)

    def _read(self, node: Node) -> list[Value]:
        return list({v.id: v for v in node.operands if v.id in self.of}.values())

    def _keeps(self, node: Node, read: Value) -> bool:
        side = self.side
        if node.traits.only_moves or _FUSED_AWAY.fullmatch(node.op):
            return node.traits.only_moves
        if len(side.graph.consumers[read.id]) > 1 or side.failure(node.output):
            return False
        return side.tensor(read).size == side.tensor(node.output).size

    def _is_layer(self, chain: int) -> bool:
        return self.side.graph.producers[chain].traits.layer

    def after(self, chain: int, layers: int, paired: Container[int]) -> list[int]:
        """Returns the chains `layers` layers further on, with no paired chain in between."""
        found = [(chain, 0)]
        for at, passed in found:
            for following in self._next[at] if len(found) < _FARTHEST else ():
                step = following, passed + self._is_layer(following)
                if following not in paired and step[1] <= layers and step not in found:
                    found.append(step)
        return [at for at, passed in found[1:] if passed == layers]

    def place(self, chain: int, paired: Mapping[int, int]) -> Place:
        """Returns the nearest paired chains before it, each with the count of layers between."""
        found, seen = set[tuple[int, int]](), set[tuple[int, int]]()
        pending = [(chain, 0)]
        while pending and len(seen) < _FARTHEST:
            at, layers = pending.pop()
            if node := self.side.graph.producers.get(at):
                layers += self._is_layer(at)
                for before in {(self.of[v.id], layers) for v in self._read(node)} - seen:
                    seen.add(before)
                    if before[0] in paired:
                        found.add((paired[before[0]], layers))
                    else:
                        pending.append(before)
        return frozenset(() if pending else found)
