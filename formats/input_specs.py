"""What the user gives for an input: a file, a number, a list, a text or an array."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from onetui.formats import audio, tables
from onetui.formats.files import naming_errors
from onetui.ir import Array

TEXT_PREFIX = "text:"
ARRAY_SUFFIXES = (".npy", ".npz", ".pb", ".bin", ".raw", *tables.SUFFIXES)
TEXT_SUFFIX = ".txt"

_SHOWN = 40  # characters of a text or a list


@dataclass(frozen=True, eq=False)
class ArraySource:
    """An array that is not a whole file: one row of a file, or an array passed through the API."""

    label: str
    read: Callable[[], Array]
    how: str = ""


@dataclass(frozen=True)
class Text:
    """A text as a model's input. The model's tokenizer turns it into ids."""

    text: str

    def __str__(self) -> str:
        return TEXT_PREFIX + self.text

    @property
    def label(self) -> str:
        return f'"{_shortened(self.text)}"'


@dataclass(frozen=True)
class NumberList:
    """Numbers as they were typed, such as 101,2023,102."""

    text: str

    def __str__(self) -> str:
        return self.text

    @property
    def label(self) -> str:
        return _shortened(self.text if self.text.startswith("[") else f"[{self.text}]")


@dataclass(frozen=True)
class InputSpec:
    """One `--input`. Without a name, it goes to the first free input that suits it."""

    source: Path | float | ArraySource | Text | NumberList
    name: str = ""
    origin: str = ""  # for a text or a list that is a line of a file

    def __str__(self) -> str:
        if isinstance(self.source, ArraySource):
            text = self.label
        else:
            text = self.source.as_posix() if isinstance(self.source, Path) else str(self.source)
        return f"{self.name}={text}" if self.name else text

    @staticmethod
    def parse(text: str) -> InputSpec:
        """Reads `[NAME=]SOURCE`."""
        name, equals, rest = text.partition("=")
        if not equals or text.startswith(TEXT_PREFIX) or os.path.lexists(text):
            name, rest = "", text
        return InputSpec.of_text(rest, name)

    @staticmethod
    def of_text(text: str, name: str = "") -> InputSpec:
        """A number fills the whole input. A file's name may look like a text or a list."""
        if tables.WHOLE_NUMBER.fullmatch(text):
            return InputSpec(int(text), name)
        if re.fullmatch(tables.NUMBER, text):
            return InputSpec(float(text), name)
        if text.startswith(TEXT_PREFIX) and not os.path.lexists(text):
            return InputSpec(Text(text.removeprefix(TEXT_PREFIX)), name)
        if tables.is_list(text.strip()) and not os.path.lexists(text):
            return InputSpec(NumberList(text.strip()), name)
        return InputSpec(Path(text), name)

    @property
    def label(self) -> str:
        if isinstance(self.source, ArraySource | Text | NumberList):
            return self.origin or self.source.label
        return self.source.name if isinstance(self.source, Path) else str(self.source)

    @property
    def suffix(self) -> str:
        return self.source.suffix.lower() if isinstance(self.source, Path) else ""

    @property
    def audio(self) -> Path | None:
        """The file, if it is read as audio; otherwise None."""
        is_audio = self.suffix in audio.SUFFIXES
        return self.source if isinstance(self.source, Path) and is_audio else None

    @property
    def image(self) -> Path | None:
        """The file, if it is read as an image; otherwise None."""
        is_other = self.suffix in (*ARRAY_SUFFIXES, *audio.SUFFIXES, TEXT_SUFFIX)
        return self.source if isinstance(self.source, Path) and not is_other else None

    def naming_errors(self) -> contextlib.AbstractContextManager[None]:
        return naming_errors(self.source if isinstance(self.source, Path) else self.label)


def _shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _SHOWN else f"{text[: _SHOWN - 1]}…"
