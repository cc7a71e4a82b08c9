"""Extracts the smallest part of a model that still shows a divergence."""

from __future__ import annotations

import tempfile
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from onetui.compare.result import Comparison, Pair
from onetui.export.extracting import Extract, cut
from onetui.formats import saved_suffix, write_module
from onetui.formats.arrays import write_arrays
from onetui.formats.datasets import DataSet
from onetui.formats.input_specs import InputSpec
from onetui.ir import Error, Value
from onetui.ir.errors import FileError
from onetui.passes.legalizing import legal_module
from onetui.passes.targets import target_of
from onetui.runtime.progress import counting
from onetui.session.comparer import comparison_of
from onetui.session.loaded import LoadedModel
from onetui.settings import Settings

NO_DIVERGENCE = "Nothing diverges, so nothing was written."
_ONE_BY_ONE = 8  # layers; after that the part doubles in depth


def reproduce(
    loaded: LoadedModel,
    path: Path,
    stop: threading.Event | None = None,
    found: Comparison | None = None,
) -> Extract | None:
    """Starts with the layer that diverges, and adds earlier ones until the files show it."""
    if not (diverging := _diverging(loaded, stop, found)):
        return None
    found = diverging
    why = ""
    ends = _diverging_values(found)
    for starts in counting(_widening(found, *ends), "attempt"):
        with tempfile.TemporaryDirectory(prefix="onetui-") as folder:
            try:
                settings, *_ = _write(loaded, found, starts, ends, Path(folder, path.name))
                shown = comparison_of(LoadedModel.open(settings), stop)
            except Error as error:
                why = why or f" ({error.cause if isinstance(error, FileError) else error})"
                continue
        if (first := shown.first_value) and first.id == shown.a.graph.outputs[0].id:
            settings, files, ops = _write(loaded, found, starts, ends, path)
            finding = f"They still diverge at {found.a.names.label(ends[0])}."
            return Extract(ops, files, ("compare", *settings.arguments()), shown.verdict, finding)
    raise Error(
        f"{found.a.names.label(ends[0])} diverges, but no part that ends there shows it{why}"
    )


def _diverging(
    loaded: LoadedModel, stop: threading.Event | None, found: Comparison | None
) -> Comparison | None:
    """Returns the comparison on the first sample that shows a divergence."""
    for each in loaded.each_sample():
        if found is None or len(loaded.samples) > 1:
            found = comparison_of(replace(each, samples=((),)), stop)
        if found.first:
            return found
        if found.has_gap:
            raise Error(found.verdict.detail)
    return None


def _diverging_values(found: Comparison) -> tuple[Value, Value]:
    if isinstance(found.first, Pair):
        ends = [found.first.a, found.first.b]
    else:
        name = found.first and found.first.value.name
        ends = [v for side in (found.a, found.b) for v in side.computed if v.name == name]
    if len(ends) != 2 or ends[0].id not in found.a.graph.producers:
        raise Error(f"there are no ops to cut out. {found.verdict.detail}")
    return ends[0], ends[1]


def _widening(found: Comparison, a: Value, b: Value) -> Iterator[list[Pair]]:
    """Yields earlier and earlier sets of paired tensors for the part to start from."""
    theirs = {pair.b.id: pair for pair in found.pairs}

    def read_by(a: Value, b: Value) -> list[Pair]:
        pairs = [found.by_id[value.id] for value in found.a.region(a, found.by_id).reads]
        if not found.b.recorded:
            pairs += (theirs[value.id] for value in found.b.region(b, theirs).reads)
        return pairs

    starts, depth = list(dict.fromkeys(read_by(a, b))), 1
    while True:
        earlier = (each for pair in starts for each in read_by(pair.a, pair.b) or [pair])
        wider = list(dict.fromkeys(earlier))
        last = set(wider) == set(starts) or depth > len(found.pairs)
        if last or depth <= _ONE_BY_ONE or depth.bit_count() == 1:
            yield starts
        if last:
            return
        starts, depth = wider, depth + 1


def _write(
    loaded: LoadedModel,
    found: Comparison,
    starts: Sequence[Pair],
    ends: tuple[Value, Value],
    path: Path,
) -> tuple[Settings, tuple[Path, ...], int]:
    """Writes the files. Returns the settings that compare them, their paths and the op count."""
    a, b = found.a, found.b
    other = loaded.baseline
    asked = loaded.settings
    assert other
    piece = cut(loaded.module, a.graph, a.tensor, [p.a for p in starts], ends[:1])
    # A reproducer is meant to show a fault, and the comparison of its files is its check.
    _, inputs = piece.save(path, asked, verify=False, force=True)
    data = DataSet(tuple(map(InputSpec, inputs)))
    settings = Settings(path, data, arithmetic=asked.arithmetic)
    if other.module:
        second = path.with_suffix(f".other{saved_suffix(asked.other or asked.model)}")
        theirs = cut(other.module, b.graph, b.tensor, [p.b for p in starts], ends[1:])
        write_module(legal_module(theirs.module, target_of(second)), second)
        return replace(settings, other=second), (path, second, *inputs), piece.module.op_count
    if other.dump:
        dump = path.with_suffix(".dump.npz")
        write_arrays(dump, [(piece.module.main.outputs[0].label, b.tensor(ends[1]))])
        return replace(settings, against=dump), (path, dump, *inputs), piece.module.op_count
    return replace(settings, against=other.name), (path, *inputs), piece.module.op_count
