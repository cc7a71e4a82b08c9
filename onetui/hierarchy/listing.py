"""A graph as text, folded by scope."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from onetui import wording
from onetui.hierarchy.outline import Block
from onetui.hierarchy.totals import RunningTotals
from onetui.ir import Node
from onetui.ir.scopes import source_of
from onetui.ir.text import brief
from onetui.ir.text.literals import printable

_WIDEST_LABEL = 60


class Entry(NamedTuple):
    depth: int
    item: Block | Node
    is_closed: bool = False


def entries(block: Block, nodes: tuple[Node, ...], levels: int, depth: int = 0) -> Iterator[Entry]:
    """Yields a block's ops and children in order. Blocks at the last level stay closed."""
    done = block.ops.start
    for child in block.children:
        yield from (Entry(depth, node) for node in nodes[done : child.ops.start])
        yield Entry(depth, child, is_closed=levels == 1)
        if levels > 1:
            yield from entries(child, nodes, levels - 1, depth + 1)
        done = child.ops.stop
    yield from (Entry(depth, node) for node in nodes[done : block.ops.stop])


def outline_lines(root: Block, totals: RunningTotals, levels: int) -> Iterator[str]:
    graph = totals.graph
    listed = list(entries(root, graph.nodes, levels))
    blocks = (entry for entry in listed if isinstance(entry.item, Block))
    width = min(max((len(_heading(entry)) for entry in blocks), default=0), _WIDEST_LABEL)
    for value in graph.inputs:
        yield printable(f"  input {value} {value.name} : {value.type}")
    for entry in listed:
        if isinstance(item := entry.item, Block):
            count = wording.counted(len(item.ops), "op")
            sums = f"{count:>10}  {totals.parameters_text(item.ops):>12}"
            yield f"{_heading(entry):{width}}{sums}  {totals.time_text(item.ops):>15}".rstrip()
        else:
            line = f"{'  ' * entry.depth}  {brief.line(item)} : {brief.result_types(item)}"
            source = printable(source_of(item))
            yield f"{line}  # {source}" if source else line
    for value in graph.outputs:
        yield printable(f"  output {value} {value.name} : {value.type}")


def _heading(entry: Entry) -> str:
    block = entry.item
    assert isinstance(block, Block)
    sign = "▸" if entry.is_closed else "▾"
    return printable(f"{'  ' * entry.depth}{sign} {block.title}  {block.repetition}".rstrip())
