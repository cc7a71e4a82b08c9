"""ONNX files, their external data, and `.pb` tensors."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from google.protobuf.message import DecodeError
from onnx import ModelProto, TensorProto

from onetui.formats.files import Chunks, Notify, naming_errors
from onetui.formats.onnx.external_data import ExternalDataReader, ExternalDataWriter
from onetui.formats.onnx.model import to_model, to_module
from onetui.formats.tflite.graph_metadata import without_fingerprints
from onetui.ir import Array, Error, Module
from onetui.ir.limits import require_memory


def read(path: Path) -> Module:
    require_memory(path.stat().st_size, "reading it")
    try:
        model = ModelProto.FromString(data := path.read_bytes())
    except DecodeError as error:
        raise Error("this is not an ONNX file, or it is truncated or damaged") from error
    if not model.HasField("graph"):
        raise Error("this is not an ONNX model: it has no graph")
    reader = ExternalDataReader(path)
    if b"location" in data:  # the key that names an external file; searching the graph is slower
        reader.check_locations(model)
    del data
    return to_module(model, reader.read)


def encode(module: Module, path: Path, notify: Notify) -> Chunks:
    entries = without_fingerprints(module).metadata
    is_from_onnx = "onnx.opsets" in module.properties
    binary = [name for name, data in entries if not (is_from_onnx or _is_text(data))]
    module = replace(module, metadata=tuple(entry for entry in entries if entry[0] not in binary))
    if binary:
        notify(f"ONNX metadata can only be text, so this was dropped: {', '.join(binary)}")
    with ExternalDataWriter(module, path) as external_data:
        yield to_model(module, external_data.store).SerializeToString()


def write_apart(module: Module, path: Path) -> None:
    """Writes a temporary model with its weights as external data, which takes no copy of them."""
    with naming_errors(path), ExternalDataWriter(module, path, always=True) as external_data:
        path.write_bytes(to_model(module, external_data.store).SerializeToString())


def _is_text(data: bytes) -> bool:
    return b"\0" not in data and data.decode(errors="ignore").encode() == data


def read_tensor(path: Path) -> Array:
    """Returns the array in a `.pb` file, the format of the inputs in ONNX's test data sets."""
    try:
        tensor = TensorProto.FromString(path.read_bytes())
    except DecodeError as error:
        raise Error("this is not an ONNX tensor") from error
    if not tensor.data_type:
        raise Error("this is not an ONNX tensor")
    return ExternalDataReader(path).read(tensor)
