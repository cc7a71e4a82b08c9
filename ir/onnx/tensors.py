"""Converts ONNX's types and tensors to the IR's, and back."""

from __future__ import annotations

import functools

import numpy as np
from onnx import SparseTensorProto, TensorProto, TensorShapeProto, TypeProto, helper, numpy_helper

from onetui.ir import limits
from onetui.ir.dims import Dim, Dynamic
from onetui.ir.dtypes import Array, DType
from onetui.ir.errors import Error
from onetui.ir.types import TensorType

# A sequence, map or optional, or a result that nothing gives a type.
OPAQUE = TensorType(DType.VARIANT, None)
# The usual types, with the field that lists their elements. ONNX's own helpers convert the others:
# they load ml_dtypes, which takes longer than optimizing a small model.
_USUAL = {
    DType.F32: (TensorProto.FLOAT, "float_data"),
    DType.F64: (TensorProto.DOUBLE, "double_data"),
    DType.I64: (TensorProto.INT64, "int64_data"),
    DType.I32: (TensorProto.INT32, "int32_data"),
    DType.I16: (TensorProto.INT16, "int32_data"),
    DType.I8: (TensorProto.INT8, "int32_data"),
    DType.U16: (TensorProto.UINT16, "int32_data"),
    DType.U8: (TensorProto.UINT8, "int32_data"),
    DType.BOOL: (TensorProto.BOOL, "int32_data"),
}


@functools.cache
def dtype_of(number: int) -> DType:
    for dtype, (its_number, _) in _USUAL.items():
        if its_number == number:
            return dtype
    try:
        return DType.of(np.empty(0, helper.tensor_dtype_to_np_dtype(number)))
    except KeyError:
        raise Error(f"{number} is not an ONNX data type") from None


@functools.cache
def number_of(dtype: DType) -> int:
    if dtype in _USUAL:
        return _USUAL[dtype][0]
    if dtype.kind == "V":
        raise Error(f"ONNX has no type {dtype}")
    return int(helper.np_dtype_to_tensor_dtype(dtype.numpy))


def type_of(proto: TypeProto) -> TensorType:
    tensor = proto.tensor_type
    if not tensor.elem_type:
        return OPAQUE
    shape = tuple(map(_dim, tensor.shape.dim)) if tensor.HasField("shape") else None
    return TensorType(dtype_of(tensor.elem_type), shape)


def _dim(dim: TensorShapeProto.Dimension) -> Dim:
    if dim.HasField("dim_value") and dim.dim_value >= 0:
        return int(dim.dim_value)
    # Exporters write these for "any size": two of them need not be equal.
    return Dynamic("" if dim.dim_param in ("?", "None", "-1") else text(dim.dim_param))


def type_proto(type: TensorType) -> TypeProto:
    if type.dtype is DType.VARIANT:
        return TypeProto()
    dims = [(d.name or None) if isinstance(d, Dynamic) else d for d in type.shape or ()]
    return helper.make_tensor_type_proto(
        number_of(type.dtype), None if type.shape is None else dims
    )


def text(name: str | bytes) -> str:
    """Returns a name as a string. Protobuf returns bytes for a name that is not UTF-8."""
    return name if isinstance(name, str) else name.decode(errors="backslashreplace")


def stored_type(tensor: TensorProto) -> TensorType:
    if min(tensor.dims, default=0) < 0:
        raise Error(f"the tensor {text(tensor.name)} has a negative size")
    type = TensorType(dtype_of(tensor.data_type), tuple(tensor.dims))
    limits.check_type(type, text(tensor.name) or "a constant")
    return type


def array_of(tensor: TensorProto) -> Array:
    """The elements of a tensor that holds its own data."""
    type = stored_type(tensor)
    if tensor.data_location == TensorProto.EXTERNAL:
        raise Error(f"the data of {text(tensor.name)} is in another file")
    try:
        if type.dtype not in _USUAL or tensor.HasField("segment"):
            return numpy_helper.to_array(tensor)
        if tensor.HasField("raw_data"):
            return np.frombuffer(tensor.raw_data, type.dtype.numpy).reshape(type.dims)
        elements = np.array(getattr(tensor, _USUAL[type.dtype][1]))
        return elements.astype(type.dtype.numpy).reshape(type.dims)
    except (ValueError, TypeError) as error:
        raise Error(f"the data of {text(tensor.name)} does not make a {type}") from error


def tensor_proto(array: Array, name: str = "") -> TensorProto:
    fill_tensor(tensor := TensorProto(name=name or None), array)
    return tensor


def fill_tensor(tensor: TensorProto, array: Array) -> None:
    """Fills a tensor where it is, since protobuf would copy its data to move it."""
    if (dtype := DType.of(array)) not in _USUAL or not array.dtype.isnative:
        tensor.MergeFrom(numpy_helper.from_array(array))
        return
    tensor.dims.extend(array.shape)
    tensor.data_type, tensor.raw_data = number_of(dtype), array.tobytes()


def sparse_type(sparse: SparseTensorProto) -> TensorType:
    values = sparse.values
    return stored_type(
        TensorProto(name=text(values.name), data_type=values.data_type, dims=sparse.dims)
    )


def densified(sparse: SparseTensorProto, values: Array, indices: Array) -> Array:
    type = sparse_type(sparse)
    limits.require_memory(type.nbytes, "a sparse tensor")
    dense = np.zeros(type.size, values.dtype)
    try:
        dense[indices if indices.ndim == 1 else np.ravel_multi_index(indices.T, sparse.dims)] = (
            values
        )
    except (ValueError, IndexError) as error:
        raise Error(f"the indices of {text(sparse.values.name)} do not fit its shape") from error
    return dense.reshape(sparse.dims)
