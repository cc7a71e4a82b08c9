"""Opening the outputs page, and saying what the outputs are."""

from __future__ import annotations

from typing import TYPE_CHECKING

from onetui.outputs.findings import Reading
from onetui.outputs.spec import OPTIONS, PRESETS, OutputSpec
from onetui.tui.keys import action
from onetui.tui.outputs.listing import KEY
from onetui.tui.widgets.dialogs import ask

if TYPE_CHECKING:
    from onetui.session.loaded import LoadedModel
    from onetui.tui.explorer.screen import Explorer


@action("View", KEY, "Outputs: boxes, masks, classes")
def view_outputs(screen: Explorer) -> None:
    if screen.session.loaded.meaning:
        _open(screen, screen.session.loaded)
    else:
        describe_outputs(screen)


@action("View", "", "Say what the outputs are")
def describe_outputs(screen: Explorer) -> None:
    loaded = screen.session.loaded
    known = loaded.settings.outputs or (loaded.meaning and loaded.meaning.spec.kind)
    ask(
        screen,
        "What are the outputs? Answer as for --outputs",
        lambda text: _open(screen, loaded.with_outputs(OutputSpec.parse(text))),
        str(known or ""),
        ", ".join([*OPTIONS, *PRESETS]),
    )


def _open(screen: Explorer, loaded: LoadedModel) -> None:
    """Opens the page. The session takes `loaded` only once its outputs could be read."""
    from onetui.tui.outputs.page import OutputsPage, reading_job  # the first frame does not need it

    def adopt(changed: LoadedModel) -> None:
        if changed.settings.outputs != screen.session.settings.outputs:
            screen.jobs.stop()
            screen.session.change_inputs(changed)
            screen.model_changed("")

    def closed(result: tuple[LoadedModel, bool] | None) -> None:
        if result:
            changed, wants_to_describe = result
            adopt(changed)
            if wants_to_describe:
                describe_outputs(screen)

    def show(reading: Reading | None) -> None:
        adopt(loaded)
        if reading and screen.is_active:
            page = OutputsPage(screen.session.loaded, screen.state.traces(), reading)
            screen.app.push_screen(page, closed)

    screen.jobs.start("reading the outputs", reading_job(loaded, screen.state.traces()), show)
