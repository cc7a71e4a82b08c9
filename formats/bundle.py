"""MediaPipe's `.task` bundles: ZIP archives of TFLite models, other bundles and their files.

A path may go on into a bundle, as in `hands.task/hand_detector.tflite`.
"""

from __future__ import annotations

import contextlib
import io
import itertools
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple

from onetui.formats import tflite
from onetui.formats.tflite import archive
from onetui.formats.tflite.schema import Schema
from onetui.ir import Error, Module
from onetui.ir.limits import require_memory
from onetui.ir.text.literals import printable

SUFFIX = ".task"

_DEEPEST = 4  # bundles in one another
_MOST_FILES = 1000  # in one bundle with all its inner ones
_LISTED = 8
_IDENTIFIER_END = 8


class _File(NamedTuple):
    name: str
    is_model: bool
    packed: zipfile.ZipFile
    entry: zipfile.ZipInfo


def file_of(path: Path) -> Path:
    """Returns the bundle that a path leads into, or else the path."""
    return next((each for each in path.parents if _is_bundle(each) and each.is_file()), path)


def leads_to_bundle(path: Path) -> bool:
    return _is_bundle(file_of(path))


def _is_bundle(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX


def read(path: Path) -> Module:
    bundle = file_of(path)
    with bundle.open("rb") as file, _reporting_damage():
        # Some bundles of a single model are that model under another name.
        if _is_model(file) and path == bundle:
            return tflite.read(path)
        files = list(itertools.islice(_files(file, "", 0), _MOST_FILES + 1))
        if len(files) > _MOST_FILES:
            raise Error(f"a bundle may hold {_MOST_FILES:,} files")
        models = {each.name: each for each in files if each.is_model}
        model = models[_chosen(list(models), path.relative_to(bundle).parts, bundle)]
        require_memory(2 * model.entry.file_size, "unpacking it")
        data = model.packed.read(model.entry)
    return tflite.decode(data)


@contextlib.contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except archive.DAMAGE as error:
        raise Error("this is not a whole MediaPipe bundle, which is a ZIP archive") from error


def _is_model(file: IO[bytes]) -> bool:
    return Schema.of_file(file.read(_IDENTIFIER_END)) is not None


def _files(file: IO[bytes], folder: str, depth: int) -> Iterator[_File]:
    """Models are known by their content, since those of a language model have no suffix."""
    if depth > _DEEPEST:
        raise Error(f"bundles may lie {_DEEPEST} deep in one another")
    packed = zipfile.ZipFile(file)
    for entry in packed.infolist():
        name = folder + entry.filename
        with packed.open(entry) as member:
            is_model = _is_model(member)
        yield _File(name, is_model, packed, entry)
        # macOS adds a hidden file for each file that it packs.
        if _is_bundle(Path(name)) and not (is_model or Path(name).name.startswith(".")):
            require_memory(2 * entry.file_size, "unpacking it")
            yield from _files(io.BytesIO(packed.read(entry)), f"{name}/", depth + 1)


def _chosen(names: list[str], wanted: tuple[str, ...], bundle: Path) -> str:
    if not names:
        raise Error("the bundle holds no TFLite model")
    matching = [name for name in names if Path(name).parts[: len(wanted)] == wanted]
    if len(matching) == 1:
        return matching[0]
    listed = matching or names
    shown = ", ".join(listed[:_LISTED]) + (", …" if len(listed) > _LISTED else "")
    problem = f"it holds {len(listed)} models" if matching else "there is no such model, only"
    raise Error(printable(f"{problem}: {shown}; open one as {bundle.name}/{listed[0]}"))
