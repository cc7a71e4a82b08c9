"""Which of a graph's blocks are open.

Blocks are ranges of the graph as loaded. A rewritten op's key starts with the position of the op
that it replaced, so the same blocks serve every step, and stepping costs nothing here.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from onetui.hierarchy.outline import Block, outline
from onetui.ir import Error, Graph
from onetui.passes.engine.working import Key

_LARGE = 100  # ops, from which a graph opens folded
_AFTER_OPS = 1 << 59  # in a key, this sorts after whatever replaces an op


class Heading(NamedTuple):
    block: Block
    depth: int
    is_open: bool

    @property
    def key(self) -> Key:
        """It sorts just before the block's first op, and after the headings around it."""
        return self.block.ops.start - 1, _AFTER_OPS, self.depth


def bounds(block: Block) -> tuple[Key, Key]:
    """Returns the least key in a block, and the least key after it."""
    return (block.ops.start,), (block.ops.stop,)


def _is_heading(key: Key) -> bool:
    return key[1:2] == (_AFTER_OPS,)


class Folding:
    def __init__(self, loaded: Graph | None) -> None:
        """`loaded` is None for a graph that a rewrite made, which has no blocks."""
        self._loaded = loaded
        self._open: set[Block] = set()
        self._open_for_diff: set[Block] = set()
        is_large = loaded is not None and len(loaded.nodes) > _LARGE
        self.is_on = is_large and self._covers_most_ops

    @functools.cached_property
    def root(self) -> Block:
        return outline(self._loaded) if self._loaded else Block((), "", range(0))

    @property
    def _covers_most_ops(self) -> bool:
        named = sum(len(block.ops) for block in self.root.children if block.label)
        return 2 * named > len(self.root.ops)

    def is_open(self, block: Block) -> bool:
        return block in self._open or block in self._open_for_diff

    def open(self, block: Block) -> None:
        self._open.add(block)

    def close(self, block: Block) -> None:
        self._open.discard(block)
        self._open_for_diff.discard(block)

    def toggle(self) -> None:
        """Turns folding on, with every block closed, or off."""
        if not self.root.children:
            raise Error("The names of this graph's ops give no scopes to fold by.")
        self.is_on = not self.is_on
        self._open.clear()
        self._open_for_diff.clear()

    def blocks_around(self, key: Key) -> list[Block]:
        """Returns the blocks that hold an op or a heading, from the outside in."""
        if not self.is_on or not key:
            return []
        if _is_heading(key):
            return self.root.path_to(key[0] + 1)[: key[2]]
        return self.root.path_to(key[0])

    def closed_block(self, key: Key) -> Block | None:
        """Returns the outermost closed block that hides an op."""
        return next((block for block in self.blocks_around(key) if not self.is_open(block)), None)

    def enclosing(self, key: Key) -> Block | None:
        """Returns the innermost block around a row that is in view."""
        found = None
        for block in self.blocks_around(key):
            if not self.is_open(block):
                break
            found = block
        return found

    def key_of(self, block: Block) -> Key:
        """Returns the key of a block's heading."""
        return Heading(block, self.root.path_to(block.ops.start).index(block), False).key

    def reveal(self, key: Key) -> None:
        self._open.update(self.blocks_around(key))

    def reveal_diff(self, keys: Iterable[Key]) -> None:
        """Opens blocks until the next diff is shown."""
        self._open_for_diff = {block for key in keys for block in self.blocks_around(key)}

    def headings(self) -> Iterator[Heading]:
        """Yields the blocks that are in no closed block, in order."""
        return self._headings(self.root, 0) if self.is_on else iter(())

    def _headings(self, parent: Block, depth: int) -> Iterator[Heading]:
        for block in parent.children:
            yield Heading(block, depth, self.is_open(block))
            if self.is_open(block):
                yield from self._headings(block, depth + 1)
