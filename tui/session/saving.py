"""Writes the state of a workbench as a session."""

from __future__ import annotations

import threading
from dataclasses import replace
from pathlib import Path

from onetui.formats import write_module
from onetui.ir import Error
from onetui.session import session_file
from onetui.session.loaded import IN_MEMORY
from onetui.tui.explorer.state import Job, Workbench
from onetui.tui.session.bookmarks import bookmark


def saving(bench: Workbench, path: Path) -> Job[list[Path]]:
    """Writes a session, and beside it the model if no file holds that."""
    subject, settings = bench.subject, replace(bench.settings, bookmark=bookmark(bench))

    def job(stop: threading.Event) -> list[Path]:
        if any(feed.source == IN_MEMORY for feed in subject.feeds):
            raise Error("A session needs its inputs in files, and these were given as arrays.")
        if not session_file.is_session(path) or (settings.model.exists() and not subject.edited):
            session_file.save(settings, path)
            return [path]
        write_module(subject.model.module, model := path.with_name(f"{path.name}.ir"))
        session_file.save(replace(settings, model=model), path)
        return [path, model]

    return job
