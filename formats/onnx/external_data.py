"""External data: tensors whose bytes lie in a file beside the model."""

from __future__ import annotations

import hashlib
from pathlib import Path

import numpy as np
from google.protobuf.message import Message
from onnx import TensorProto

from onetui.formats.files import (
    Chunks,
    naming_errors,
    read_bytes,
    reject_lfs_pointer,
    write_atomically,
)
from onetui.ir import Array, Error, Module, Value
from onetui.ir.onnx import tensors

# Protobuf holds at most 2 GiB, and the graph needs some of that.
EXTERNAL_DATA_FROM = 1900 << 20
_SMALLEST_EXTERNAL = 1024
_ALIGNMENT = 64
_WITHOUT_TENSORS = ("ValueInfoProto", "StringStringEntryProto")


def _external_tensors(message: Message) -> list[TensorProto]:
    found = []
    pending = [message]
    while pending:
        if isinstance(message := pending.pop(), TensorProto):
            found.append(message)
            continue
        for field, content in message.ListFields():
            if field.message_type and field.message_type.name not in _WITHOUT_TENSORS:
                pending += [content] if isinstance(content, Message) else content
    return [tensor for tensor in found if tensor.data_location == TensorProto.EXTERNAL]


def _entries(tensor: TensorProto) -> dict[str, str]:
    return {entry.key: tensors.text(entry.value) for entry in tensor.external_data}


class ExternalDataReader:
    """Reads external data on first use, and only from inside the model's folder."""

    def __init__(self, model: Path) -> None:
        self._folder = model.parent.resolve()
        # In Hugging Face's cache, the model and its data are both links into one folder of blobs.
        self._linked_folder = model.resolve().parent
        self._contents: dict[Path, memoryview] = {}

    def check_locations(self, owner: Message) -> None:
        for location in {_entries(t).get("location", "") for t in _external_tensors(owner)}:
            self._path(location)

    def _path(self, location: str) -> Path:
        path = self._folder / location
        if "\0" in location or not self._is_inside(path):
            raise Error(f"the external data file {location!r} is outside the model's folder")
        return path

    def _is_inside(self, path: Path) -> bool:
        if path.resolve().is_relative_to(self._folder):
            return True
        is_link_beside_model = (
            path.parent.resolve().is_relative_to(self._folder) and path.is_symlink()
        )
        return is_link_beside_model and path.resolve().parent == self._linked_folder

    def read(self, tensor: TensorProto) -> Array:
        if tensor.data_location != TensorProto.EXTERNAL:
            return tensors.array_of(tensor)
        entries, type = _entries(tensor), tensors.stored_type(tensor)
        path, name = self._path(entries.get("location", "")), tensors.text(tensor.name)
        offset, size = entries.get("offset", "0"), -(-type.size * type.dtype.bits // 8)
        with naming_errors(entries.get("location", "")):
            if not path.is_file():
                raise Error(f"this external data file is missing; it holds {name}")
            if path not in self._contents:
                reject_lfs_pointer(path)
                self._contents[path] = read_bytes(path)
            data = self._contents[path][int(offset) :][:size] if offset.isdecimal() else b""
            if len(data) < size or type.dtype.kind == "O":
                raise Error(f"this external data file does not hold all of {name}")
        if type.dtype.bits >= 8:
            return np.frombuffer(data, type.dtype.numpy).reshape(type.dims)
        packed = TensorProto(data_type=tensor.data_type, dims=tensor.dims, raw_data=bytes(data))
        return tensors.array_of(packed)


class ExternalDataWriter:
    """Stores weights as external data if the model would be too large with them.

    The data file is named after a hash of its content. So writing it never harms the model that is
    being replaced, whose own data file stays valid until the new model is in place.
    """

    def __init__(self, module: Module, path: Path, always: bool = False) -> None:
        values = (v for graph in module.graphs.values() for v in graph.values.values())
        weights = {id(v.constant): v for v in values if v.constant and _is_large(v)}.values()
        self._needed = always or sum(value.type.nbytes for value in weights) >= EXTERNAL_DATA_FROM
        self._stored: list[Value] = []
        self._size = 0
        digests = b"".join(v.constant.digest for v in weights if v.constant and self._needed)
        self._path = path.with_name(f"{path.name}.{hashlib.sha256(digests).hexdigest()[:8]}.data")

    def __enter__(self) -> ExternalDataWriter:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._stored and failure is None:
            write_atomically(self._path, self._chunks())

    def store(self, value: Value, tensor: TensorProto) -> None:
        if not self._needed or not _is_large(value):
            tensors.fill_tensor(tensor, value.array)
            return
        tensor.dims.extend(value.dims)
        tensor.data_type = tensors.number_of(value.dtype)
        tensor.data_location = TensorProto.EXTERNAL
        size = -(-value.type.size * value.dtype.bits // 8)
        for key, entry in ("location", self._path.name), ("offset", self._size), ("length", size):
            tensor.external_data.add(key=key, value=str(entry))
        self._stored.append(value)
        self._size += size + -size % _ALIGNMENT

    def _chunks(self) -> Chunks:
        for value in self._stored:
            whole_bytes = value.dtype.bits >= 8
            data = (
                value.array.reshape(-1).view(np.uint8).data
                if whole_bytes
                else tensors.tensor_proto(value.array).raw_data
            )
            yield data
            yield bytes(-len(data) % _ALIGNMENT)


def _is_large(value: Value) -> bool:
    return value.dtype.kind != "O" and value.type.nbytes >= _SMALLEST_EXTERNAL
