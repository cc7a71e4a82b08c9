"""The IR with its diff."""

from __future__ import annotations

from rich.style import Style
from rich.text import Text
from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from onetui import wording
from onetui.ir import Node, Value
from onetui.ir.text import brief
from onetui.tui.explorer.inspection import OpNote
from onetui.tui.explorer.lanes import Cell, has_branches, lanes
from onetui.tui.explorer.op_text import op_text
from onetui.tui.explorer.rows import Row
from onetui.tui.explorer.state import ExplorerState
from onetui.tui.hierarchy.summaries import Summaries
from onetui.tui.style import Styles, styles_of
from onetui.tui.widgets.lines import spread, to_strip

_ROOM_FOR_LANES, _NARROW, _ROOMY = 50, 44, 90
_TYPE_WIDTH, _LEAST_NAME, _MOST_NAME = 17, 14, 56


class IrPane(ScrollView, can_focus=True, inherit_bindings=False):
    class Clicked(Message):
        def __init__(self, index: int, column: int, again: bool) -> None:
            super().__init__()
            self.index, self.column, self.again = index, column, again

    class Scrolled(Message):
        pass

    def __init__(self, state: ExplorerState) -> None:
        super().__init__()
        self.state = state
        self.summaries = Summaries(state)
        self.op_notes: dict[Node, OpNote] = {}
        self.shows_lanes = has_branches(state.session.loaded.module) and not state.folding.is_on
        self._lanes: list[list[Cell]] = []
        self._longest_type = 0  # of the visible rows

    @property
    def visible_rows(self) -> list[Row]:
        listing, top = self.state.cursor.listing, int(self.scroll_y)
        return [listing[i] for i in range(top, min(top + self.size.height, len(listing)))]

    @property
    def visible_nodes(self) -> list[Node]:
        return [row.node for row in self.visible_rows if row.node]

    def redraw(self, show_changes: bool = False) -> None:
        """Keeps the cursor in view, and with `show_changes` as much of the diff as fits with it."""
        changes = self.state.cursor.listing.changes if show_changes else ()
        self.show_from(changes[0] - 3 if changes else int(self.scroll_y))

    def show_from(self, top: int) -> None:
        """Scrolls as near to that row as leaves the cursor in view."""
        cursor, height = self.state.cursor, self.size.height
        self.virtual_size = Size(0, len(cursor.listing))
        margin = min(2, height // 4)
        top = max(min(top, cursor.index - margin), cursor.index + margin + 1 - height)
        self.set_scroll(0, top := max(0, min(top, len(cursor.listing) - height)))
        self.scroll_target_y = self.vertical_scrollbar.position = top
        self.refresh()

    def on_resize(self) -> None:
        self.state.height = self.size.height
        self.redraw()
        self.post_message(self.Scrolled())

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.post_message(self.Scrolled())

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            column = event.style.meta.get("column", 0)
            self.post_message(self.Clicked(offset.y + int(self.scroll_y), column, event.chain > 1))

    def render_lines(self, crop: Region) -> list[Strip]:
        state, count = self.state, 3 if self.size.width < 100 else 5
        shown = self.visible_rows if self.shows_lanes and self.size.width >= _ROOM_FOR_LANES else []
        self._lanes = lanes(state.graph, shown, count, state.cursor.value)
        values = (value for row in self.visible_rows for value in _results(row))
        dynamic = (value.type for value in values if not value.type.is_static)
        self._longest_type = max((len(str(type)) for type in dynamic), default=0)
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        index, width = y + int(self.scroll_y), self.scrollable_content_region.width
        if index >= len(self.state.cursor.listing):
            return to_strip(Text(), self, width)
        return to_strip(self._line(index, width), self, width)

    def _line(self, index: int, width: int) -> Text:
        state, styles = self.state, styles_of(self.app)
        row, here = state.cursor.listing[index], index == state.cursor.index
        live = row.node is not None and row.mark != "-"
        stops = (
            live and row.node and any(point.marks(row.node) for point in state.session.breakpoints)
        )
        line = Text.assemble(
            ("●" if stops else " ", styles.bad),
            ("▶" if live and row.key == state.last_run else " ", styles.warning),
        )
        if state.placement:
            line += state.placement.column(row.node if live else None, styles)
        if (y := index - int(self.scroll_y)) < len(self._lanes):
            followed = state.cursor.value and state.cursor.value.id
            for sign, value in self._lanes[y]:
                line.append(sign, styles.key if value == followed else styles.dim)
        column, width = state.cursor.column if here else None, width - line.cell_len - 1
        half = (width - 3) // 2
        # Where halves are narrow, only an op with two forms is split.
        if state.paired and state.session.span and row.node and (row.was or half >= _NARROW):
            old = row.was or (row.node if row.mark != "+" else None)
            left = row._replace(
                node=old, was=row.node if row.was else None, mark=" " if row.mark == " " else "-"
            )
            line += self._side(left if old else None, None if live else column, half, styles)
            line.append(" │ ", styles.dim)
            line += self._side(row if live else None, column, width - 3 - half, styles)
        else:
            line += self._side(row, column, width, styles)
        line.append(" ")
        if here:
            line.stylize(styles.cursor)
        return line

    def _side(self, row: Row | None, column: int | None, width: int, styles: Styles) -> Text:
        if row is None:
            return Text(" " * width)
        sign = {"+": styles.good, "-": styles.bad}.get(row.mark, styles.warning)
        left, right = Text.assemble((f"{row.mark} ", sign + Style(bold=True))), Text()
        left.append(" " * min(2 * len(self.state.folding.blocks_around(row.key)), width // 8))
        # Named dimensions make types long, so their column grows.
        type_width = max(_TYPE_WIDTH, min(self._longest_type, 2 * width // 5))
        if row.heading:
            label, right = self.summaries.block_line(
                row, width - left.cell_len, width >= _ROOMY, styles
            )
            left += label
        elif row.node:
            left, right = self._op_parts(row, row.node, left, column, width, type_width, styles)
        elif row.value:
            room = width - 16 - type_width
            left.append(f"{row.kind} ", styles.title)
            left.append(f"{row.value} ", styles.value)
            left.append(wording.cut_name(self.state.session.names.of(row.value), room), styles.dim)
            type = wording.shortened(str(row.value.type), max(type_width, 30))
            right = Text(type.ljust(type_width), styles.dim)
        else:
            left.append(f"⋯ {wording.counted(len(row.hidden), 'unchanged op')}", styles.dim)
        if row.mark != "-" and (tag := self._overwritten(row)):
            right = Text.assemble((tag, styles.warning + Style(reverse=True)), " ", right)
        line = spread(left, right, width)
        if row.mark in "+-":
            line.stylize(styles.added if row.mark == "+" else styles.removed)
        return line

    def _op_parts(
        self,
        row: Row,
        node: Node,
        left: Text,
        column: int | None,
        width: int,
        type_width: int,
        styles: Styles,
    ) -> tuple[Text, Text]:
        """The op's own text comes first. A type that has not changed gives way to it."""
        room, types = width - left.cell_len, brief.result_types(node)
        text = op_text(node, row.was, row.mark == "~", column, None, styles)
        right = self._types_and_note(row, node, room - text.cell_len, type_width, styles)
        is_new_type = row.was is not None and brief.result_types(row.was) != types
        is_spare = right.plain.rstrip().endswith(types) and not is_new_type
        if width < _NARROW and is_spare and row.was:
            right = Text()
        if text.cell_len + right.cell_len >= room:
            right.rstrip()
        if text.cell_len + right.cell_len >= room:
            if is_spare and self.state.session.span:
                right = Text()
            room -= right.cell_len + bool(right)
            text = op_text(node, row.was, row.mark == "~", column, room, styles)
        return left + text, right

    def _overwritten(self, row: Row) -> str:
        """Returns the "overwritten" tag for a value's producer, or for a weight's consumers."""
        read = row.node.operands if row.node else ()
        own = (value for value in row.values if value.constant or value not in read)
        found = [str(value) for value in own if value.id in self.state.session.overwrites]
        return f" {' '.join(found)} overwritten " if found else ""

    def _types_and_note(
        self, row: Row, node: Node, room: int, type_width: int, styles: Styles
    ) -> Text:
        """Returns the right part of an op's line, given the `room` that the op leaves."""
        op_note = self.op_notes.get(node) if row.mark != "-" else None
        placement = self.state.placement if row.mark != "-" else None
        refusal, reason = placement.reasons(node) if placement else ("", "")
        if why := refusal or (op_note and op_note.problem):
            problem = Text(f"! {wording.shortened(why, 200)}", styles.bad)
            problem.truncate(max(room - 2, _TYPE_WIDTH), overflow="ellipsis")
            return problem
        types = wording.shortened(brief.result_types(node), max(room - 1, type_width))
        text = Text(types.ljust(type_width), styles.dim)
        room -= text.cell_len + 4
        has_run = self.state.last_run is not None and row.key <= self.state.last_run
        summary = op_note.summary if op_note and has_run else None
        note = Text()
        if summary and (summary.nans or summary.infinities):
            note = Text("NaN" if summary.nans else "infinite", styles.bad + Style(bold=True))
        elif summary and summary.size:
            extremes = (summary.low, summary.high)[: summary.size]
            note = Text(" … ".join(f"{x:.3g}" for x in extremes), styles.good)
            note = note if note.cell_len <= room + 1 or row.key == self.state.last_run else Text()
        elif reason and room >= _LEAST_NAME:
            note = Text(reason, styles.warning)
            note.truncate(room, overflow="ellipsis")
        elif row.mark != "-" and room >= 0 and (share := self.summaries.op_note(row.key, styles)):
            note = share
        elif node.outputs:
            name = self.state.session.names.of(node.output)
            if room >= min(len(name), _LEAST_NAME):
                note = Text(wording.cut_name(name, min(room, _MOST_NAME)), styles.dim)
        return Text.assemble(note, "  " if note else "", text)


def _results(row: Row) -> tuple[Value, ...]:
    if row.node:
        return row.node.outputs
    return (row.value,) if row.value and not row.heading else ()
