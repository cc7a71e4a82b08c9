"""The graph around the cursor, as boxes and edges."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, ClassVar

from rich.text import Text
from textual import events

from onetui import wording
from onetui.graph.boxes import Box
from onetui.graph.changes import tally
from onetui.graph.neighbourhood import along_edges, beside
from onetui.ir import Error, Graph
from onetui.ir.text import brief
from onetui.ir.text.literals import printable
from onetui.session.session import Session
from onetui.tui.graph.canvas import Canvas
from onetui.tui.graph.colours import MODES, ColourSource
from onetui.tui.graph.view import GraphView
from onetui.tui.keys import Keys
from onetui.tui.style import Styles, styles_of
from onetui.tui.widgets.dialogs import ask, choose
from onetui.tui.widgets.help import Sections
from onetui.tui.widgets.key_bar import KeyBar
from onetui.tui.widgets.lines import spread
from onetui.tui.widgets.page import Page, Part, add_common_keys

if TYPE_CHECKING:
    from onetui.tui.explorer.screen import Explorer

_MOVING, _PASSES, _VIEW = "Moving in the graph", "Passes in the graph", "Graph view"

GRAPH_KEYS = Keys()


class GraphPage(Page[None]):
    KEYS = GRAPH_KEYS
    TERMS: ClassVar[Sections] = {
        "Boxes": [
            ("+", "added by this pass"),
            ("~", "changed by this pass"),
            ("-", "ops that it replaces"),
            ("▸", "a folded block"),
            ("×4", "how often the block occurs"),
            ("↑ ↓", "ops beyond the drawn part"),
        ],
    }
    DEFAULT_CSS = "GraphPage #selected, GraphPage #legend { background: $panel; }"

    def __init__(self, explorer: Explorer) -> None:
        super().__init__()
        self.explorer, self.state, self.session = explorer, explorer.state, explorer.session
        self.view = GraphView(self.state)
        self.colour_source = ColourSource(self.state, self.jobs)
        self._drawn = self.colour_source.displayed
        self.key_bar.hints = (
            ("Esc", "back"), ("] [", "pass"), ("n", "next change"), ("c", "colour"),
            ("Enter", "open, close"), ("f", "fold"), ("↑ ↓ ← →", "move"), (". ,", "rewrite"),
            ("/", "search"),
        )  # fmt: skip

    def compose(self) -> Iterable[Part | KeyBar]:
        yield from (Part("heading", self._heading), Part("body", self._body))
        yield from (Part("selected", self._selected), Part("legend", self._legend), self.key_bar)

    def on_mount(self) -> None:
        self.set_interval(0.1, self._poll)

    def on_click(self, event: events.Click) -> None:
        if (index := self.view.box_on_screen(event.screen_x - 1, event.screen_y - 1)) is not None:
            self.attempt(lambda: self.view.go_to_box(index))
        if event.chain == 2:
            self.press("enter")

    # Following the session

    def _poll(self) -> None:
        """The main view's jobs bring the passes, verdicts and placement while this page is open."""
        source = self.colour_source
        if self._drawn != source.displayed or self.view.colouring is not source.current:
            self.redraw()

    def redraw(self) -> None:
        view, source = self.view, self.colour_source
        if self._drawn != source.displayed:
            self._drawn = source.displayed
            self.explorer.placer.follow()
            view.colouring = source.current
            view.follow_session()
        elif view.colouring is not source.current:
            view.colouring = source.current
            view.lay_out()
        super().redraw()

    def step(self, move: Callable[[Session], object]) -> None:
        def go() -> None:
            if not self.is_attached:
                return
            span = self.session.span
            if self.view.has_moved:  # a step opens the blocks around the main view's cursor
                self.view.write_cursor()
            move(self.session)
            self.redraw()
            if self.session.span == span and span.stop == len(self.session.steps):
                self.say("No pass changes this model any further.")

        self.explorer.once_optimized(go)

    # Drawing

    def _heading(self, width: int, _: int) -> list[Text]:
        styles, session, graph = styles_of(self.app), self.session, self.state.graph
        left = Text(wording.shortened(session.settings.model.name, width // 4), styles.title)
        parts = [] if graph.is_main else [Text(f"@{graph.id}", styles.warning)]
        if number := session.stage_number:
            stage = session.stages[number - 1]
            place = f"pass {number}/{len(session.stages)}"
            if len(session.span) == 1 and stage.end - stage.start > 1:
                place += f", rewrite {session.span.stop - stage.start}/{stage.end - stage.start}"
            parts += Text(place), Text(printable(stage.pass_.name), styles.value)
        else:
            parts.append(Text("as loaded"))
        counts = self.view.boxes.changes.counts
        changed = tally(counts["+"], counts["-"], counts["~"])
        right = Text.assemble(
            (changed, styles.warning), "  ", wording.counted(len(graph.nodes), "op")
        )
        return [spread(Text("  ").join([left, *parts]), right, width)]

    def _body(self, width: int, height: int) -> list[Text]:
        canvas = Canvas(self.view.region(width, height), styles_of(self.app))
        canvas.draw(self.view.drawing, self.view.index)
        return canvas.lines()

    def _selected(self, width: int, _: int) -> list[Text]:
        styles, view = styles_of(self.app), self.view
        if (box := view.box) is None:
            return [Text("This graph is empty.", styles.dim)]
        if value := view.boxes.value_at(view.position):
            left = Text.assemble(f"{box.kind} ", (f"{value} ", styles.value), printable(value.name))
            return [spread(left, Text(printable(str(value.type)), styles.dim), width)]
        if box.block:
            return [
                spread(self._contents(box, styles), Text(printable(box.block.repetition)), width)
            ]
        node = self.state.graph.nodes[view.position]
        types = wording.shortened(brief.result_types(node), width // 3)
        return [spread(Text(brief.line(node)), Text(types, styles.dim), width)]

    def _contents(self, box: Box, styles: Styles) -> Text:
        assert box.block
        names = (child.label for child in box.block.children if child.label)
        ops = (node.op for node in self.view.boxes.nodes_in(box))
        inside = ", ".join(dict.fromkeys(names) or dict.fromkeys(ops))
        return Text.assemble(printable(box.block.name), (f"  {printable(inside)}", styles.dim))

    def _legend(self, width: int, _: int) -> list[Text]:
        styles, view, mode = styles_of(self.app), self.view, self.colour_source.mode
        left = Text(printable(view.colouring.legend), styles.dim)
        if mode == MODES[0] and view.box and view.box.kind == "op":
            outputs = self.state.graph.nodes[view.position].outputs
            name = self.session.loaded.module.names.of(outputs[0]) if outputs else ""
            left = Text(wording.cut_name(name, width * 2 // 3), styles.dim)
        modes = Text()
        for each in MODES if width >= 110 else [mode]:
            modes.append(f" {each} ", styles.tab if each == mode else styles.dim)
        return [spread(left, modes, width)]


def _move(page: GraphPage, find: Callable[..., int | None], direction: int, times: int = 1) -> None:
    view = page.view
    for _ in range(times):
        if view.index is not None:
            view.go_to_box(find(view.drawing, view.index, direction))


for _keys, _title, _find, _direction, _times in (
    ("down j", "Down, to a consumer", along_edges, +1, 1),
    ("up k", "Up, to a producer", along_edges, -1, 1),
    ("left h", "Left", beside, -1, 1),
    ("right l", "Right", beside, +1, 1),
    ("pagedown", "Down five boxes", along_edges, +1, 5),
    ("pageup", "Up five boxes", along_edges, -1, 5),
):
    GRAPH_KEYS(_MOVING, _keys, _title)(
        functools.partial(_move, find=_find, direction=_direction, times=_times)
    )


@GRAPH_KEYS(_MOVING, "g home", "To the first input")
def to_top(page: GraphPage) -> None:
    page.view.go_to(page.view.boxes.positions.start)


@GRAPH_KEYS(_MOVING, "G end", "To the last output")
def to_bottom(page: GraphPage) -> None:
    page.view.go_to(page.view.boxes.positions.stop - 1)


@GRAPH_KEYS(_MOVING, "/", "Search ops, names and types")
def search(page: GraphPage) -> None:
    def entered(text: str) -> None:
        page.view.write_cursor()
        if not page.state.search(text, +1):
            raise Error(f"No op in this graph matches {text}")
        page.explorer.query_text = text
        page.view.read_cursor()

    ask(page, "Search", entered)


@GRAPH_KEYS(_MOVING, "enter", "Open or close a block, or a call")
def drill_in(page: GraphPage) -> None:
    view = page.view
    node = page.state.graph.nodes[view.position] if view.box and view.box.kind == "op" else None
    if node and node.graphs:
        roles = {graph.id: role for role, graph in node.attrs.items() if isinstance(graph, Graph)}
        choices = [(f"@{id} {role}", id) for id, role in roles.items()]
        choose(page, "Graph", choices, page.state.enter)
    else:
        view.toggle_block()


@GRAPH_KEYS(_MOVING, "backspace", "To the calling op")
def leave_graph(page: GraphPage) -> None:
    if not page.state.leave():
        raise Error("No op calls this graph.")


_STEPS: tuple[tuple[str, str, Callable[[Session], object]], ...] = (
    ("]", "Next pass", lambda session: session.step_pass(+1)),
    ("[", "Previous pass", lambda session: session.step_pass(-1)),
    (".", "Next single rewrite", lambda session: session.step_rewrite(+1)),
    (",", "Previous single rewrite", lambda session: session.step_rewrite(-1)),
    ("}", "Last pass", lambda session: session.show_stage(len(session.stages))),
    ("{", "The model as loaded", lambda session: session.show_stage(0)),
)
for _keys, _title, _step in _STEPS:
    GRAPH_KEYS(_PASSES, _keys, _title)(functools.partial(GraphPage.step, move=_step))

GRAPH_KEYS(_PASSES, "n", "Next changed op")(lambda page: page.view.go_to_change(+1))
GRAPH_KEYS(_PASSES, "N", "Previous changed op")(lambda page: page.view.go_to_change(-1))
GRAPH_KEYS(_VIEW, "f", "Fold by scope")(lambda page: page.view.toggle_folding())
GRAPH_KEYS(_VIEW, "c", "Next colouring")(lambda page: page.colour_source.next_mode())


@GRAPH_KEYS(_VIEW, "escape v", "Back to the IR")
def back(page: GraphPage) -> None:
    page.view.write_cursor()
    page.dismiss(None)


add_common_keys(GRAPH_KEYS, _VIEW)
