"""Reads and writes model files. The file suffix selects the format."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol, cast

from onetui.formats import bundle, c_array
from onetui.formats.files import Chunks, Notify, naming_errors, reject_lfs_pointer, write_atomically
from onetui.formats.tflite.graph_metadata import refreshed
from onetui.ir import Error, Module, limits
from onetui.ir.collecting import fewer_collections
from onetui.ir.shapes import with_fixed_shapes

# Imported on first use, since some formats need slow libraries.
_FORMATS = {
    ".tflite": "tflite",
    ".circle": "tflite",
    ".onnx": "onnx",
    ".recipe": "recipe",
    ".ir": "ir_text",
    **dict.fromkeys(c_array.SUFFIXES, "c_array"),
}


class Format(Protocol):
    """What each module in `_FORMATS` provides."""

    def read(self, path: Path) -> Module: ...

    def encode(self, module: Module, path: Path, notify: Notify) -> Chunks: ...


def is_model(path: Path) -> bool:
    return path.suffix.lower() in _FORMATS or bundle.leads_to_bundle(path)


def saved_suffix(model: Path) -> str:
    """Returns the suffix for saving a model in the format that it was read from."""
    return ".tflite" if bundle.leads_to_bundle(model) else model.suffix


def _format(path: Path) -> Format:
    if bundle.leads_to_bundle(path):
        raise Error("a bundle cannot be written; save the model as .tflite")
    name = _FORMATS.get(path.suffix.lower())
    if name is None:
        raise Error(f"a model's name must end in one of {' '.join(_FORMATS)}")
    return cast(Format, importlib.import_module(f"{__name__}.{name}"))


@fewer_collections()
def read_module(path: Path) -> Module:
    with naming_errors(path):
        if (file := bundle.file_of(path)).stat().st_size == 0:
            raise Error("the file is empty")
        reject_lfs_pointer(file)
        read = bundle.read if bundle.leads_to_bundle(path) else _format(path).read
        limits.check_module(module := read(path))
        return module


def load_module(
    path: Path, shapes: Mapping[str, Sequence[int]] | None = None, signature: str | None = None
) -> Module:
    return configured(read_module(path), shapes, signature)


def configured(
    module: Module, shapes: Mapping[str, Sequence[int]] | None, signature: str | None
) -> Module:
    """Returns the module with that entry point, and with those shapes fixed on its inputs."""
    if signature is not None:
        module = module.with_signature(signature)
    return with_fixed_shapes(module, shapes) if shapes else module


def write_module(
    module: Module,
    path: Path,
    *,
    weights: bool = True,
    setup_of: Callable[[Module], c_array.MicroSetup] | None = None,
) -> list[str]:
    """Writes the file, and returns notices: what it lacks, and what will not be able to read it.

    `setup_of` gives the op resolver calls and the arena size that a C array states.
    """
    module, notices = refreshed(module)
    with naming_errors(path):
        if weights and c_array.is_c_array(path):
            chunks = c_array.encode(module, path, notices.append, setup_of)
        elif weights:
            chunks = _format(path).encode(module, path, notices.append)
        elif path.suffix.lower() == ".recipe":
            from onetui.formats import recipe

            chunks = recipe.encode(module, path, notices.append, weights=False)
        else:
            raise Error("only a .recipe can be saved without its weights")
        write_atomically(path, chunks)
    return notices
