"""Opens a model again under the user's feet: after an edit, a change on disk or another input."""

from __future__ import annotations

import contextlib
import re
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from onetui.formats import write_module
from onetui.formats.files import typed_path
from onetui.formats.inputs import Feed, read_feeds, split_input
from onetui.ir import Error, Value
from onetui.listing.rows import Row
from onetui.model import History, Model
from onetui.pipeline import Pipeline
from onetui.runtime.tracing.cache import TensorCache
from onetui.runtime.tracing.trace import Level
from onetui.sessions import session_file
from onetui.settings import Bookmark, Settings
from onetui.subject import IN_MEMORY, Subject
from onetui.workbench import Job, Workbench

SEEDED = "seeded"


class Reopened(NamedTuple):
    subject: Subject
    pipeline: Pipeline
    history: History


def bookmark(bench: Workbench) -> Bookmark:
    values, value = bench.cursor.row.values, bench.cursor.value
    whole_pass = len(bench.span) > 1
    return Bookmark(
        whole_pass=bench.stages[bench.stage_number - 1].pass_.name if whole_pass else None,
        graph=bench.graph_id,
        callers=tuple(
            (level.graph, level.iteration, *_listed(level.caller)) for level in bench.path
        ),
        tensor=str(values[0]) if values else None,
        name=values[0].name if values else "",
        row=bench.cursor.row.kind,
        column=bench.cursor.column if value else 0,
        ops_before=bench.graph.index(bench.cursor.row.key),
        ops_run=bench.ops_run,
    )


def _listed(item: int | None) -> list[int]:
    return [] if item is None else [item]


def return_to(bench: Workbench, step: int | None, mark: Bookmark | None) -> None:
    """As near as the model now allows."""
    step = min(step or 0, len(bench.steps))
    named = [n for n, s in enumerate(bench.stages, 1) if mark and s.pass_.name == mark.whole_pass]
    if named:
        bench.show_stage(min(named, key=lambda number: abs(bench.stages[number - 1].end - step)))
    elif step:
        bench.show_step(step)
    if mark is None or mark.graph not in bench.module.graphs:
        return
    levels = tuple(Level(c[0], c[2] if c[2:] else None, c[1]) for c in mark.callers if c[1:])
    known = all(level.graph in bench.module.graphs for level in levels)
    distinct = len({level.graph for level in levels}) == len(levels)
    bench.enter(mark.graph, path=levels if known and distinct else ())
    bench.run_until(min(mark.ops_run, len(bench.graph.nodes)))
    _find_tensor(bench, mark)


def _find_tensor(bench: Workbench, mark: Bookmark) -> None:
    """By name first, since a converter may number the tensors anew."""
    graph, listing = bench.graph, bench.cursor.listing
    rows = [listing[index] for index in listing.changes]  # among them, the removed ops
    rows += (Row("op", key, node=node) for key, node in zip(graph.keys, graph.nodes, strict=True))
    rows += (row for row in listing.interface if row.kind == mark.row)

    def likeness(row: Row) -> tuple[bool, bool, bool, bool]:
        value = row.values[0]
        named = bool(mark.name) and value.name == mark.name
        return named, str(value) == mark.tensor, row.kind == mark.row, row.mark != "-"

    best = max((row for row in rows if row.values), key=likeness, default=None)
    if best and any(likeness(best)[:2]):
        bench.relist(best.key)
        bench.cursor.move(bench.cursor.index, mark.column)
    elif graph.keys:
        bench.relist(graph.keys[min(mark.ops_before, len(graph.keys) - 1)])


def reopening(
    bench: Workbench, read: Callable[[], Model | None], *, branches: bool = True
) -> Job[Reopened]:
    """`read` gives the model, or None for the file's. The bench stays as it is if this fails."""
    old, settings = bench.subject, replace(bench.settings, step=None)
    given = {feed.value.id: feed for feed in old.feeds if feed.source == IN_MEMORY}

    def job(stop: threading.Event) -> Reopened:
        model = read()
        subject = Subject.open(settings, model)
        edited = model is not None and (old.edited or model is not old.model)
        subject = replace(
            subject, edited=edited, feeds=tuple(_kept(f, given) for f in subject.feeds)
        )
        pipeline = Pipeline(settings)

        def run() -> Reopened:
            cache = TensorCache(settings.memory, settings.arithmetic)
            history = pipeline.run(subject.model.module, subject.arrays, cache, stop)
            _ = history.stages  # a replay, which is better done off the screen's thread
            return Reopened(subject, pipeline, history)

        if branches and settings.branches:
            with contextlib.suppress(Error):  # they count steps, which may be others now
                return run()
        pipeline.settings = replace(settings, branches=())
        return run()

    return job


def _kept(feed: Feed, given: dict[int, Feed]) -> Feed:
    old = given.get(feed.value.id)
    return replace(old, value=feed.value) if old and old.value.type == feed.value.type else feed


def take(bench: Workbench, reopened: Reopened, *, from_start: bool = False) -> None:
    step, mark = bench.span.stop, bookmark(bench)
    bench.reopen(*reopened)
    return_to(bench, *((0, replace(mark, whole_pass=None)) if from_start else (step, mark)))


def feeding(bench: Workbench, input: Value, source: str) -> Job[Subject]:
    """The subject with a file, or `SEEDED` values, for one input of the loaded model."""
    subject, settings = bench.subject, bench.pipeline.settings
    module, inputs = subject.model.module, subject.model.module.main.inputs

    def job(stop: threading.Event) -> Subject:
        # The other inputs keep their files, by name, since a file without one takes the first.
        files = {path.name: path for _, path in map(split_input, settings.inputs)}
        specs = {f.value.id: files[f.source] for f in subject.feeds if f.source in files}
        specs.pop(input.id, None)
        if source != SEEDED:
            specs[input.id] = path = typed_path(source)
            if not path.is_dir():  # an .npz may bring several
                filled = read_feeds(module, [f"%{input.id}={path}"], settings.pixels)
                specs = {id: p for id, p in specs.items() if id not in {f.value.id for f in filled}}
                specs[input.id] = path
        names = {v.id: f"{_key(v)}=" * (len(inputs) > 1) for v in inputs}
        order = sorted(specs, key=lambda id: id == input.id)  # the new file has the last word
        fed = subject.fed(replace(settings, inputs=tuple(f"{names[i]}{specs[i]}" for i in order)))
        given = {
            f.value.id: f for f in subject.feeds if f.source == IN_MEMORY and f.value is not input
        }
        return replace(fed, feeds=tuple(_kept(feed, given) for feed in fed.feeds))

    return job


def _key(input: Value) -> str:
    return input.name if re.fullmatch("[^=]+", input.name) else str(input)


class Watcher:
    """Tells which of the files have changed, once whoever writes them has paused."""

    def __init__(self, settings: Settings) -> None:
        self._paths = [*filter(None, (settings.model, settings.other)), *settings.plugins]
        self._taken = self._seen = self._stamps()

    def _stamps(self) -> dict[Path, tuple[int, int, int]]:
        stamps = {}
        for path in self._paths:
            with contextlib.suppress(OSError):  # many editors remove a file to save it
                stamps[path] = (stat := path.stat()).st_mtime_ns, stat.st_size, stat.st_ino
        return stamps

    def changes(self) -> list[Path]:
        before, self._seen = self._seen, self._stamps()
        if before != self._seen:
            return []
        changed = [path for path, stamp in self._seen.items() if self._taken.get(path) != stamp]
        self._taken = self._taken | self._seen
        return changed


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
