"""The part of a graph that is drawn around a cursor, and the ways from one box to the next."""

from __future__ import annotations

import itertools

from onetui.graph.boxes import Box, Boxes
from onetui.graph.drawing import Drawing

_REACH = 22  # boxes before and after the cursor
_MARGIN = 10  # boxes; a chain on a tall screen shows fewer on each side of the cursor


def around(boxes: Boxes, centre: Box) -> list[Box]:
    """Returns the boxes that run just before and after one, or all if there are few."""
    before = list(itertools.islice(boxes.walk(centre.positions.start - 1, -1), 2 * _REACH))
    after = boxes.walk(centre.positions.stop, +1)
    later = list(itertools.islice(after, 2 * _REACH - min(len(before), _REACH)))
    return [*reversed(before[: 2 * _REACH - len(later)]), centre, *later]


def needs_more(boxes: Boxes, drawing: Drawing, position: int) -> bool:
    """Whether a position is outside a drawing, or near an end at which the graph goes on."""
    own = [box for box in drawing.boxes if box.kind != "elsewhere"]
    if not own:
        return False
    early, late = own[:_MARGIN][-1].positions.stop, own[-_MARGIN:][0].positions.start
    if position < early and any(boxes.walk(own[0].positions.start - 1, -1)):
        return True
    return position >= late and any(boxes.walk(own[-1].positions.stop, +1))


def along_edges(drawing: Drawing, index: int, direction: int) -> int | None:
    """Returns the nearest consumer (+1) or producer (-1), or else the nearest box that way."""
    frames, here = drawing.layout.frames, drawing.layout.frames[index]
    if direction > 0:
        linked = [end for edge in drawing.edges if edge.source == index for end in edge.targets]
    else:
        linked = [edge.source for edge in drawing.edges if index in edge.targets]
    others = [other for other, frame in enumerate(frames) if (frame.y - here.y) * direction > 0]

    def distance(other: int) -> tuple[bool, int, int]:
        frame, is_end = frames[other], drawing.boxes[other].kind not in ("op", "block")
        return is_end, abs(frame.y - here.y), abs(frame.centre - here.centre)

    return min(linked or others, key=distance, default=None)


def beside(drawing: Drawing, index: int, direction: int) -> int | None:
    """Returns the next box to the right (+1) or left (-1), in the nearest layer that has one."""
    frames, here = drawing.layout.frames, drawing.layout.frames[index]

    def offset(other: int) -> int:
        return (frames[other].centre - here.centre) * direction

    others = (other for other in range(len(frames)) if offset(other) > here.width // 2)
    return min(others, key=lambda i: (abs(frames[i].y - here.y), offset(i)), default=None)
