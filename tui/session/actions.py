"""Editing the model, changing its input, and writing sessions and reproducers."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from onetui import wording
from onetui.ir import Error, Value
from onetui.runtime.inputs import RANDOM
from onetui.session import session_file
from onetui.session.loaded import LoadedModel
from onetui.tui.keys import action
from onetui.tui.session import reopening
from onetui.tui.session.saving import saving
from onetui.tui.widgets.dialogs import ask, ask_where, choose

if TYPE_CHECKING:
    from onetui.tui.explorer.screen import Explorer


@action("Files", "i", "Change the input")
def change_input(screen: Explorer) -> None:
    state = screen.state

    def take(loaded: LoadedModel) -> None:
        screen.jobs.stop()
        state.feed(loaded)
        screen.model_changed(f"Fed {loaded.inputs_description}")

    def ask_for(input: Value) -> None:
        def read(source: str) -> None:
            screen.jobs.start("reading", reopening.feeding(state, input, source), take)

        example = f"a picture, .npy, .npz, .pb or .bin, a number, or the word {RANDOM}"
        ask(
            screen, f"File for {wording.shortened(input.label, 30)} {input.type}", read, "", example
        )

    if not state.loaded.feeds:
        raise Error("This model has no input.")
    inputs = [(f"{f.value.label}  {f.value.type}  {f}", f.value) for f in state.loaded.feeds]
    choose(screen, "Input", inputs, ask_for)


@action("Files", "e", "Edit the model in $EDITOR")
def edit(screen: Explorer) -> None:
    screen.reloader.edit()


@action("Files", "ctrl+r", "Reload it from disk")
def reload(screen: Explorer) -> None:
    screen.reloader.reload()


@action("Files", "W", "Write this session to a file")
def save_session(screen: Explorer) -> None:
    state = screen.state

    def saved(paths: list[Path]) -> None:
        flags = "".join(f" --plugin {plugin}" for plugin in state.settings.plugins)
        caveat = " Overwritten tensors are not in it." * bool(state.overwrites)
        names = " and ".join(map(str, paths))
        screen.say(f"Saved {names}.{caveat} To open it: onetui {paths[0]}{flags}")

    def save(path: Path) -> None:
        screen.jobs.start(f"saving {path.name}", saving(state, path), saved)

    ask_where(screen, "Save the session as", state.settings.model.stem + session_file.SUFFIX, save)


@action("Files", "E", "Extract ops as a reproducer")
def extract(screen: Explorer) -> None:
    from onetui.export import extracting, reproducing

    state, opened = screen.state, screen.state.settings.model
    loaded, traces, graph, node = (
        state.loaded,
        state.traces(),
        state.graph_id,
        state.cursor.row.node,
    )
    ends = node.outputs if node and state.cursor.row.mark != "-" else ()

    def write(starts: list[Value] | None) -> None:
        """Without `starts`, the divergence."""

        def named(path: Path) -> None:
            screen.jobs.start(
                f"writing {path.name}",
                lambda stop: (
                    reproducing.reproduce(loaded, path, stop, state.comparer(stop))
                    if starts is None
                    else extracting.extract(
                        traces.module, traces.of(graph, stop), starts, ends, path
                    )
                ),
                lambda done: screen.say(str(done or reproducing.NO_DIVERGENCE)),
            )

        heading = "Save as .tflite, .circle, .onnx, .recipe or .ir; its inputs go beside it"
        ask_where(screen, heading, f"{opened.stem}.piece{opened.suffix}", named)

    def ask_from() -> None:
        earlier = extracting.ancestors(state.graph.snapshot(), ends)
        choices = [(f"{v} {wording.shortened(v.name, 44)}  {v.type}", [v]) for v in earlier]
        choose(screen, f"From which tensor to {ends[0]}?", choices or [("", [])], write)

    choices = [("The smallest piece that shows the first divergence", lambda: write(None))]
    choices *= bool(loaded.baseline)
    if node and ends:
        choices.append(
            (f"Only {node}", lambda: write(extracting.operands(traces.module, graph, node)))
        )
        choices.append((f"From an earlier tensor to {ends[0]}…", ask_from))
    if not choices:
        raise Error("Move the cursor to the last op to extract.")
    choose(screen, "Extract", choices, lambda go: go())
