"""A file that is written to a temporary folder, verified there, and only then saved."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

from onetui.export.embedding import write_for
from onetui.formats.c_array import binary_path, is_c_array
from onetui.formats.files import copy_atomically, naming_errors
from onetui.ir import Module
from onetui.ir.errors import FileError
from onetui.passes.targets.target import Target


class TemporaryModel:
    """For a C array, it is the `.tflite` file that the array holds."""

    def __init__(self, target: Target, module: Module, path: Path, folder: Path) -> None:
        self.target = target
        self.file = folder / binary_path(path).name
        self._module = module
        self._path = path
        with self.naming_saved_path():
            self._notices = write_for(target, module, self.file)
        self._data_files = [file for file in folder.iterdir() if file != self.file]

    @contextlib.contextmanager
    def naming_saved_path(self) -> Iterator[None]:
        """Makes a file's error name the path that the user gave."""
        try:
            yield
        except FileError as error:
            raise FileError(self._path, error.cause) from error

    def save(self) -> list[str]:
        """Saves the very bytes that were verified, and returns notices about the file."""
        if is_c_array(self._path):
            return write_for(self.target, self._module, self._path)
        with naming_errors(self._path):
            for file in self._data_files:  # first, so that the model never lacks them
                copy_atomically(file, self._path.with_name(file.name))
            copy_atomically(self.file, self._path)
        return self._notices
