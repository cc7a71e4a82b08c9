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
from onetui.passes.quantize.stage import STAGES
from onetui.quantize.options import QuantizeOptions
from onetui.samples import sample_file
from onetui.session.pipeline import Pipeline
from onetui.session.session import Session
from onetui.settings import Settings

VERSION = 1
_VERSION_KEY = "onetui-lesson"
_OPENING = (
    "title", "about", "model", "input", "calibrate", "compare", "passes", "plugin", "exercise",
)  # fmt: skip
_STEP = ("say", "press", "until", "compare", "edit")
_CONDITIONS = ("cursor", "pass", "rule", "shows")


@dataclass(frozen=True)
class LessonStep:
    say: str
    press: tuple[str, ...]  # names of keys, and words to type
    until: Mapping[str, str]  # all must hold; with none, the keys must have been pressed
    compare: Path | None = None  # the step begins with the comparison with this model
    edit: str = ""  # the step begins in the exercise's code, with this text selected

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
    exercise: Path | None = None  # the one of the plug-ins that the learner edits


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
        plugins = _trusted_plugins(opening, path, plugins)
        settings = _settings(opening, path.parent, plugins)
        known = _known_names(settings)
        lesson = Lesson(
            opening["title"],
            opening.get("about", ""),
            settings,
            tuple(_step(n, table, path.parent, known) for n, table in enumerate(steps, 1)),
            _named_like(opening.get("exercise", ""), plugins),
        )
        if not lesson.exercise and any(step.edit for step in lesson.steps):
            raise Error("a step has `edit`, but the lesson has no `exercise`")
        return lesson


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


def _file(name: str | None, folder: Path) -> Path | None:
    """Finds a file next to the lesson, or else among the samples."""
    if not name:
        return None
    samples = {path.name: path for path in sample_file("").iterdir()}
    return folder / name if (folder / name).exists() else samples.get(name, folder / name)


def _step(number: int, table: Any, folder: Path, known: Mapping[str, set[str]]) -> LessonStep:
    with naming_errors(f"step {number}"):
        until = _texts(table.pop("until", {}) if isinstance(table, dict) else None, _CONDITIONS)
        for kind in sorted(until.keys() & known.keys()):
            if (name := until[kind].partition("=")[0]) not in known[kind]:
                raise Error(f"there is no {kind} {name}{did_you_mean(name, known[kind])}")
        texts = _texts(table, _STEP, required=("say",))
        return LessonStep(
            say=" ".join(texts["say"].split()),
            press=tuple(texts.get("press", "").split()),
            until=until,
            compare=_file(texts.get("compare"), folder),
            edit=texts.get("edit", ""),
        )


def _known_names(settings: Settings) -> dict[str, set[str]]:
    """Returns the passes and the rules that a learner can come to see."""
    pipeline = Pipeline(settings.plugins)
    # A pass that takes an argument has no rule until it gets one, as from the `r` key.
    passes = [*pipeline.known.values(), *pipeline.resolve([*settings.passes, "set_range=x:0..1"])]
    rules = {rule.name for pass_ in passes for rule in pass_.rules}
    return {
        "pass": {"loaded", *pipeline.known, *STAGES, *rules},  # a rule can run as a pass
        "rule": {*rules, *STAGES.values()},
    }


def _named_like(name: str, paths: Sequence[Path]) -> Path | None:
    return next((path for path in paths if path.name == Path(name).name), None)


def _trusted_plugins(
    opening: Mapping[str, str], lesson: Path, named: Sequence[Path]
) -> tuple[Path, ...]:
    """Returns the user's plug-ins and the lesson's own, which must be samples or among those."""
    plugins = list(named)
    for key in ("plugin", "exercise"):
        if not (plugin := _file(opening.get(key), lesson.parent)):
            continue
        # A lesson can type code into its exercise, so even a sample needs the user's trust.
        if plugin.parent == sample_file("") and (key == "plugin" or lesson in built_in()):
            plugins.append(plugin)
        elif not _named_like(plugin.name, named):
            advice = f"if you trust it, add --plugin {plugin}"
            raise Error(f"it needs a plug-in, which is code; {advice}")
    return tuple(plugins)


def _settings(opening: Mapping[str, str], folder: Path, plugins: Sequence[Path]) -> Settings:
    model, input, other, calibration = (
        _file(opening.get(key), folder) for key in ("model", "input", "compare", "calibrate")
    )
    assert model is not None
    return Settings(
        model,
        DataSet.of(input),
        passes=(opening.get("passes", "O1"),),
        plugins=tuple(plugins),
        other=other,
        quantize=QuantizeOptions(calibration=DataSet.of(calibration)),
    )
