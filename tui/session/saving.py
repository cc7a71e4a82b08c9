"""Writes the TUI's state to a session file."""

from __future__ import annotations

import threading
from dataclasses import replace
from pathlib import Path

from onetui.formats import write_module
from onetui.formats.bundle import file_of
from onetui.ir import Error
from onetui.runtime.context import Job
from onetui.session import session_file
from onetui.tui.explorer.state import ExplorerState
from onetui.tui.session.bookmarks import bookmark


def saving(state: ExplorerState, path: Path) -> Job[list[Path]]:
    """Writes a session, and beside it the model if no file holds that."""
    loaded = state.session.loaded
    settings = replace(state.session.settings, bookmark=bookmark(state))

    def job(stop: threading.Event) -> list[Path]:
        if settings.data.is_in_memory:
            raise Error("A session needs its inputs in files, and these were given as arrays.")
        if not session_file.is_session(path) or (
            file_of(settings.model).exists() and not loaded.edited
        ):
            session_file.save(settings, path)
            return [path]
        write_module(loaded.module, model := path.with_name(f"{path.name}.ir"))
        session_file.save(replace(settings, model=model), path)
        return [path, model]

    return job
