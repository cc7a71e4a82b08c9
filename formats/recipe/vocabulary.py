"""The names and defaults in which tflchef and circlechef differ from the flatbuffer schemas."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

from onetui.formats.tflite import options
from onetui.formats.tflite.schema import Field, schema

SCHEMA = schema("recipe")
OPS = tuple(name.lower() for name in SCHEMA.numbers["BuiltinOperator"] if name != "CUSTOM")
INDEX_VECTORS = {"INT32VEC": "Int32Vector", "UINT16VEC": "Uint16Vector", "UINT8VEC": "Uint8Vector"}

_CAPITALS = {"2d", "3d", "bcq", "elu", "gru", "lsh", "lstm", "rfft2d", "rnn", "svdf"}
_IRREGULAR_TYPES = {
    "batch_matmul": "BatchMatMul",
    "batch_to_space_nd": "BatchToSpaceND",
    "cumsum": "CumSum",
    "l2_normalization": "L2Normalize",
    "padv2": "PadV2",
    "prelu": "PRelu",
    "relu": "ReLU",
    "relu6": "ReLU6",
    "relu_0_to_1": "ReLU0To1",
    "relu_n1_to_1": "ReLUN1To1",
    "rope": "RoPE",
    "space_to_batch_nd": "SpaceToBatchND",
    "topk_v2": "TopKV2",
}
_IRREGULAR_OPTIONS = {"l2_normalization": "l2norm", "batch_to_space_nd": "batch_to_space"}
# Ops whose options are named without the underscores.
_RUN_TOGETHER = {
    "arg_max", "arg_min", "average_pool_2d", "conv_2d", "depthwise_conv_2d", "fake_quant",
    "floor_div", "floor_mod", "fully_connected", "greater_equal", "l2_pool_2d", "less_equal",
    "max_pool_2d", "mirror_pad", "not_equal", "one_hot", "reverse_v2",
}  # fmt: skip
_RENAMED_FIELDS = {
    "fused_activation_function": "activation",
    "dilation_dfactor": "dilation_d_factor",
    "dilation_hfactor": "dilation_h_factor",
    "dilation_wfactor": "dilation_w_factor",
    "squeeze_dims": "squeeze_dim",
}
CIRCLECHEF_FIELDS = {"adj_x": "adjoint_lhs", "adj_y": "adjoint_rhs"}
_TYPES = SCHEMA.numbers["TensorType"]
_DEFAULTS = {
    "padding": SCHEMA.numbers["Padding"]["VALID"],
    **dict.fromkeys(("stride_d", "stride_h", "stride_w", "filter_height", "filter_width"), 1),
    "depth_multiplier": 1,
    "output_type": _TYPES["INT64"],
    "out_type": _TYPES["INT32"],
    "validate_indices": True,
    "InstanceNormOptions.epsilon": 1e-5,
    "LeakyReluOptions.alpha": 0.2,
    "LocalResponseNormalizationOptions.alpha": 1.0,
    "LocalResponseNormalizationOptions.beta": 0.5,
    "LocalResponseNormalizationOptions.bias": 1.0,
    "LocalResponseNormalizationOptions.radius": 5,
    "OneHotOptions.axis": -1,
    "RmsNormOptions.epsilon": 1e-6,
}


class Option(NamedTuple):
    """A field of an options table, under its name in recipes."""

    name: str
    kind: str  # as in the schema, or the name of an enum
    default: Any
    stored: Field


def type_name(op: str) -> str:
    if "." in op:
        return op
    words = (word.upper() if word in _CAPITALS else word.capitalize() for word in op.split("_"))
    return _IRREGULAR_TYPES.get(op) or "".join(words)


OP_OF_TYPE = {type_name(op): op for op in OPS}


def options_name(op: str) -> str:
    stem = op.replace("_", "") if op in _RUN_TOGETHER else _IRREGULAR_OPTIONS.get(op, op)
    return f"{stem}_options"


@functools.cache
def options_of(table: str) -> Mapping[str, Option]:
    found = {}
    for field in SCHEMA.tables[table]:
        name, kind, default = _RENAMED_FIELDS.get(field.name, field.name), field.kind, None
        if field.default is not None:
            enum = options.enum_of(table, field)
            kind = "TensorType" if field.name in options.DTYPE_FIELDS else enum or kind
            default = _DEFAULTS.get(f"{table}.{name}", _DEFAULTS.get(name, field.default))
        found[name] = Option(name, kind, default, field)
    return found
