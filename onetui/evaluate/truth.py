"""The true class of each sample: from a table, or from the name of the sample's folder."""

from __future__ import annotations

import csv
import io
from collections import defaultdict
from collections.abc import Sequence, Set
from pathlib import Path, PurePosixPath

from onetui.formats.datasets import DataSet, Sample
from onetui.formats.files import naming_errors, read_text
from onetui.ir import Error
from onetui.ir.errors import did_you_mean


def true_labels(data: DataSet, samples: Sequence[Sample], table: Path | None) -> list[str] | None:
    """Returns a label for each sample, or None without a table or a folder for each class."""
    if table:
        with naming_errors(table):
            rows = _rows_by_name(table)
            return [_label(rows, sample) for sample in samples]
    folders = {spec.source for spec in data.specs if isinstance(spec.source, Path)}
    files = [sample[0].source for sample in samples if sample]
    labels = [f.parent.name for f in files if isinstance(f, Path) and f.parent.parent in folders]
    return labels if len(labels) == len(samples) else None


def _rows_by_name(table: Path) -> dict[str, list[tuple[tuple[str, ...], str]]]:
    """Returns each row's path, in parts, and its label; by the file's name."""
    lines = io.StringIO(read_text(table), newline="")
    reader = csv.DictReader(lines, delimiter="\t" if table.suffix.lower() == ".tsv" else ",")
    rows = defaultdict(list)
    try:
        reader.fieldnames = [name.strip().lower() for name in reader.fieldnames or ()]
        if not {"file", "label"} <= set(reader.fieldnames):
            raise Error("its first line must name the columns file and label")
        for row in reader:
            file, label = ((row[column] or "").strip() for column in ("file", "label"))
            if bool(file) != bool(label):
                raise Error(f"line {reader.line_num} needs both a file and a label")
            path = PurePosixPath(file.replace("\\", "/"))
            rows[path.name].append((path.parts, label))
    except csv.Error as error:
        raise Error(f"line {reader.line_num}: {error}") from error
    return rows


def _label(rows: dict[str, list[tuple[tuple[str, ...], str]]], sample: Sample) -> str:
    """A row's folders matter only where several rows have the file's name."""
    spec = sample[0]
    found = rows.get(spec.label, [])
    if len(found) > 1 and isinstance(spec.source, Path):
        parts = spec.source.absolute().parts
        found = [row for row in found if parts[-len(row[0]) :] == row[0]]
    labels = {label for _, label in found}
    if len(labels) != 1:
        raise Error(f"it has {'several labels' if labels else 'no label'} for {spec.label}")
    return labels.pop()


def class_numbers(labels: Sequence[str], classes: Sequence[str]) -> dict[str, Set[int]]:
    """Returns what each label means for one model. Several classes can have one name."""
    by_name: dict[str, set[int]] = defaultdict(set)
    for number, name in enumerate(classes):
        by_name[_plain(name)].add(number)
    found: dict[str, Set[int]] = {}
    for label in dict.fromkeys(labels):
        if _plain(label) in by_name:
            found[label] = by_name[_plain(label)]
        elif not label.isdecimal():
            hint = did_you_mean(label, classes) or "; name its classes with --labels"
            raise Error(f"it has no class named {label}{hint}")
        elif len(label) < 10 and int(label) < len(classes):
            found[label] = {int(label)}
        else:
            raise Error(f"it has no class {label}; its classes are 0 to {len(classes) - 1}")
    return found


def _plain(name: str) -> str:
    return name.casefold().replace("_", " ")
