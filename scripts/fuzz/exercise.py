"""Does with a file what a user would. Any failure but a one-line error is a finding."""

from __future__ import annotations

import contextlib
import functools
import io
import random
import traceback
import warnings
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import onetui
from onetui.cli import main
from onetui.ir import Error
from onetui.ir.declaration import import_submodules
from onetui.ir.text import brief
from onetui.passes.catalogue import resolve
from onetui.runtime.cache import TensorCache
from onetui.runtime.statistics import summarize
from onetui.runtime.trace import ModuleTrace
from onetui.samples import sample_file

_FORMATS = (".tflite", ".circle", ".recipe", ".ir", ".onnx")
_COMMANDS = (
    "dump --json",
    "dump --format dot",
    "run",
    "run --json",
    "opt --diff --remarks",
    "opt --passes simplify",
    "profile --arena --seconds 0",
    "report -o {}/report.html",
)


class Finding(NamedTuple):
    kind: str
    place: str  # findings with one place have one cause
    report: str


class _Unreadable(Exception):
    """onetui refuses a file that it wrote."""


def warm_up(scratch: Path) -> None:
    """Imports once what every child would otherwise import again."""
    for package in ("ir.onnx.lowerings", "runtime.bindings", "cli.commands", "formats"):
        import_submodules(f"onetui.{package}")
    resolve("O1")
    list(findings(sample_file("residual_block.recipe"), scratch, lambda stage: None))


def findings(path: Path, scratch: Path, reached: Callable[[str], None]) -> Iterator[Finding]:
    rng, models = random.Random(zlib.crc32(path.read_bytes())), []
    yield from _attempt(lambda: models.append(onetui.load(path)))
    if not models:
        return
    reached("accepted")
    model = models[0]
    steps: list[Callable[[], object]] = [
        model.text,
        lambda: (model.run().outputs, reached("ran")),
        functools.partial(_step_through, model),
    ]
    slow_steps: list[Callable[[], object]] = [
        functools.partial(_optimize, model),
        functools.partial(_save, model, scratch / f"saved{path.suffix}"),
        functools.partial(_save, model, scratch / f"saved{rng.choice(_FORMATS)}"),
        functools.partial(_command, rng.choice(_COMMANDS).format(scratch), path),
    ]
    for step in (*steps, *rng.sample(slow_steps, 2)):
        yield from _attempt(step)


def _attempt(step: Callable[[], object]) -> Iterator[Finding]:
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            step()
        except Error:
            pass
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            ours = [frame for frame in frames if "scripts" not in Path(frame.filename).parts]
            ours = [frame for frame in ours if "site-packages" not in frame.filename] or frames
            place = f"{type(error).__name__} in {Path(ours[-1].filename).name} {ours[-1].name}"
            if isinstance(error, _Unreadable):
                place += "".join(filter(str.isalpha, str(error).split(": ", 1)[1]))[:24]
            yield Finding("traceback", place, traceback.format_exc())
    for warning in caught:
        place = f"{warning.message} in {Path(warning.filename).name}:{warning.lineno}"
        yield Finding("warning", place, "")


def _step_through(model: onetui.Model) -> None:
    """As the screen does. Each tensor has its own allocation, so the sanitizer sees overruns."""
    graph = model.module.main
    trace = ModuleTrace(model.module, (), TensorCache()).of(graph.id)
    for node in graph.nodes:
        brief.line(node)
    for value in graph.values.values():
        with contextlib.suppress(Error):
            summarize(trace.tensor(value), value.type)


def _optimize(model: onetui.Model) -> None:
    history = model.optimize("O1")
    for step in history.steps:
        str(step.verdict) + step.diff
    history.model.text()
    history.model.run()


def _save(model: onetui.Model, path: Path) -> None:
    model.save(path)
    try:
        onetui.load(path)
    except Error as error:
        raise _Unreadable(error) from error


def _command(words: str, path: Path) -> None:
    out = io.TextIOWrapper(io.BytesIO(), "utf-8")
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(io.StringIO()):
        main([*words.split(), str(path)])
