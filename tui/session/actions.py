"""Editing the model, changing its input, and writing sessions and reproducers."""

from __future__ import annotations

import functools
from pathlib import Path
from typing import TYPE_CHECKING

from onetui import wording
from onetui.formats.tokens import takes_text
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
        state.session.change_inputs(loaded)
        screen.model_changed(f"Input: {loaded.inputs_description}")

    def ask_for(input: Value) -> None:
        def read(source: str) -> None:
            screen.jobs.start(
                "reading", reopening.changing_input(state.session.loaded, input, source), take
            )

        if takes_text(state.session.loaded.module, input):
            example = f"a text, ids such as 101,2023,102, a file, or the word {RANDOM}"
        else:
            example = f"an image, .wav, .csv, .npy, .npz, .pb or .bin, numbers, or {RANDOM}"
        ask(screen, f"Input {wording.shortened(input.label, 30)} {input.type}", read, "", example)

    if not state.session.loaded.inputs:
        raise Error("This model has no input.")
    inputs = [
        (f"{f.value.label}  {f.value.type}  {f}", f.value) for f in state.session.loaded.inputs
    ]
    choose(screen, "Input", inputs, ask_for)


def _step_sample(screen: Explorer, direction: int) -> None:
    loaded = screen.session.loaded
    if (count := len(loaded.samples)) < 2:
        raise Error("There is one sample. Open the model with a data set, such as -i FOLDER.")
    index = (loaded.samples.index(loaded.sample) + direction) % count

    def take(changed: LoadedModel) -> None:
        screen.jobs.stop()
        screen.session.change_inputs(changed)
        screen.model_changed(f"Sample {index + 1} of {count}: {changed.inputs_description}")

    screen.jobs.start("reading", lambda stop: loaded.with_sample(loaded.samples[index]), take)


action("Files", "+", "Next sample of the data set")(functools.partial(_step_sample, direction=+1))
action("Files", "-", "Previous sample")(functools.partial(_step_sample, direction=-1))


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
        flags = "".join(f" --plugin {plugin}" for plugin in state.session.settings.plugins)
        caveat = " Overwritten tensors are not in it." if state.session.overwrites else ""
        names = " and ".join(map(str, paths))
        screen.say(f"Saved {names}.{caveat} To open it: onetui {paths[0]}{flags}")

    def save(path: Path) -> None:
        screen.jobs.start(f"saving {path.name}", saving(state, path), saved)

    ask_where(
        screen, "Save the session as", state.session.settings.model.stem + session_file.SUFFIX, save
    )
