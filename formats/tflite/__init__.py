"""TFLite and Circle files: bytes <-> a document of plain dicts (codec) <-> a module."""

from __future__ import annotations

from pathlib import Path

from onetui.formats.files import Chunks, read_bytes
from onetui.formats.tflite import archive, codec
from onetui.formats.tflite.reader import to_module
from onetui.formats.tflite.schema import Schema, schema
from onetui.formats.tflite.writer import to_document
from onetui.ir import Error, Module


def read(path: Path) -> Module:
    data = read_bytes(path)
    found = Schema.of_file(data)
    if found is None:
        raise Error("this is not a TFLite or Circle file")
    try:
        document, unknown = codec.decode(found, data)
        facts = {"archive": archive.appended_to(data), "unknown_fields": unknown}
        return to_module(found, document, data, {k: v for k, v in facts.items() if v})
    except (LookupError, ValueError, RecursionError) as error:
        raise Error(f"the file is truncated or damaged ({error})") from error


def encode(module: Module, path: Path) -> Chunks:
    if unknown := module.properties.get("unknown_fields"):
        raise Error(f"saving would lose what onetui cannot read: {', '.join(unknown)}")
    target = schema(path.suffix.lower()[1:])
    flatbuffer = codec.encode(target, to_document(target, module))
    packed = module.properties.get("archive")
    return [flatbuffer, archive.placed_at(packed, len(flatbuffer)) if packed else b""]
