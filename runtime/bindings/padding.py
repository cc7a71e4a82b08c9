"""Borders, tiles and broadcasts."""

from __future__ import annotations

import numpy as np

from onetui.ir import Array, Node
from onetui.ir.ops.padding import paddings
from onetui.runtime.binding import Binding, View, kernel
from onetui.runtime.binding_support.moves import Moves, along, box, moved, real_zero


def _inside(node: Node) -> list[range]:
    """Returns the range of each axis of the result that the input occupies."""
    pairs = zip(paddings(node), node.input(0).dims, strict=True)
    return [range(before, before + size) for (before, _), size in pairs]


@kernel("pad", "padv2")
def pad(node: Node) -> Binding:
    inside = _inside(node)

    def moves(x: Array, *rest: Array) -> Moves:
        *given, y = rest
        value = given[0].reshape(()) if given else real_zero(node.output)
        for axis, part in enumerate(inside):
            yield along(y, axis, slice(part.start)), value
            yield along(y, axis, slice(part.stop, None)), value
            y = along(y, axis, slice(part.start, part.stop))
        yield y, x

    return moved(node, moves, (0, 2) if node.optional(2) else (0,))


@kernel("mirror_pad")
def mirror_pad(node: Node) -> Binding:
    inside = _inside(node)

    def mirror_onwards(y: Array, axis: int, end: int, size: int) -> Moves:
        """A border wider than the input mirrors the last mirror image in turn."""
        edge = int(node["mode"] == "reflect" and size > 1)
        while (width := min(size - edge, y.shape[axis] - end)) > 0:
            source = np.flip(along(y, axis, slice(end - edge - width, end - edge)), axis)
            yield along(y, axis, slice(end, end + width)), source
            end += width

    def moves(x: Array, y: Array) -> Moves:
        yield box(y, inside), x
        for axis, part in reversed(list(enumerate(inside))):
            done = box(y, inside[:axis])
            yield from mirror_onwards(done, axis, part.stop, len(part))
            start = y.shape[axis] - part.start
            yield from mirror_onwards(np.flip(done, axis), axis, start, len(part))

    return moved(node, moves)


@kernel("dilate")
def dilate(node: Node) -> Binding:
    steps = zip(node.output.dims, node.input(1).ints, strict=True)
    kept = [range(0, size, step) for size, step in steps]
    return moved(node, lambda x, value, y: [(y, value.reshape(())), (box(y, kept), x)], (0, 2))


@kernel("tile")
def tile(node: Node) -> Binding:
    pairs = list(zip(node.input(1).ints, node.input(0).dims, strict=True))
    copies = [size for pair in pairs for size in pair]
    once = [size for _, dim in pairs for size in (1, dim)]
    return moved(node, lambda x, y: [(y.reshape(copies), x.reshape(once))])


@kernel("broadcast_to")
def broadcast_to(node: Node) -> Binding:
    if node.input(0).type.size == node.output.type.size:
        return View()
    return moved(node, lambda x, y: [(y, x)])
