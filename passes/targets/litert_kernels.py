"""What LiteRT 2.4's kernels take. tests/passes/test_litert_kernels.py checks every entry on it.

`i8` stands for plain integers, and `qi8` for quantized ones. A kernel that takes plain integers for
quantized ones, and so gives wrong values, counts as missing. Nothing is known, and so nothing is
refused, about an op or a dtype that is not named here.
"""

from __future__ import annotations

from collections.abc import Mapping

from onetui.ir import DType

_Q = "qi8 qu8 qi16"
_NARROW = f"i16 i8 u8 {_Q}"
_ALL_BUT_U64 = f"f32 f64 f16 bf16 i64 i32 u32 u16 bool c64 {_NARROW}"


def names(text: str) -> frozenset[str]:
    return frozenset(text.split())


def by_op(table: Mapping[str, str]) -> dict[str, frozenset[str]]:
    return {op: names(row) for ops, row in table.items() for op in ops.split()}


KNOWN_ELEMENTS = names(f"u64 {_ALL_BUT_U64}")
# The elements that each op's own kernel takes as its data.
ELEMENTS = by_op(
    {
        "abs": "f32 i32 i16 qi8 qi16",
        "neg": "f32 f16 bf16 i64 i32 i16 i8 qi8 qi16",
        "sign": "f32 f64 i32",
        "ceil square l2_pool_2d local_response_normalization conv_3d": "f32",
        "floor round": "f32 f16 bf16",
        "sin cos": "f32 f16",
        "sqrt rsqrt exp log batch_matmul": "f32 qi8 qi16",
        "elu": "f32 qi8",
        "gelu softmax": f"f32 f16 {_Q}",
        "logistic tanh": f"f32 f16 bf16 {_Q}",
        "relu relu6 leaky_relu prelu": f"f32 {_Q}",
        "relu_0_to_1 relu_n1_to_1 hard_swish log_softmax l2_normalization": "f32 qi8 qu8",
        "add": f"f32 f16 i64 i32 i16 {_Q}",
        "sub mean sum": f"f32 i64 i32 {_Q}",
        "mul": f"f32 f16 i64 i32 i16 u32 c64 {_Q}",
        "div": f"f32 i32 {_Q}",
        "pow add_n segment_sum unsorted_segment_sum unsorted_segment_prod unsorted_segment_max"
        " unsorted_segment_min": "f32 i32",
        "maximum minimum": f"f32 f16 bf16 i64 i32 {_NARROW}",
        "squared_difference": "f32 i32 qi8",
        "floor_div": "f32 i32 i16 i8 qi8 qi16",
        "floor_mod": "f32 i64 i32 i16 i8 qi8 qi16",
        "atan2": "f32 f64 f16 bf16",
        "bitwise_xor right_shift": f"i32 u32 u16 {_NARROW}",
        "logical_and logical_or logical_not reduce_any reduce_all": "bool",
        "equal": f"f32 f16 i64 i32 i16 bool {_Q}",
        "not_equal": f"f32 f16 i64 i32 bool {_Q}",
        "less greater": f"f32 f16 bf16 i64 i32 i16 {_Q}",
        "less_equal greater_equal": f"f32 f16 i64 i32 i16 {_Q}",
        "reduce_prod": "f32 i64 i32 i16 i8 u8 qi8 qi16",
        "reduce_max reduce_min split split_v topk_v2 unique": f"f32 i64 i32 {_NARROW}",
        "arg_max arg_min": "f32 i32 i8 u8 bool qi8 qu8",
        "cumsum range zeros_like": "f32 i64 i32",
        "where": "f32 i64 i32 i8 u32 u8 bool qi8 qu8",
        "cast": _ALL_BUT_U64,
        "pad padv2 gather gather_nd reverse_v2": f"f32 f16 bf16 i64 i32 bool {_NARROW}",
        "concatenation": f"f32 f16 bf16 i64 i32 u32 bool {_NARROW}",
        "pack matrix_diag matrix_set_diag": f"f32 i64 i32 u32 {_NARROW}",
        "unpack": f"f32 f16 bf16 i32 bool {_NARROW}",
        "scatter_nd one_hot": "f32 i64 i32 i8 u8 bool qi8 qu8",
        "sparse_to_dense depth_to_space space_to_depth": "f32 i64 i32 i8 u8 qi8 qu8",
        "reverse_sequence": "f32 i64 i32 i16 u8 qu8 qi16",
        "resize_bilinear average_pool_2d max_pool_2d": f"f32 {_NARROW}",
        "resize_nearest_neighbor": f"f32 f16 bf16 i32 u32 u16 bool {_NARROW}",
        "conv_2d depthwise_conv_2d transpose_conv fully_connected": f"f32 {_Q}",
    }
)

# These run on f16 too, but only where XNNPACK takes the op.
F16_ON_XNNPACK = names(
    """
    abs ceil sqrt rsqrt square exp log elu relu relu6 relu_n1_to_1 hard_swish sub div
    squared_difference mean sum reduce_max reduce_min split depth_to_space average_pool_2d
    batch_matmul conv_2d depthwise_conv_2d fully_connected
    """
)

# By what an op reads, the quantized dtypes that `quantize` can write.
QUANTIZES_TO = by_op({"f32 f16 qi8 qu8": "i8 u8 i16", "qi16": "i8 i16 i32", "qi32": "i8 i16"})
NOT_DEQUANTIZED = frozenset({"qu16", "qi32", "f32", "bf16"})
INDEX_DTYPES = (DType.I16, DType.I32, DType.I64)  # of gather and gather_nd

MAX_BROADCAST_RANK = 8
MAX_RANK = {
    "pad": 5,
    "padv2": 5,
    "batch_matmul": 5,
    "transpose": 8,
    "squeeze": 8,
    "reverse_v2": 8,
    "dynamic_update_slice": 8,
}
XNNPACK_ELEMENTS = frozenset({"f32", "f16", "qi8", "qu8"})
XNNPACK_MAX_RANK = 6
# XNNPACK takes these ops at any rank, and then fails to prepare the model.
RANKED_BY_XNNPACK = by_op(
    {"mean sum reduce_max reduce_min split concatenation": "f32 f16 qi8 qu8", "softmax": "f32 f16"}
)
# Their own kernels have a lower limit than XNNPACK's.
SIX_AXES_ON_XNNPACK = frozenset({"pad", "batch_matmul"})

# The quantized elements for which an op's result must have the scale and zero point of its data.
KEEPS_SCALE = by_op(
    {
        "reduce_max reduce_min expand_dims padv2 mirror_pad fill pack unpack space_to_batch_nd"
        " batch_to_space_nd": _Q,
        "concatenation": "qi8",
    }
)
KEEPS_SCALE_ON_XNNPACK = names(
    "transpose pad slice split depth_to_space space_to_depth resize_bilinear max_pool_2d"
)
RESCALED_COMPARISONS = by_op(
    {"equal not_equal": _Q, "less less_equal greater greater_equal": "qi8 qu8"}
)
# The scale and zero point that a result must have.
FIXED_RESULTS = {
    ("softmax", "qi8"): (1 / 256, -128),
    ("softmax", "qi16"): (1 / 32768, 0),
    ("logistic", "qi16"): (1 / 32768, 0),
    ("tanh", "qi16"): (1 / 32768, 0),
    ("log_softmax", "qi8"): (1 / 16, 127),
    ("log_softmax", "qu8"): (1 / 16, 255),
    ("l2_normalization", "qi8"): (1 / 128, 0),
    ("l2_normalization", "qu8"): (1 / 128, 128),
}
# Quantized int16 data of these ops must have the zero point 0.
SYMMETRIC_INT16 = names(
    """
    abs sqrt rsqrt exp log relu relu6 leaky_relu logistic tanh softmax add sub mul mean sum
    reduce_prod reduce_max reduce_min expand_dims mirror_pad fill concatenation space_to_batch_nd
    batch_to_space_nd batch_matmul conv_2d depthwise_conv_2d transpose_conv fully_connected
    """
)


def elements_name(dtype: DType, quantized: bool) -> str:
    return f"q{dtype}" if quantized else str(dtype)


def has_kernel(op: str, dtype: DType, quantized: bool = False) -> bool:
    """Whether LiteRT runs one of TFLite's ops on such data, as far as the table knows."""
    elements = elements_name(dtype, quantized)
    return op not in ELEMENTS or elements not in KNOWN_ELEMENTS or elements in ELEMENTS[op]
