"""The TensorFlow ops for which tflchef makes custom options, and what it puts in them."""

from __future__ import annotations

from typing import Any

from flatbuffers import flexbuffers

from onetui.formats.tflite.schema import Table
from onetui.ir import InvalidNode
from onetui.ir.custom_options import decoded_options

MESSAGES = {
    "MatMulOptions": "transpose_a:? transpose_b:?",
    "MaxPoolWithArgmaxOptions": "padding:Padding=1 stride_w:i=1 stride_h:i=1 filter_width:i=1"
    " filter_height:i=1 output_type:TensorType=4 include_batch_in_index:?",
}
FIELDS = {
    "all_options": "ReducerOptions",
    "matmul_options": "MatMulOptions",
    "max_pool_with_argmax_options": "MaxPoolWithArgmaxOptions",
}
_FLOAT32, _INT32, _INT64 = 0, 2, 4
# Each op's options field, and its entries that are always the same.
OPS: dict[str, tuple[str, dict[str, int]]] = {
    "AddV2": ("", {"T": _FLOAT32}),
    "All": ("all_options", {"Tidx": _INT32}),
    "BatchMatMulV2": ("batch_matmul_options", {"T": _FLOAT32}),
    "BroadcastTo": ("", {"T": _FLOAT32, "Tidx": _INT32}),
    "Erf": ("", {"T": _FLOAT32}),
    "MatMul": ("matmul_options", {"T": _FLOAT32}),
    "MatrixBandPart": ("", {"T": _FLOAT32, "Tindex": _INT64}),
    "MaxPoolWithArgmax": ("max_pool_with_argmax_options", {"T": _FLOAT32}),
}
_FLAGS = {
    "All": ("keep_dims",),
    "BatchMatMulV2": ("adj_x", "adj_y"),
    "MatMul": ("transpose_a", "transpose_b"),
    "MaxPoolWithArgmax": ("include_batch_in_index",),
}
_PADDINGS = ("SAME", "VALID")


def _entries(code: str, fields: Table) -> dict[str, Any]:
    entries: dict[str, Any] = {flag: bool(fields[flag]) for flag in _FLAGS.get(code, ())}
    if code == "MaxPoolWithArgmax":
        # tflchef puts the width where TensorFlow has the height, and the model must match.
        entries["ksize"] = [1, fields["filter_width"], fields["filter_height"], 1]
        entries["strides"] = [1, fields["stride_w"], fields["stride_h"], 1]
        entries["Targmax"] = fields["output_type"]
        entries["padding"] = _PADDINGS[fields["padding"]]
    return entries | OPS[code][1]


def to_bytes(code: str, fields: Table) -> bytes:
    builder = flexbuffers.Builder()
    with builder.Map():
        for key, value in _entries(code, fields).items():
            builder.Key(key)
            (builder.TypedVectorFromElements if isinstance(value, list) else builder.Add)(value)
    return bytes(builder.Finish())


def to_fields(code: str, data: bytes) -> Table | None:
    """Returns the recipe options from which tflchef builds `data`, or None if there are none."""
    if code not in OPS:
        return None
    try:
        entries = decoded_options(bytes(data))
        fields: Table = {flag: bool(entries[flag]) for flag in _FLAGS.get(code, ())}
        if code == "MaxPoolWithArgmax":
            fields["filter_width"], fields["filter_height"] = entries["ksize"][1:3]
            fields["stride_w"], fields["stride_h"] = entries["strides"][1:3]
            fields["output_type"] = {_INT32: _INT32, _INT64: _INT64}[entries["Targmax"]]
            fields["padding"] = _PADDINGS.index(entries["padding"])
    except (InvalidNode, LookupError, TypeError, ValueError):
        return None
    return fields if _entries(code, fields) == entries else None
