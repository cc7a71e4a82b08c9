"""Data sets: one sample or many, from folders, lists, batched arrays or memory."""

from __future__ import annotations

import functools
import os
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from onetui.formats import tables, tokens
from onetui.formats.arrays import open_arrays
from onetui.formats.files import read_text
from onetui.formats.images import PixelRange
from onetui.formats.input_specs import (
    ARRAY_SUFFIXES,
    TEXT_SUFFIX,
    ArraySource,
    InputSpec,
    NumberList,
    Text,
)
from onetui.formats.inputs import target_of
from onetui.ir import Array, Dynamic, Error, Module, Value

Sample: TypeAlias = tuple[InputSpec, ...]  # the inputs of one run
_Source: TypeAlias = str | os.PathLike[str] | Text
_Named: TypeAlias = Mapping[str, ArrayLike | os.PathLike[str] | Text]
Data: TypeAlias = "DataSet | _Source | _Named | Iterable[_Named | _Source] | None"

_LISTS = (TEXT_SUFFIX, ".list")


@dataclass(frozen=True)
class DataSet:
    """The inputs of one or more runs. No sample is read before it is used."""

    # Each of these may stand for many samples. Those that do are paired up in order.
    specs: tuple[InputSpec, ...] = ()
    pixels: PixelRange | None = None
    listed: tuple[Sample, ...] = ()  # samples passed one by one through the API

    @staticmethod
    def of(data: Data, range: str | None = None) -> DataSet:
        """`range` is what images are scaled to, written as for `--range`."""
        pixels = PixelRange.parse(range) if range else None
        if isinstance(data, DataSet):
            return replace(data, pixels=pixels or data.pixels)
        if data is None:
            return DataSet((), pixels)
        if isinstance(data, str | os.PathLike | Text | Mapping):
            return DataSet(_specs(data, "an array"), pixels)
        listed = tuple(_specs(each, f"sample {n}") for n, each in enumerate(data, 1))
        if not listed:
            raise Error("the list of samples is empty")
        return DataSet((), pixels, listed)

    def __bool__(self) -> bool:
        return bool(self.specs or self.listed)

    @property
    def is_in_memory(self) -> bool:
        """Whether some data was passed through the API, so that no flag can reproduce it."""
        return bool(self.listed) or any(isinstance(s.source, ArraySource) for s in self.specs)

    def targets(self, module: Module) -> list[Value | None]:
        """Returns the input that each spec is for, or None where no input is left."""
        named = {module.find_input(spec.name).id for spec in self.specs if spec.name}
        free = [value for value in module.main.inputs if value.id not in named]
        targets = []
        for spec in self.specs:
            targets.append(target := target_of(module, spec, free))
            free = [value for value in free if value is not target]
        return targets

    def samples(self, module: Module) -> Sequence[Sample]:
        """The model's inputs decide whether an array is one sample or a batch of them."""
        if self.listed:
            return self.listed
        columns = []
        for spec, target in zip(self.specs, self.targets(module), strict=True):
            with spec.naming_errors():
                columns += _columns(module, target, spec)
        counts = {len(column) for column in columns} - {1}
        if len(counts) > 1:
            listed = " and ".join(map(str, sorted(counts)))
            raise Error(f"the inputs hold different numbers of samples: {listed}")
        return [
            tuple(spec for column in columns for spec in column[row % len(column)])
            for row in range(max(counts, default=1))
        ]

    def single_samples(self, module: Module) -> Sequence[Sample]:
        """Like `samples`, but one batch for a dynamic batch axis is taken a row at a time."""

        def for_one_sample(value: Value) -> Value:
            shape = value.type.shape or ()
            is_batched = len(shape) > 1 and isinstance(shape[0], Dynamic)
            return value.with_type(value.type.with_shape((1, *shape[1:]))) if is_batched else value

        if len(samples := self.samples(module)) > 1:
            return samples
        main = replace(module.main, inputs=tuple(map(for_one_sample, module.main.inputs)))
        return self.samples(module.with_graphs({main.id: main}))


def sample_name(sample: Sample) -> str:
    return ", ".join(dict.fromkeys(spec.label for spec in sample))


def _specs(data: _Source | _Named, label: str) -> Sample:
    if isinstance(data, Text):
        return (InputSpec(data),)
    if isinstance(data, str | os.PathLike):
        return (InputSpec(Path(data)),)
    if not isinstance(data, Mapping):
        raise Error("a sample must be a file, a Text, or a dict from the inputs' names to arrays")

    def spec(name: str, given: ArrayLike | os.PathLike[str] | Text) -> InputSpec:
        if isinstance(given, Text):
            return InputSpec(given, name)
        if isinstance(given, os.PathLike):
            return InputSpec(Path(given), name)
        return InputSpec(ArraySource(label, np.array(given).view), name)

    return tuple(spec(name, given) for name, given in data.items())


def _columns(module: Module, target: Value | None, spec: InputSpec) -> list[list[Sample]]:
    """Returns the samples that a spec stands for: one list for each array of an `.npz`."""
    source = spec.source
    if isinstance(source, ArraySource) and target:
        return [_rows_of(spec, target, source.read(), source.how)]
    if isinstance(source, NumberList) and target and not tokens.is_named_for_ids(module, target):
        return [_rows_of_table(spec, target, tables.parse_list(source.text))]
    if isinstance(source, Path):
        if source.is_dir():
            return [[(InputSpec(file, spec.name),) for file in _files_in(source)]]
        if spec.suffix in _LISTS:
            return [_samples_of_lines(module, target, spec, source)]
        if spec.suffix in tables.SUFFIXES and target:
            return [_samples_of_table(module, target, spec, source)]
        if spec.suffix in (".npy", ".npz") and target:
            return _batches_in(module, target, source) or [[(spec,)]]
    return [[(spec,)]]


def _samples_of_lines(
    module: Module, target: Value | None, spec: InputSpec, path: Path
) -> list[Sample]:
    """A text file lists files, or else holds sentences or a table."""
    lines = list(filter(None, map(str.strip, read_text(path).splitlines())))
    if not lines:
        raise Error("it lists no files")
    first = lines[0]
    names_files = first.rstrip("'\"").lower().endswith((*ARRAY_SUFFIXES, TEXT_SUFFIX))
    if target and spec.suffix == TEXT_SUFFIX and not names_files:
        if os.path.isfile(path.parent / first):  # noqa: PTH113 (a sentence may be too long a name)
            return _listed(lines, path.parent, spec.name)
        if all(map(tables.is_numbers, lines)):
            return _samples_of_table(module, target, spec, path)
        if tokens.takes_text(module, target):
            return _numbered(spec, list(map(Text, lines)))
    return _listed(lines, path.parent, spec.name)


def _samples_of_table(module: Module, target: Value, spec: InputSpec, path: Path) -> list[Sample]:
    """Each row of token ids is a sample, and has a length of its own."""
    if not tokens.is_named_for_ids(module, target):
        return _rows_of_table(spec, target, tables.read_table(path))
    rows = tables.read_rows(path)
    if all(len(row) == 1 for row in rows):
        rows = [[row[0] for row in rows]]
    return _numbered(spec, [NumberList(",".join(map(str, row))) for row in rows])


def _numbered(spec: InputSpec, sources: Sequence[Text | NumberList]) -> list[Sample]:
    return [(InputSpec(each, spec.name, f"{spec.label}[{i}]"),) for i, each in enumerate(sources)]


def _files_in(folder: Path) -> list[Path]:
    """A folder without files of its own may hold a folder for each class."""
    files = sorted(filter(Path.is_file, folder.glob("[!.]*")))
    files = files or sorted(filter(Path.is_file, folder.glob("[!.]*/[!.]*")))
    if not files:
        raise Error("the folder has no files")
    return files


def _listed(lines: Sequence[str], folder: Path, name: str) -> list[Sample]:
    """Each line names one file, or one for each input with spaces between."""
    samples: list[Sample] = []
    for line in lines:
        if "\0" in line:
            raise Error("this is not UTF-8 text")
        if name or os.path.lexists(folder / line):
            samples.append((InputSpec(folder / line, name),))
            continue
        try:
            samples.append(tuple(InputSpec(folder / word) for word in shlex.split(line)))
        except ValueError as error:
            raise Error(f"{line[:60]} is not the name of a file") from error
    return samples


def _batches_in(module: Module, target: Value, path: Path) -> list[list[Sample]]:
    """Returns nothing unless every array of the file has a leading axis of samples."""
    arrays = open_arrays(path)
    targets = [target] if len(arrays) == 1 else list(map(module.find_input, arrays))
    pairs = list(zip(targets, arrays.values(), strict=True))
    if not all(_is_batch(value, array.shape) for value, array in pairs):
        return []
    return [_rows(InputSpec(path, str(v)), array.shape[0], array.row) for v, array in pairs]


def _is_batch(target: Value, shape: tuple[int, ...]) -> bool:
    def is_sample(dims: tuple[int, ...]) -> bool:
        return target.type.admits(dims) or (bool(dims) and target.type.admits((1, *dims)))

    return not is_sample(shape) and bool(shape) and shape[0] > 0 and is_sample(shape[1:])


def _rows_of_table(spec: InputSpec, target: Value, table: Array) -> list[Sample]:
    array, how = tables.stored(tables.shaped(table, target), target)
    return _rows_of(spec, target, array, how)


def _rows_of(spec: InputSpec, target: Value, array: Array, how: str) -> list[Sample]:
    if not _is_batch(target, array.shape):
        return [(spec,)]
    return _rows(spec, len(array), lambda index: np.asarray(array[index]), how)


def _rows(spec: InputSpec, count: int, row: Callable[[int], Array], how: str = "") -> list[Sample]:
    return [
        (InputSpec(ArraySource(f"{spec.label}[{i}]", functools.partial(row, i), how), spec.name),)
        for i in range(count)
    ]
