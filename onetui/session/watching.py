"""Notices when the files that the TUI has open change on disk."""

from __future__ import annotations

import contextlib
from pathlib import Path

from onetui.formats.bundle import file_of
from onetui.settings import Settings


class Watcher:
    """Reports which files have changed, once they are no longer being written."""

    def __init__(self, settings: Settings) -> None:
        self._paths = [*filter(None, (settings.model, settings.other)), *settings.plugins]
        self._taken = self._seen = self._stamps()

    def _stamps(self) -> dict[Path, tuple[int, int, int]]:
        stamps = {}
        for path in self._paths:
            with contextlib.suppress(OSError):  # many editors remove a file to save it
                stat = file_of(path).stat()
                stamps[path] = stat.st_mtime_ns, stat.st_size, stat.st_ino
        return stamps

    def changes(self) -> list[Path]:
        before, self._seen = self._seen, self._stamps()
        if before != self._seen:
            return []
        changed = [path for path, stamp in self._seen.items() if self._taken.get(path) != stamp]
        self._taken = self._taken | self._seen
        return changed
