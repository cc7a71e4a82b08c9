"""Stepping through ops, breakpoints, and changing a run's tensors."""

from __future__ import annotations

from typing import TYPE_CHECKING

from onetui.debug.breakpoints import Breakpoint
from onetui.formats.inputs import ModelInput
from onetui.ir import Error, Node, Value
from onetui.ir.text import brief
from onetui.tui.debug.debugger import ZEROS, Arrival
from onetui.tui.keys import action
from onetui.tui.widgets.dialogs import ask, choose

if TYPE_CHECKING:
    from collections.abc import Callable

    from onetui.runtime.context import Job
    from onetui.tui.explorer.screen import Explorer


def _move(screen: Explorer, moving: Callable[[], Job[Arrival]], keep_cursor: bool = False) -> None:
    state = screen.state
    if screen.jobs.is_running("running"):  # each move starts from where the one before ends
        screen.jobs.then("running", lambda: _move(screen, moving, keep_cursor))
        return
    start = state.traces().whole, state.graph_id

    def arrived(arrival: Arrival) -> None:
        if start == (state.traces().whole, state.graph_id):
            key, value = state.cursor.row.key, state.cursor.value
            screen.debugger.arrive(arrival)
            if keep_cursor:
                state.relist(key)
                state.cursor.go_to(key, value)
            screen.changed()
            if arrival.message:
                screen.say(arrival.message)

    screen.jobs.start("running", moving(), arrived)


def _step(screen: Explorer, ops: int, moving: Callable[[], Job[Arrival]]) -> None:
    """Within a graph, a step needs nothing computed."""
    state = screen.state
    if not screen.jobs.is_running("running") and state.run_until(state.ops_run + ops):
        screen.changed()
    else:
        _move(screen, moving)


@action("Running", "s", "Run one op")
def step(screen: Explorer) -> None:
    _step(screen, +1, screen.debugger.stepping_on)


@action("Running", "S", "Go back one op")
def step_back(screen: Explorer) -> None:
    _step(screen, -1, screen.debugger.stepping_back)


@action("Running", "c", "Continue to a breakpoint")
def continue_(screen: Explorer) -> None:
    _move(screen, screen.debugger.continuing)


@action("Running", "b", "Toggle a breakpoint here")
def toggle_breakpoint(screen: Explorer) -> None:
    node = screen.state.cursor.row.node
    if not node or not node.outputs:
        raise Error("A breakpoint goes on an op; move the cursor to one. B takes a condition.")
    screen.debugger.toggle(Breakpoint.parse(f"%{node.output.id}"))
    screen.changed()


@action("Running", "B", "Break on NaN, a type, a range…")
def edit_breakpoints(screen: Explorer) -> None:
    from onetui.tui.debug.breakpoint_editor import BreakpointEditor

    def closed(added: str | None) -> None:
        screen.changed()
        if added:
            screen.say(f"Breakpoint set: {added}. c continues to it.")

    screen.app.push_screen(BreakpointEditor(screen.debugger), closed)


@action("Running", "I", "Step into a loop or branch")
def step_in(screen: Explorer) -> None:
    _move(screen, screen.debugger.stepping_in)


@action("Running", "O", "Step out of it")
def step_out(screen: Explorer) -> None:
    _move(screen, screen.debugger.stepping_out)


@action("Running", ")", "Next iteration")
def next_iteration(screen: Explorer) -> None:
    _move(screen, lambda: screen.debugger.changing_iteration(+1), keep_cursor=True)


@action("Running", "(", "Previous iteration")
def previous_iteration(screen: Explorer) -> None:
    _move(screen, lambda: screen.debugger.changing_iteration(-1), keep_cursor=True)


@action("Running", "m", "Overwrite this tensor")
def overwrite(screen: Explorer) -> None:
    state, value = screen.state, screen.debugger.value_at_cursor()

    def take(overwritten: ModelInput) -> None:
        state.session.overwrite([*state.session.overwrites.values(), overwritten])
        screen.changed()
        screen.say(
            f"{value} is now {overwritten}; its consumers use that. c continues; M restores it."
        )

    def read(source: str) -> None:
        screen.jobs.start("reading", screen.debugger.overwriting(value, source), take)

    ask(screen, f"Overwrite {value} {value.type} with zeros or a file, such as .npy", read, ZEROS)


@action("Running", "M", "Restore overwritten tensors")
def restore(screen: Explorer) -> None:
    state = screen.state
    if not state.session.overwrites:
        raise Error("No tensor is overwritten. m overwrites the one under the cursor.")

    def drop(ids: list[int]) -> None:
        state.session.overwrite(
            [overwritten for id, overwritten in state.session.overwrites.items() if id not in ids]
        )
        screen.changed()

    names = state.session.names
    each = [(f"{names.with_id(f.value)}  {f}", [id]) for id, f in state.session.overwrites.items()]
    everything = [("All of them", list(state.session.overwrites))] if len(each) > 1 else []
    choose(screen, "Restore", everything + each, drop)


def _jump(
    screen: Explorer, heading: str, kind: str, targets: list[tuple[Value, Node | None]]
) -> None:
    def go(target: tuple[Value, Node | None]) -> None:
        screen.debugger.jump(*target, kind)
        screen.changed()

    names = screen.session.names
    lines = [(brief.line(n) if n else f"{kind} {names.with_id(v)}", (v, n)) for v, n in targets]
    choose(screen, heading, lines, go)


@action("Moving", "P", "Go to the producer")
def to_producer(screen: Explorer) -> None:
    _jump(screen, "Producers", "input", screen.debugger.producers())


@action("Moving", "R", "Go to a consumer")
def to_consumer(screen: Explorer) -> None:
    _jump(screen, "Consumers", "output", screen.debugger.consumers())


@action("Moving", "backspace", "Back from P or R")
def jump_back(screen: Explorer) -> None:
    screen.debugger.jump_back()
    screen.changed()
