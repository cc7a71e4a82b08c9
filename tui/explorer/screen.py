"""The main screen. It lays the panes out and keeps them in step with the session."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.widget import Widget

from onetui import wording
from onetui.ir import Node
from onetui.ir.scopes import source_of
from onetui.ir.text.literals import printable
from onetui.passes.engine.history import RewriteHistory
from onetui.session.session import Session
from onetui.tui.compare.actions import keep_compared, open_comparison
from onetui.tui.debug.debugger import Debugger
from onetui.tui.explorer import inspection
from onetui.tui.explorer.bars import NoteBar, TitleBar
from onetui.tui.explorer.inspection import Inspected
from onetui.tui.explorer.ir_pane import IrPane
from onetui.tui.explorer.passes_pane import PassesPane
from onetui.tui.explorer.state import ExplorerState
from onetui.tui.explorer.tensor_pane import TensorPane, TensorStrip
from onetui.tui.hierarchy.source import scope_at_cursor
from onetui.tui.keys import Action, main_keys
from onetui.tui.session.bookmarks import return_to
from onetui.tui.session.reloading import Reloader
from onetui.tui.style import styles_of
from onetui.tui.targets.placing import Placer
from onetui.tui.widgets.action_screen import ActionScreen
from onetui.tui.widgets.key_bar import KeyBar

# The widths from which the tensor, and then the passes, have room beside the IR.
_ROOM_FOR_TENSOR, _ROOM_FOR_PASSES, _SIDE_BY_SIDE_NEEDS = 110, 140, 50
_OPTIMIZING, _CHECKING, _COMPUTING = "running passes", "checking rewrites", "computing"
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class Explorer(ActionScreen[None]):
    AUTO_FOCUS = "IrPane"

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.state = state = ExplorerState(session)
        self.debugger = Debugger(state)
        self.reloader = Reloader(self)
        self.placer = Placer(self)
        self.query_text = ""
        self.title_bar = TitleBar(state)
        self.note = NoteBar(state)
        self.key_bar = KeyBar()
        self.passes = PassesPane(state)
        self.ir = IrPane(state)
        self.tensor = TensorPane()
        self.strip = TensorStrip()
        self._front: Widget = self.ir
        self._waiting: list[Callable[[], None]] = []
        self._outputs_of: object = None

    def offered(self) -> Iterable[Action]:
        return main_keys()

    def compose(self) -> ComposeResult:
        yield self.title_bar
        yield Horizontal(self.passes, self.ir, self.tensor)
        yield from (self.strip, self.note, self.key_bar)

    def on_mount(self) -> None:
        self.passes.border_title = "Passes"
        self.lay_out()
        self.set_interval(0.1, self._show_progress)
        self.call_after_refresh(self.changed)
        self.call_after_refresh(self.optimize)
        if self.session.settings.watch:
            self.reloader.watch()
        if self.session.loaded.baseline:
            open_comparison(self)

    # Layout

    def on_resize(self) -> None:
        self.lay_out()

    def lay_out(self) -> None:
        """Panes without room fold away; one that is asked for then takes the IR's place."""
        width = self.app.size.width
        spare = width - _SIDE_BY_SIDE_NEEDS if self.state.paired else width
        beside: dict[Widget, bool] = {
            self.tensor: spare >= _ROOM_FOR_TENSOR,
            self.passes: spare >= _ROOM_FOR_PASSES,
        }
        for pane, fits in beside.items():
            pane.display = fits or pane is self._front
            pane.set_class(not fits, "alone")
        self.passes.styles.width = self.passes.needed_width if beside[self.passes] else "1fr"
        self.ir.display = beside.get(self._front, True)
        self.strip.display = not self.tensor.display
        self.ir.set_class(self.strip.display and not self.passes.display, "alone")

    def show_pane(self, pane: Widget) -> None:
        self._front = pane
        self.lay_out()
        pane.focus()

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if event.widget is not self._front and event.widget.has_focus and event.widget.display:
            self.show_pane(event.widget)

    def on_ir_pane_clicked(self, event: IrPane.Clicked) -> None:
        self.state.cursor.move(event.index, event.column)
        self.changed()
        if event.again:
            self.press("enter")

    def on_ir_pane_scrolled(self) -> None:
        self._note_visible_ops()

    def on_passes_pane_clicked(self, event: PassesPane.Clicked) -> None:
        self.show_stage(event.number)

    # What actions call

    def say(self, message: str, *, bad: bool = False) -> None:
        styles = styles_of(self.app)
        self.note.message = Text(printable(message), styles.bad if bad else styles.warning)
        self.note.redraw()

    def changed(self, *, show_changes: bool = False) -> None:
        """Redraws from the session, and starts whatever must be computed for that."""
        graph = self.state.graph
        called = graph.id != self.session.loaded.module.main.id
        place = f"IR › @{graph.id} {wording.shortened(graph.name, 40)}" if called else "IR"
        if scope := scope_at_cursor(self.state):
            place += f" › {wording.shortened(scope, 60)}"
        if (node := self.state.cursor.row.node) and (source := source_of(node)):
            place += f"  {printable(source.rpartition('/')[2])}"
        self.ir.border_title = Text(place)
        self.note.message = None
        self.placer.follow()
        self.ir.redraw(show_changes)
        self._inspect_cursor()
        self._note_visible_ops()
        self._compare_outputs()
        self.ir.summaries.follow(self.jobs, self.ir.refresh)
        keep_compared(self)
        for widget in (self.title_bar, self.passes, self.note, self.key_bar):
            widget.redraw()

    def show_stage(self, number: int) -> None:
        self.session.show_stage(number)
        self.changed(show_changes=True)

    def change_plane(self, direction: int) -> None:
        self.tensor.change_plane(direction)

    def optimize(self) -> None:
        if not self.jobs.is_running(_OPTIMIZING):
            self.jobs.start(_OPTIMIZING, self.session.optimizing(), self._optimized)

    def once_optimized(self, then: Callable[[], None]) -> None:
        """Keys pressed while the passes run take effect when they have."""
        if self.session.history:
            self._check_rewrites(self.session.history)
            then()
        else:
            self._waiting.append(then)
            self.optimize()

    def history_changed(self) -> None:
        self.jobs.forget(_CHECKING)
        self.lay_out()
        self.changed(show_changes=True)
        if history := self.session.history:
            self._check_rewrites(history)
            if history.failures:
                self.say(str(history.failures[0]), bad=True)

    def model_changed(self, message: str) -> None:
        """Refreshes after the model or its input changed. The caller has stopped the old jobs."""
        self.ir.op_notes = {}
        self._show_tensor(None)
        self.history_changed()
        if self.session.history is None:
            self.optimize()
        if message and not self.note.message:
            self.say(message)

    def stop_work(self) -> None:
        self.jobs.stop()
        self._waiting.clear()
        self._outputs_of = None
        self.say("Stopped. The work starts again when something needs it.")

    # Background work

    def _optimized(self, history: RewriteHistory) -> None:
        self.session.adopt(history)
        settings = self.session.loaded.settings
        return_to(self.state, settings.step, settings.bookmark)
        message = self.note.message
        self.history_changed()
        self.note.message = self.note.message or message
        while self._waiting:
            self._waiting.pop(0)()

    def _check_rewrites(self, history: RewriteHistory) -> None:
        if len(history.verdicts.known) < len(history.steps) and not self.jobs.is_running(_CHECKING):
            self.jobs.start(_CHECKING, inspection.verdicts(history), self._show_verdicts)

    def _show_verdicts(self, _: None = None) -> None:
        self.passes.redraw()
        self.note.redraw()
        if self.state.folding.is_on:
            self.ir.refresh()

    def _inspect_cursor(self) -> None:
        if self.state.cursor.value:
            job = inspection.tensor_at_cursor(self.state)
            self.jobs.start(_COMPUTING, job, self._show_tensor)
        else:
            self.jobs.forget(_COMPUTING)
            self._show_tensor(None)

    def _show_tensor(self, found: Inspected | None) -> None:
        self.strip.short_name = self.session.names.of(found.value) if found else ""
        name = found and f"{found.value}  {wording.cut_name(self.strip.short_name, 26)}"
        self.tensor.border_title = Text(name or "Tensor")
        for widget in (self.tensor, self.strip):
            widget.found = found
            widget.redraw()

    def _note_visible_ops(self) -> None:
        def show(op_notes: dict[Node, inspection.OpNote]) -> None:
            if op_notes != self.ir.op_notes:
                self.ir.op_notes = op_notes
                self.ir.refresh()

        self.jobs.start(
            "checking ops", inspection.op_notes(self.state, self.ir.visible_nodes), show
        )

    def _compare_outputs(self) -> None:
        def show(outputs: inspection.Outputs) -> None:
            self.title_bar.outputs = outputs
            self.note.cannot_run = outputs.failure
            self.title_bar.redraw()
            self.note.redraw()

        if (traces := self.state.traces().whole) is not self._outputs_of:
            self._outputs_of = traces
            self.title_bar.outputs = None
            self.note.cannot_run = ""
            job = inspection.outputs(self.state)
            self.jobs.start("running the model", job, show, urgent=False)

    def _show_progress(self) -> None:
        self.ir.summaries.tick(self.jobs, self.ir.refresh)
        slow, history = self.jobs.slow, self.session.history
        busy = (
            f"{_SPINNER[int(time.monotonic() * 10) % 10]} {self.jobs.doing(slow[0])}"
            if slow
            else ""
        )
        if _CHECKING in slow and history:
            self._show_verdicts()
        if _COMPUTING in slow and (value := self.state.cursor.value):
            self._show_tensor(Inspected(value))  # never another tensor's numbers under the cursor
        if busy != self.key_bar.busy:
            self.key_bar.busy = busy
            self.key_bar.redraw()
