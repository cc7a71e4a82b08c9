"""A model as text in the user's editor. It is a copy: the file that was opened is never changed."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from onetui.formats import read_module
from onetui.formats.files import naming_errors, read_text
from onetui.ir import Error, Module, limits
from onetui.ir.errors import FileError, LineError
from onetui.ir.text import parse, to_text

_EDITORS_WITH_LINE_ARGUMENT = {
    "vi",
    "vim",
    "nvim",
    "nano",
    "emacs",
    "emacsclient",
    "micro",
    "kak",
    "joe",
}
_ADVICE = """\
# Save and quit to see the result. `...` stands for data, which stays attached to its number.
# An op's `: type` can be left out, and is then inferred.
"""


class EditableText:
    """A module's IR text or, if `recipe` is given, the recipe that the module came from."""

    def __init__(self, stem: str, module: Module, recipe: str | None = None) -> None:
        self.module = module
        self.is_recipe = recipe is not None
        self.text = self.original = _ADVICE + to_text(module) if recipe is None else recipe
        self.line = 1  # where the editor opens
        self._name = f"{stem}{'.recipe' if self.is_recipe else '.ir'}"

    def go_to(self, number: str, name: str) -> None:
        """Makes the editor open at the line that defines a tensor."""
        wanted = f'name: "{re.escape(name)}"' if self.is_recipe else f"^ *{re.escape(number)} "
        if found := re.search(wanted, self.text, re.MULTILINE):
            self.line = self.text.count("\n", 0, found.start()) + 1

    def edit(self) -> None:
        """Waits for the editor, which needs the terminal."""
        editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
        with naming_errors(f"the editor {editor} (set $EDITOR)"), _folder() as folder:
            (path := Path(folder, self._name)).write_text(self.text, encoding="utf-8")
            try:
                program, *flags = shlex.split(editor)
            except ValueError as error:
                raise Error("this is not a command") from error
            at = [f"+{self.line}"] if Path(program).name in _EDITORS_WITH_LINE_ARGUMENT else []
            if status := subprocess.run([program, *flags, *at, path], check=False).returncode:
                raise Error(f"it exited with status {status}, so nothing was changed")
            self.text = read_text(path)

    def edited_module(self) -> Module:
        """Parses the edited text. An error quotes its line, where the editor opens next."""
        try:
            return self._read()
        except Error as error:
            cause = error.cause if isinstance(error, FileError) else error
            if not isinstance(cause, LineError):
                raise Error(cause) from error
            self.line = cause.line
            quoted = "".join(self.text.split("\n")[self.line - 1 : self.line]).strip()
            raise Error(f"{cause}, in `{quoted[:50]}`" if quoted else cause) from error

    def _read(self) -> Module:
        if not self.is_recipe:
            limits.check_module(module := parse(self.text, self.module))
            return module
        with _folder() as folder:
            (path := Path(folder, self._name)).write_text(self.text, encoding="utf-8")
            return read_module(path)


def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="onetui-")
