"""Where the user is in the graph view: the drawing, the cursor's box, and the part on screen."""

from __future__ import annotations

import bisect
import statistics
from typing import Any

from textual.geometry import Offset, Region

from onetui.graph.boxes import Box, Boxes
from onetui.graph.changes import Changes
from onetui.graph.colouring import Colouring
from onetui.graph.drawing import Drawing, drawing
from onetui.graph.neighbourhood import around, needs_more
from onetui.hierarchy.outline import Block
from onetui.ir import Error, Node
from onetui.passes.engine.working import Key
from onetui.tui.explorer.state import ExplorerState


class GraphView:
    boxes: Boxes
    drawing: Drawing
    position: int  # of the cursor, which may be inside a closed block

    def __init__(self, state: ExplorerState) -> None:
        self.state = state
        self.colouring: Colouring[Any] = Colouring("")
        self.index: int | None = None  # of the cursor's box; None if the graph is empty
        self.has_moved = True  # since the main view's cursor was last put here
        self._origin = Offset()  # the drawing's cell at the top left of the screen
        self._on_screen: Offset | None = None  # the middle of the top of the cursor's box
        self._op: tuple[Key, Node] | None = None  # that the cursor follows through the passes
        self.read_cursor()

    @property
    def box(self) -> Box | None:
        return None if self.index is None else self.drawing.boxes[self.index]

    def _new_boxes(self) -> Boxes:
        return Boxes(self.state.graph, Changes(self.state.graph, self.state.diff), self._closed)

    def _closed(self, position: int) -> tuple[Block, range] | None:
        block = self.state.folding.closed_block(self.state.graph.keys[position])
        return (block, self.state.positions_in(block)) if block else None

    # The main view's cursor

    def read_cursor(self) -> None:
        graph, row = self.state.graph, self.state.cursor.row
        self.boxes, self._on_screen = self._new_boxes(), None
        firsts = {"input": -len(graph.inputs), "output": len(graph.nodes)}
        if row.kind in firsts:
            self.position = firsts[row.kind] + row.key[-1]
        else:
            self.position = graph.index(self.state.cursor.key_in(graph))
        self.lay_out()

    def write_cursor(self) -> None:
        self.has_moved = False
        graph, box = self.state.graph, self.box
        if box and box.block:
            self.state.relist(self.state.folding.key_of(box.block))
        elif self._op:
            self.state.relist(self._op[0])
        elif box:
            ops_before = len(graph.nodes) if box.kind == "output" else 0
            row = len(graph.inputs) + self.position - ops_before
            self.state.relist(self.state.cursor.listing.interface[row].key)

    # Moving

    def follow_session(self) -> None:
        """Draws the graph as it now is. The cursor stays on its tensor, if that is still there."""
        graph, former = self.state.graph, self.boxes
        if graph is not former.graph:
            self.read_cursor()
            return
        self.boxes = self._new_boxes()
        if self._op:
            key, node = self._op
            producer = graph.producer(node.output) if node.outputs else None
            self.position = graph.index(graph.key_of[producer] if producer else key)
        elif self.position >= 0:
            self.position += self.boxes.positions.stop - former.positions.stop
        self.lay_out()

    def lay_out(self) -> None:
        centre = self.boxes.nearest(self.position)
        shown = around(self.boxes, centre) if centre else []
        self.drawing = drawing(self.boxes, shown, {"": self.colouring}, reading_lines=1)
        if centre and self.position not in centre.positions:
            self.position = centre.positions.start
        self._select()
        if self.index is not None:
            frame = self.drawing.layout.frames[self.index]
            self._origin = Offset(frame.centre, frame.y) - (self._on_screen or Offset())

    def _select(self) -> None:
        graph, at = self.state.graph, self.position
        self.index = self.drawing.index_at(at)
        self._op = (graph.keys[at], graph.nodes[at]) if 0 <= at < len(graph.nodes) else None

    def go_to(self, position: int) -> None:
        self.position, self.has_moved = position, True
        self._select()
        if self.index is None or needs_more(self.boxes, self.drawing, position):
            self.lay_out()

    def go_to_box(self, index: int | None) -> None:
        if index is not None:
            frame = self.drawing.layout.frames[index]
            self._on_screen = self._on_screen and Offset(frame.centre, frame.y) - self._origin
            self.go_to(self.drawing.boxes[index].positions.start)

    def go_to_change(self, direction: int) -> None:
        graph, keys, box = self.state.graph, self.boxes.changes.keys, self.box
        if not (keys and box):
            raise Error("No op of this graph is marked. ] goes to the next pass.")
        edge = box.positions.stop if direction > 0 else box.positions.start
        start = bisect.bisect_left(keys, edge, key=graph.index) - (direction < 0)
        for step in range(len(keys)):
            position = graph.index(keys[(start + step * direction) % len(keys)])
            if (found := self.boxes.nearest(position)) and position in found.positions:
                self.go_to(position)
                return
        raise Error("Only ops that compute weights have changed. The IR shows them.")

    def toggle_block(self) -> None:
        """Opens the block at the cursor, or closes the one around it."""
        if self.box and self.box.block:
            self.state.folding.open(self.box.block)
        elif block := self._op and self.state.folding.enclosing(self._op[0]):
            self.state.folding.close(block)
        else:
            raise Error("No block is here to open or close.")
        self.has_moved = True
        self.lay_out()

    def toggle_folding(self) -> None:
        self.state.folding.toggle()
        self.has_moved = True
        self.lay_out()

    # The screen

    def region(self, width: int, height: int) -> Region:
        """Scrolls to the cursor, and returns the part of the drawing that is then on screen."""
        if self.index is not None:
            layout, frame = self.drawing.layout, self.drawing.layout.frames[self.index]
            x, y = self._origin
            if self._on_screen is None:
                middle = statistics.median_low(each.centre for each in layout.frames)
                x, y = middle - width // 2, frame.y + (frame.height - height) // 2
            x = _scrolled(x, width, frame.x, frame.width, layout.width, 8)
            y = _scrolled(y, height, frame.y, frame.height, layout.height, 3)
            self._origin = Offset(x, y)
            self._on_screen = Offset(frame.centre, frame.y) - self._origin
        return Region(*self._origin, width, height)

    def box_on_screen(self, x: int, y: int) -> int | None:
        cell, frames = self._origin + Offset(x, y), self.drawing.layout.frames
        return next((i for i, frame in enumerate(frames) if Region(*frame).contains(*cell)), None)


def _scrolled(origin: int, room: int, start: int, size: int, whole: int, parts: int) -> int:
    """Keeps the cursor out of the outermost of so many parts. What fits whole is centred."""
    if whole <= room:
        return (whole - room) // 2
    margin = max(room - size, 0) // parts
    origin = min(max(origin, start + size + margin - room), start - margin)
    return max(0, min(origin, whole - room))
