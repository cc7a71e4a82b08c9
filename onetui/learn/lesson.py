"""A model to open, and steps that each wait for something to happen. See docs/learn.md."""

from __future__ import annotations

import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onetui.formats.datasets import DataSet
from onetui.formats.files import naming_errors, read_text
from onetui.ir import Error, Value
from onetui.ir.errors import did_you_mean
from onetui.quantize.options import QuantizeOptions
from onetui.samples import sample_file
from onetui.session.session import Session
from onetui.settings import Settings

VERSION = 1
_VERSION_KEY = "onetui-lesson"
_OPENING = ("title", "about", "model", "input", "calibrate", "compare", "passes", "plugin")
_CONDITIONS = ("cursor", "pass", "rule", "shows")


@dataclass(frozen=True)
class LessonStep:
    say: str
    press: tuple[str, ...]  # names of keys, and words to type
    until: Mapping[str, str]  # all must hold; with none, the keys must have been pressed

    def has_happened(self, session: Session, value: Value | None, screen_text: str) -> bool:
        """Whether the step's conditions are met. `value` is the tensor under the cursor."""
        last = session.steps[session.span.stop - 1] if session.span else None
        holds: dict[str, Callable[[str], bool]] = {
            "cursor": lambda name: value is not None and name in (value.name, str(value)),
            "pass": lambda name: name == (last.pass_name if last else "loaded"),
            "rule": lambda name: (
                last is not None and len(session.span) == 1 and name == last.rule.name
            ),
            "shows": lambda text: text in screen_text,
        }
        return all(holds[kind](wanted) for kind, wanted in self.until.items())


@dataclass(frozen=True)
class Lesson:
    title: str
    about: str
    settings: Settings
    steps: tuple[LessonStep, ...]


def built_in() -> list[Path]:
    """Returns the built-in lessons in the recommended order."""
    paths = sample_file("lessons").glob("*.lesson")
    return sorted(paths, key=lambda path: int(path.name.partition("_")[0]))


def read_lesson(path: Path, plugins: Sequence[Path] = ()) -> Lesson:
    """Reads a lesson. Its plug-in is code, so it must be a sample or be listed in `plugins`."""
    with naming_errors(path):
        try:
            document = tomllib.loads(read_text(path))
        except (ValueError, RecursionError) as error:
            raise Error(f"this is not a lesson: {error}") from error
        if (version := document.pop(_VERSION_KEY, None)) != VERSION:
            newer = isinstance(version, int) and version > VERSION
            raise Error("it needs a newer onetui" if newer else f"it lacks `{_VERSION_KEY} = 1`")
        steps = document.pop("step", None)
        if not steps or not isinstance(steps, list):
            raise Error("it has no [[step]]")
        opening = _texts(document, _OPENING, required=("title", "model"))
        return Lesson(
            opening["title"],
            opening.get("about", ""),
            _settings(opening, path.parent, plugins),
            tuple(_step(number, table) for number, table in enumerate(steps, 1)),
        )


def _texts(table: Any, known: Sequence[str], required: Sequence[str] = ()) -> dict[str, str]:
    if not isinstance(table, dict):
        raise Error(f"expected a table with any of {', '.join(known)}")
    for key, value in table.items():
        if key not in known:
            raise Error(f"there is no key {key}{did_you_mean(key, known)}")
        if not isinstance(value, str):
            raise Error(f"{key} must be text in quotes")
    for key in required:
        if not table.get(key):
            raise Error(f"{key} is missing")
    return table


def _step(number: int, table: Any) -> LessonStep:
    with naming_errors(f"step {number}"):
        until = _texts(table.pop("until", {}) if isinstance(table, dict) else None, _CONDITIONS)
        texts = _texts(table, ("say", "press", "until"), required=("say",))
        return LessonStep(
            " ".join(texts["say"].split()), tuple(texts.get("press", "").split()), until
        )


def _settings(opening: Mapping[str, str], folder: Path, named: Sequence[Path]) -> Settings:
    samples = {path.name: path for path in sample_file("").iterdir()}

    def file(key: str) -> Path | None:
        """Finds a file next to the lesson, or else among the samples."""
        if not (name := opening.get(key)):
            return None
        return folder / name if (folder / name).exists() else samples.get(name, folder / name)

    model, input, plugin = file("model"), file("input"), file("plugin")
    assert model is not None
    if plugin and plugin in samples.values():
        named = (*named, plugin)
    elif plugin and not any(plugin.name == path.name for path in named):
        raise Error(f"it needs a plug-in, which is code; if you trust it, add --plugin {plugin}")
    return Settings(
        model,
        DataSet.of(input),
        passes=(opening.get("passes", "O1"),),
        plugins=tuple(named),
        other=file("compare"),
        quantize=QuantizeOptions(calibration=DataSet.of(file("calibrate"))),
    )
