"""Stepping through ops."""

from __future__ import annotations

from typing import TYPE_CHECKING

from onetui.tui.actions import action

if TYPE_CHECKING:
    from onetui.tui.explorer import Explorer


@action("Running", "s", "Run one op")
def step(screen: Explorer) -> None:
    if screen.bench.run_until(screen.bench.ops_run + 1):
        screen.changed()
    else:
        screen.say("That was the last op. S goes back, and c runs again from the start.")


@action("Running", "S", "Go back one op")
def step_back(screen: Explorer) -> None:
    if screen.bench.run_until(screen.bench.ops_run - 1):
        screen.changed()


@action("Running", "c", "Continue to a breakpoint")
def continue_(screen: Explorer) -> None:
    bench = screen.bench
    place = bench.span, bench.graph_id

    def arrived(result: tuple[int, str]) -> None:
        if place == (bench.span, bench.graph_id):
            bench.run_until(result[0])
            screen.changed()
            screen.say(result[1])

    screen.jobs.start("running", bench.continuing(), arrived)


@action("Running", "b", "Set or clear a breakpoint")
def toggle_breakpoint(screen: Explorer) -> None:
    if screen.bench.toggle_breakpoint():
        screen.changed()
    else:
        screen.say("A breakpoint goes on an op; move the cursor to one.")
