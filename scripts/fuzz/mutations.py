"""Makes a case: a seed with its bytes, its format's structure or its graph changed."""

from __future__ import annotations

import contextlib
import io
import json
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any

import data_files
import graphs
import numpy as np
import values
from google.protobuf.message import Message
from onnx import ModelProto
from seeds import CONTAINERS, MODELS, suffix_of

import onetui
from onetui.formats.tflite import codec
from onetui.formats.tflite.schema import Schema
from onetui.ir import DType, Error

_INPUTS = (".npy", ".npz", ".pb", ".png", ".jpg", ".wav")
_SETTINGS = (".onetui", ".lesson")
# How many of the cases each reader gets.
SHARES = {".ir": 30, ".onnx": 30, ".tflite": 20, ".circle": 5, ".recipe": 10}
SHARES |= dict.fromkeys(_INPUTS, 2) | dict.fromkeys(_SETTINGS, 5)
SHARES |= dict.fromkeys((*CONTAINERS, *data_files.COMMANDS), 2)
_TOKEN = re.compile(r'"[^"\n]*"|-?\d+\.\d+|-?\d+|\w+|\s+|.')
_MARKS = ("[", "]", "{", "}", "(", '"', "\\", "...", "?", "*", "_", "@0", "\n", ",", "[" * 2000)


def write_case(path: Path, seeds: Mapping[str, Sequence[Path]], rng: Random) -> bool:
    """Writes a mutated file. Returns False if the format cannot store the result."""
    suffix = suffix_of(path)
    seed, way = rng.choice(seeds[suffix]), rng.random()
    # Here onetui's writers get what no reader would give them, so their failures do not count.
    with (
        contextlib.suppress(Error, ValueError, TypeError, LookupError),
        warnings.catch_warnings(action="ignore"),
    ):
        if suffix in _INPUTS:
            data, header = seed.read_bytes(), rng.choice([48, 128, 1 << 16])
            path.write_bytes(values.damaged_bytes(data[:header], rng) + data[header:])
        elif way < (0.5 if suffix == ".task" else 0.12):
            path.write_bytes(values.damaged_bytes(seed.read_bytes(), rng))
        elif suffix not in MODELS or way < (0.25 if suffix == ".ir" else 0.6):
            path.write_bytes(_STRUCTURES.get(path.suffix, _text)(seed.read_bytes(), rng))
        else:
            if path.suffix != ".onnx" and rng.random() < 0.5:
                seed = rng.choice(seeds[rng.choice([".ir", ".tflite"])])
            onetui.Model(graphs.mutated(onetui.load(seed).module, rng)).save(path)
        return True
    return False


def _text(data: bytes, rng: Random) -> bytes:
    text = data.decode()
    if rng.random() < 0.15:
        return "\n".join(values.sequence(text.splitlines() or [""], rng)).encode()
    tokens = _TOKEN.findall(re.sub(r"(?m)^#(?!onetui).*", "", text))
    for _ in range(rng.choice([1, 1, 2, 3])):
        at = rng.choice([index for index, token in enumerate(tokens) if token.strip()])
        token = tokens[at]
        alike = [other for other in tokens if other[:1].isalpha() == token[0].isalpha()]
        if re.fullmatch(r'"?-?\d+(\.\d+)?"?', token) and rng.random() < 0.9:
            number = token.strip('"')
            new = values.scalar(float(number) if "." in number else int(number), rng)
            tokens[at] = token.replace(number, str(new))
        else:
            tokens[at] = rng.choice(rng.choice([alike, alike, _MARKS, [""], list(map(str, DType))]))
    return "".join(tokens).encode()


def _tables(thing: Any) -> Iterator[dict[str, Any]]:
    if isinstance(thing, dict):
        yield thing
    for inner in thing.values() if isinstance(thing, dict) else thing:
        if isinstance(inner, dict | list | tuple):
            yield from _tables(inner)


def _flatbuffer(data: bytes, rng: Random) -> bytes:
    schema = Schema.of_file(view := memoryview(data))
    assert schema is not None
    document = codec.decode(schema, view)[0]
    fields = [(table, name) for table in _tables(document) for name in table]
    present = [(table, name) for table, name in fields if table[name]]
    for _ in range(rng.choice([1, 1, 2, 3])):
        table, name = rng.choice(rng.choice([fields, present]))
        old = table[name]
        if isinstance(old, dict) or rng.random() < 0.1:
            table[name] = None
        elif old is None or isinstance(old, list | tuple):
            table[name] = values.sequence(old or (), rng)
        else:
            table[name] = values.scalar(old, rng)
    return bytes(codec.encode(schema, document))


def _messages(message: Message) -> Iterator[Message]:
    yield message
    for field, content in message.ListFields():
        if field.message_type:
            for inner in content if field.is_repeated else [content]:
                yield from _messages(inner)


def _protobuf(data: bytes, rng: Random) -> bytes:
    model = ModelProto.FromString(data)
    for _ in range(rng.choice([1, 1, 2, 3])):
        message = rng.choice(list(_messages(model)))
        present, known = [field for field, _ in message.ListFields()], message.DESCRIPTOR.fields
        field = rng.choice(present if present and rng.random() < 0.8 else known)
        old = getattr(message, field.name)
        if rng.random() < 0.1:
            message.ClearField(field.name)
        elif field.is_repeated and field.message_type:
            new = values.sequence(old, rng) if old else [old.add()]
            copies = [item.SerializeToString() for item in new]
            del old[:]
            for copy in copies:
                old.add().ParseFromString(copy)
        elif field.is_repeated:
            old[:] = values.sequence(old, rng)
        elif field.message_type:
            old.SetInParent()
        else:
            setattr(message, field.name, values.scalar(old, rng))
    return bytes(model.SerializeToString())


def _json(data: bytes, rng: Random) -> bytes:
    if rng.random() < 0.3:
        return _text(data, rng)
    document = json.loads(data)
    table, name = rng.choice([(table, name) for table in _tables(document) for name in table])
    old = table[name]
    if rng.random() < 0.3 or old is None or isinstance(old, dict):
        table[name] = rng.choice([None, [], {}, "x", -1, 1e99, [[]], 10**30, float("inf")])
    else:
        table[name] = (values.sequence if isinstance(old, list) else values.scalar)(old, rng)
    if rng.random() < 0.1:
        del table[name]
    return json.dumps(document).encode()


def _arrays(data: bytes, rng: Random) -> bytes:
    """Changes one array of an `.npz`. That of bytes is a plan's JSON."""
    arrays = dict(np.load(io.BytesIO(data)))
    name = rng.choice([next(iter(arrays)), rng.choice(list(arrays))])
    old = arrays[name]
    if old.dtype == np.uint8 and old.tobytes().startswith(b'{"'):
        arrays[name] = np.frombuffer(_json(old.tobytes(), rng), np.uint8)
    else:
        dtype = rng.choice([bool, np.int8, np.int64, np.float16, np.complex64, str])
        reshaped = [
            old[None],
            old.T,
            old.ravel()[1:],
            old.ravel()[:0],
            old.sum(),
            old.astype(dtype),
        ]
        arrays[name] = values.elements(old, rng) if rng.random() < 0.5 else rng.choice(reshaped)
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def _bundle(data: bytes, rng: Random) -> bytes:
    """Changes one file of a bundle, so that the archive's checksums still hold."""
    with zipfile.ZipFile(io.BytesIO(data)) as packed:
        files = {name: packed.read(name) for name in packed.namelist()}
    old = files.pop(name := rng.choice(list(files)))
    name = rng.choice([name, name, *values.WORDS, "../a.task", "/", "a/"])
    return data_files.zipped(files | {name: rng.choice([old, values.damaged_bytes(old, rng)])})


_STRUCTURES = {".tflite": _flatbuffer, ".circle": _flatbuffer, ".onnx": _protobuf}
_STRUCTURES |= {".json": _json, ".npz": _arrays, ".task": _bundle}
