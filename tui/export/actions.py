"""Saving the model, and extracting ops."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from onetui import wording
from onetui.formats import saved_suffix
from onetui.ir import Error, Value
from onetui.runtime.checking.verdict import worst
from onetui.runtime.progress import report
from onetui.settings import Branch
from onetui.tui.keys import action
from onetui.tui.widgets.dialogs import ask_where, choose

if TYPE_CHECKING:
    from onetui.export.saving import Export
    from onetui.tui.explorer.screen import Explorer


@action("Passes", "ctrl+s", "Save the model at this step")
def save_step(screen: Explorer) -> None:
    step, opened = screen.session.span.stop, screen.session.settings.model

    def save(path: Path) -> None:
        screen.once_optimized(lambda: _export(screen, step, path, force=False))

    suggestion = f"{opened.stem}.step{step}{saved_suffix(opened)}"
    ask_where(screen, "Save as .tflite, .circle, .onnx, .cc, .h, .recipe or .ir", suggestion, save)


def _export(screen: Explorer, step: int, path: Path, *, force: bool) -> None:
    from onetui.export.saving import export  # the first frame does not need these
    from onetui.passes.legalizing import legalizing_passes
    from onetui.passes.targets import target_of

    session = screen.session
    loaded, history = session.loaded, session.history
    assert history is not None
    if (
        session.quantized
        and loaded.settings.data.specs == loaded.settings.quantize.calibration.specs
    ):
        # Each of its rewrites adds noise, so more samples would take long and decide nothing.
        loaded = replace(loaded, samples=(loaded.sample,))
    name = f"saving {path.name}"

    def job(stop: threading.Event) -> tuple[Export, list[str]]:
        so_far = history if step == len(history.steps) else history.branched(step, None)
        done = export(
            loaded, so_far, path, verify=not force, force=force, stop=stop, progress=report
        )
        _ = done.history.stages  # a replay, which is better done off the TUI's thread
        return done, legalizing_passes(so_far.module, target_of(path, so_far.context.target))

    def save_anyway(wanted: bool) -> None:
        if wanted:
            _export(screen, step, path, force=True)

    def finished(result: tuple[Export, list[str]]) -> None:
        done, passes = result
        notes = "".join(f" Note: {notice}." for notice in done.notices)
        if not done.saved:
            screen.say(f"{path} was not saved. {done.problem}", bad=True)
            choices = [("Do not save it", False), ("Save it anyway", True)]
            choose(screen, "The file failed its checks", choices, save_anyway)
        elif passes and session.history is history:
            # The steps that legalized the model become a branch, so that they can be read.
            session.take_branch(Branch(step, ",".join(passes)), done.history)
            screen.history_changed()
            screen.say(f"Saved {path}, after the rewrites shown here. u goes back.{notes}")
        else:
            verdict = worst(check.verdict for check in done.checks)
            checks = " without checks" if force else f". Checks: {verdict}"
            screen.say(f"Saved {path}{checks}.{notes}")

    screen.jobs.start(name, job, finished)


@action("Files", "E", "Extract ops as a reproducer")
def extract(screen: Explorer) -> None:
    from onetui.export import extracting, reproducing

    state, opened = screen.state, screen.session.settings.model
    loaded = state.session.loaded
    traces = state.traces()
    graph = state.graph_id
    node = state.cursor.row.node
    outputs = node.outputs if node and state.cursor.row.mark != "-" else ()

    def write(inputs: list[Value] | None) -> None:
        """Extracts from `inputs` to the cursor, or the first divergence if `inputs` is None."""

        def job(path: Path, stop: threading.Event) -> object:
            if inputs is None:
                found = reproducing.reproduce(loaded, path, stop, state.session.comparer(stop))
                return found or reproducing.NO_DIVERGENCE
            trace = traces.of(graph, stop)
            return extracting.extract(traces.module, trace, inputs, outputs, path, loaded.settings)

        def named(path: Path) -> None:
            screen.jobs.start(f"writing {path.name}", lambda stop: str(job(path, stop)), screen.say)

        heading = "Save as .tflite, .circle, .onnx, .recipe or .ir; its inputs go beside it"
        ask_where(screen, heading, f"{opened.stem}.piece{saved_suffix(opened)}", named)

    def ask_from() -> None:
        earlier = extracting.ancestors(state.graph.snapshot(), outputs)
        choices = [
            (f"{wording.cut_name(screen.session.names.with_id(v), 50)}  {v.type}", [v])
            for v in earlier
        ]
        choose(screen, f"From which tensor to {outputs[0]}?", choices or [("", [])], write)

    choices: list[tuple[str, Callable[[], None]]] = []
    if loaded.baseline:
        choices.append(("The smallest piece that shows the first divergence", lambda: write(None)))
    if node and outputs:
        choices.append(
            (f"Only {node}", lambda: write(extracting.operands(traces.module, graph, node)))
        )
        choices.append((f"From an earlier tensor to {outputs[0]}…", ask_from))
    if not choices:
        raise Error("Move the cursor to the last op to extract.")
    choose(screen, "Extract", choices, lambda go: go())
