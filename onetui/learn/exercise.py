"""The plug-in that a learner edits."""

from __future__ import annotations

import shutil
import tempfile
import weakref
from dataclasses import replace
from pathlib import Path

from onetui.formats.files import read_text
from onetui.settings import Settings


class Exercise:
    """A temporary copy of the plug-in, so that the lesson starts afresh each time."""

    def __init__(self, original: Path) -> None:
        folder = tempfile.mkdtemp(prefix="onetui-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self._original = original
        self.path = Path(folder, original.name)
        self.write(read_text(original))

    def in_settings(self, settings: Settings) -> Settings:
        """Returns the settings with this copy in place of the original."""
        plugins = (self.path if path == self._original else path for path in settings.plugins)
        return replace(settings, plugins=tuple(plugins))

    def read(self) -> str:
        return read_text(self.path)

    def write(self, source: str) -> None:
        self.path.write_text(source, encoding="utf-8")
