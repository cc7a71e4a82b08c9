"""TFLite and Circle files: bytes <-> a document of plain dicts (codec) <-> a module."""

from __future__ import annotations

import io
from pathlib import Path
from typing import BinaryIO

from onetui.formats.files import Chunks, Notify, read_bytes
from onetui.formats.tflite import archive, arena_plan, codec, graph_metadata, layout
from onetui.formats.tflite.reader import to_module
from onetui.formats.tflite.schema import Schema, schema
from onetui.formats.tflite.writer import to_document
from onetui.ir import Error, Module

__all__ = ["decode", "encode", "read"]


def read(path: Path) -> Module:
    return _decode(read_bytes(path), path)


def decode(data: bytes) -> Module:
    return _decode(memoryview(data), io.BytesIO(data))


def _decode(data: memoryview, file: Path | BinaryIO) -> Module:
    """`file` holds the same bytes, for the ZIP reader."""
    found = Schema.of_file(data)
    if found is None:
        raise Error("this is not a TFLite or Circle file")
    try:
        document, unknown = codec.decode(found, data)
        if (packed := archive.appended_to(file)) is None:
            unknown += ("a damaged appended archive",)
        module = to_module(found, document, data, {"archive": packed, "unknown_fields": unknown})
    except (LookupError, ValueError, OverflowError) as error:
        raise Error(f"the file is truncated or damaged ({error})") from error
    return graph_metadata.fingerprinted(module)


def encode(module: Module, path: Path, notify: Notify) -> Chunks:
    target = schema(path.suffix.lower()[1:])
    graph_metadata.require_needed_plan(module)
    document = to_document(target, graph_metadata.without_fingerprints(module))
    arena_plan.reindex(document, module)
    outside = "weights_outside" in module.properties
    return layout.chunks(target, document, module.properties.get("archive"), outside)
