"""ONNX files, their side files, and `.pb` tensors."""

from __future__ import annotations

from pathlib import Path

from google.protobuf.message import DecodeError
from onnx import ModelProto, TensorProto

from onetui.formats.files import Chunks
from onetui.formats.onnx.external_data import SideFiles, SideFileWriter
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
    return to_module(model, SideFiles(path.parent, model).read)


def encode(module: Module, path: Path) -> Chunks:
    with SideFileWriter(module, path) as side:
        yield to_model(module, side.store).SerializeToString()


def read_tensor(path: Path) -> Array:
    """The array in a `.pb` file, as ONNX's test data sets hold their inputs."""
    try:
        tensor = TensorProto.FromString(path.read_bytes())
    except DecodeError as error:
        raise Error("this is not an ONNX tensor") from error
    if not tensor.data_type:
        raise Error("this is not an ONNX tensor")
    return SideFiles(path.parent, tensor).read(tensor)
