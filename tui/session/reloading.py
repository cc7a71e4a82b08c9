"""The TUI's part in editing a model, watching its file and reloading it."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from textual.app import SuspendNotSupported

from onetui.formats import configured
from onetui.formats.files import naming_errors, read_text
from onetui.ir import Error, Module
from onetui.session.editing import EditableText
from onetui.session.watching import Watcher
from onetui.tui.session import reopening
from onetui.tui.widgets.dialogs import choose

if TYPE_CHECKING:
    from onetui.tui.explorer.screen import Explorer

_POLL = 0.2  # seconds


class Reloader:
    def __init__(self, screen: Explorer) -> None:
        self._screen, self._state = screen, screen.state
        self._faulty: EditableText | None = None
        self._recipe: str | None = None  # the edited text that the model now comes from

    def watch(self) -> None:
        screen, state = self._screen, self._state
        watcher = Watcher(state.session.settings)

        def poll() -> None:
            # A dialog or a view would act on the old model, so the change waits for it to close.
            if screen.is_active and (changed := watcher.changes()):
                stale = state.session.settings.model in changed or not state.session.loaded.edited
                model = None if stale else state.session.loaded.module
                names = [path.name for path in changed]
                self._reopen(lambda: model, f"Reloaded {', '.join(names)}.")

        screen.set_interval(_POLL, poll)

    def reload(self) -> None:
        self._reopen(lambda: None, f"Reloaded {self._state.session.settings.model.name}.")

    def reload_plugins(self, message: str) -> None:
        loaded = self._state.session.loaded
        self._reopen(lambda: loaded.module, message)

    def edit(self) -> None:
        choices = [("Start again from the displayed model", self._new_text)]
        if faulty := self._faulty:
            choices.insert(0, (f"Go on with your edit, at line {faulty.line}", lambda: faulty))
        choose(self._screen, "Edit", choices, lambda editable: self._edit(editable()))

    def _new_text(self) -> EditableText:
        state = self._state
        path = state.session.settings.model
        recipe = None
        if path.suffix.lower() == ".recipe" and not state.session.span:
            with naming_errors(path):
                recipe = self._recipe if state.session.loaded.edited else read_text(path)
        editable = EditableText(path.stem, state.session.module, recipe)
        if value := state.cursor.value:
            editable.go_to(str(value), value.name)
        return editable

    def _edit(self, editable: EditableText) -> None:
        screen = self._screen
        settings = self._state.session.settings
        failure = None
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(SuspendNotSupported):
                stack.enter_context(screen.app.suspend())
            try:
                editable.edit()
            except Error as error:  # raised through `suspend`, it would leave the TUI off
                failure = error
        self._faulty = None if editable.text == editable.original else editable
        if failure or not self._faulty:
            screen.say(str(failure or "Nothing was changed."), bad=bool(failure))
            return

        def read() -> Module:
            return configured(editable.edited_module(), settings.shapes, settings.signature)

        def taken() -> None:
            self._faulty = None
            self._recipe = editable.text if editable.is_recipe else None

        message = "Edited, and the passes ran again. The file is as it was: Ctrl+S saves."
        # What was edited at a later step is the new starting point.
        later = (
            editable.module.main is not self._state.session.loaded.module.main
            and self._state.session.span
        )
        self._reopen(read, message, " e goes back to your edit.", taken, from_start=bool(later))

    def _reopen(
        self,
        read: Callable[[], Module | None],
        message: str,
        advice: str = "",
        taken: Callable[[], None] = lambda: None,
        from_start: bool = False,
    ) -> None:
        screen, state = self._screen, self._state
        opening = reopening.reopening(state.session, read, branches=not from_start)

        def job(stop: threading.Event) -> reopening.Reopened:
            try:
                return opening(stop)
            except Error as error:
                raise Error(f"{error}. The last good model stays.{advice}") from error

        def done(reopened: reopening.Reopened) -> None:
            screen.jobs.stop()
            reopening.take(state, reopened, from_start=from_start)
            taken()
            screen.model_changed(message)

        screen.jobs.start("reloading", job, done)
