"""The application that holds the screens."""

from __future__ import annotations

import sys
from typing import Any, ClassVar

from rich.text import Text
from textual import events
from textual.app import App
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.worker import Worker

from onetui.samples import SAMPLES, SampleModel
from onetui.session.loaded import LoadedModel
from onetui.session.session import Session
from onetui.tui.explorer.screen import Explorer
from onetui.tui.hangup import exiting_on_hangup
from onetui.tui.jobs import pause_jobs
from onetui.tui.style import styles_of, themes
from onetui.tui.typeahead import Typeahead
from onetui.tui.widgets.dialogs import Choice


class OneTui(App[None], inherit_bindings=False):
    """The TUI. Without a session, it offers the samples."""

    TITLE = "onetui"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False  # ours lists the same actions as the help, with their keys
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c,ctrl+q", "quit", priority=True)]

    def __init__(self, session: Session | None = None, theme: str = "dark") -> None:
        super().__init__()
        self._session = session
        self.typeahead = Typeahead(self, super().on_event)
        # A screenshot has every colour, whatever the environment says.
        for each in themes(self.console.color_system if sys.stdout.isatty() else None):
            self.register_theme(each)
        # Assigning it would have every style sheet parsed twice before the first frame.
        self.set_reactive(App.theme, f"onetui-{theme}")
        self.stylesheet.set_variables(self.get_css_variables())

    def run(self, **options: Any) -> None:
        with exiting_on_hangup(lambda status: self.call_later(self.exit, return_code=status)):
            super().run(**options)

    def get_default_screen(self) -> Screen[None]:
        """A blank screen under the explorer would have the style sheets parsed once more."""
        return Explorer(self._session) if self._session else super().get_default_screen()

    def on_mount(self) -> None:
        self.call_later(self.start)  # while the app mounts, a frame is drawn only to be dropped
        _: Worker[None] = self.run_worker(self.typeahead.run)

    async def on_event(self, event: events.Event) -> None:
        typed = isinstance(event, events.Key | events.Paste) and not event.is_forwarded
        if typed and getattr(event, "key", "") != "ctrl+c":
            pause_jobs()
            self.typeahead.add(event)
        else:
            await super().on_event(event)

    def start(self) -> None:
        if self._session:
            return
        styles = styles_of(self)
        choices = [
            (Text.assemble((s.model, styles.key), "\n  ", (s.about, styles.dim)), s)
            for s in SAMPLES
        ]
        self.push_screen(Choice("Open a sample, or run: onetui MODEL", choices), self._open)

    def _open(self, sample: SampleModel | None) -> None:
        if sample is None:
            self.exit()
        else:
            self.push_screen(Explorer(Session(LoadedModel.open(sample.settings))))
