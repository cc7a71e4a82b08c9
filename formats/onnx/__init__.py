"""ONNX files, their external data, and `.pb` tensors."""

from __future__ import annotations

from pathlib import Path

from google.protobuf.message import DecodeError
from onnx import ModelProto, TensorProto

from onetui.formats.files import Chunks
from onetui.formats.onnx.external_data import ExternalDataReader, ExternalDataWriter
from onetui.formats.onnx.model import to_model, to_module
from onetui.ir import Array, Error, Module
from onetui.ir.limits import require_memory


def read(path: Path) -> Module:
    require_memory(path.stat().st_size, "reading it")
    try:
        model = ModelProto.FromString(path.read_bytes())
    except DecodeError as error:
        raise Error("this is not an ONNX file, or it is truncated or damaged") from error
    if not model.HasField("graph"):
        raise Error("this is not an ONNX model: it has no graph")
    return to_module(model, ExternalDataReader(path.parent, model).read)


def encode(module: Module, path: Path) -> Chunks:
    with ExternalDataWriter(module, path) as external_data:
        yield to_model(module, external_data.store).SerializeToString()


def read_tensor(path: Path) -> Array:
    """Returns the array in a `.pb` file, the format of the inputs in ONNX's test data sets."""
    try:
        tensor = TensorProto.FromString(path.read_bytes())
    except DecodeError as error:
        raise Error("this is not an ONNX tensor") from error
    if not tensor.data_type:
        raise Error("this is not an ONNX tensor")
    return ExternalDataReader(path.parent, tensor).read(tensor)
