"""Does with a file what a user would. Any failure but a one-line error is a finding."""

from __future__ import annotations

import contextlib
import functools
import io
import os
import random
import shutil
import traceback
import warnings
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias

import data_files
import screen
from seeds import CONTAINERS, MODELS, suffix_of

import onetui
from onetui.cli import main
from onetui.formats.datasets import DataSet
from onetui.ir import Error
from onetui.ir.declaration import import_submodules
from onetui.ir.errors import FileError
from onetui.ir.text import brief
from onetui.kernels_cy.kernel import instruction_sets
from onetui.learn.lesson import read_lesson
from onetui.passes.catalogue import resolve
from onetui.runtime.tracing.cache import TensorCache
from onetui.runtime.tracing.trace import ModuleTrace
from onetui.samples import sample_file
from onetui.session import session_file
from onetui.session.loaded import LoadedModel
from onetui.settings import Settings
from onetui.tensors.statistics import summarize

_Step: TypeAlias = Callable[[], object]

_MODEL_FOR_INPUTS = sample_file("shapes.tflite")
_SETTINGS: dict[str, Callable[[Path], Settings]] = {
    ".onetui": session_file.load,
    ".lesson": lambda path: read_lesson(path).settings,
}
_IN_TUI = 0.01  # the share of models, since it is slow
_COMMANDS = (
    "dump FILE --json",
    "dump FILE --format dot",
    "run FILE",
    "run FILE --json",
    "opt FILE --diff --remarks",
    "opt FILE --passes simplify",
    "profile FILE --arena --seconds 0",
    "report FILE -o HERE/report.html",
    "compare FILE --passes O1",
    "extract FILE --to %2 -o HERE/piece.ir",
    "convert FILE HERE/converted.tflite",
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
    shutil.copytree(sample_file(""), scratch, dirs_exist_ok=True)  # settings files name them
    data_files.write_models(scratch)
    os.environ["ONETUI_TRACEBACK"] = "1"  # otherwise a command reports a bug in one line
    list(findings(sample_file("residual_block.recipe"), scratch, lambda stage: None))


def findings(path: Path, scratch: Path, reached: Callable[[str], None]) -> Iterator[Finding]:
    rng, opened = random.Random(zlib.crc32(path.read_bytes())), []
    os.environ["ONETUI_ISA"] = rng.choice(instruction_sets())
    if commands := data_files.COMMANDS.get(suffix_of(path)):
        for line in rng.sample(commands, min(len(commands), 2)):
            yield from _attempt(lambda line=line: opened.append(_status(line, path, scratch)))
        if 0 in opened:
            reached("accepted")
            reached("ran")
        return
    is_model = path.suffix in (*MODELS, *CONTAINERS)
    yield from _attempt(
        lambda: opened.append(onetui.load(path) if is_model else LoadedModel.open(_settings(path)))
    )
    if not opened:
        return
    reached("accepted")
    model = opened[0] if is_model else onetui.Model(opened[0].module)
    inputs = {} if is_model else opened[0].named_arrays
    yield from _attempt(lambda: (model.run(inputs).outputs, reached("ran")))
    if is_model:
        for step in _steps(model, path, scratch, rng):
            yield from _attempt(step)
    elif path.suffix in _SETTINGS:
        name = "learn" if path.suffix == ".lesson" else "open"
        yield from _attempt(lambda: _status(f"{name} FILE", path, scratch))
        if rng.random() < 10 * _IN_TUI:
            yield from _attempt(lambda: screen.browse(opened[0].settings, rng))


def _settings(path: Path) -> Settings:
    read = _SETTINGS.get(path.suffix)
    return read(path) if read else Settings(_MODEL_FOR_INPUTS, DataSet.of(path))


def _steps(model: onetui.Model, path: Path, scratch: Path, rng: random.Random) -> list[_Step]:
    slow: list[_Step] = [
        functools.partial(_optimize, model),
        functools.partial(_save, model, scratch / f"saved{path.suffix}"),
        functools.partial(_save, model, scratch / f"saved{rng.choice(MODELS)}"),
        functools.partial(_status, rng.choice(_COMMANDS), path, scratch),
    ]
    steps = [model.text, functools.partial(_step_through, model), *rng.sample(slow, 2)]
    if rng.random() < _IN_TUI:
        steps.append(functools.partial(screen.browse, Settings(path), rng))
    return steps


def _attempt(step: _Step) -> Iterator[Finding]:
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
                place += "".join(filter(str.isalpha, str(error)))[:24]
            yield Finding("traceback", place, traceback.format_exc())
    for warning in caught:
        place = f"{warning.message} in {Path(warning.filename).name}:{warning.lineno}"
        yield Finding("warning", place, "")


def _step_through(model: onetui.Model) -> None:
    """Runs op by op like the TUI. Tensors are allocated singly, so the sanitizer sees overruns."""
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
    except FileError as error:
        raise _Unreadable(error.cause) from error


def _status(line: str, path: Path, scratch: Path) -> int:
    """Runs a command. FILE stands for the case, and HERE for the scratch folder."""
    words = [str(path) if w == "FILE" else w.replace("HERE", str(scratch)) for w in line.split()]
    out = io.TextIOWrapper(io.BytesIO(), "utf-8")
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(io.StringIO()):
        return main(words)
