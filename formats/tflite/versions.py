"""The operator version that a new node needs: the first whose kernels have all that it uses."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from onetui.ir import DType, Node, Value
from onetui.ir.sparsity import SparseConstant

# The version from which ops take each dtype as their data.
_DTYPES_SINCE = {
    "abs": "i8=2 u8=2 i16=3 i32=5",
    "add": "i8=2 i64=4 f16=6",
    "arg_max arg_min": "i8=2 bool=3",
    "average_pool_2d max_pool_2d batch_matmul greater_equal less logistic mean mirror_pad"
    " reduce_max reduce_min relu6 rsqrt softmax tanh topk_v2": "i8=2 i16=3",
    "batch_to_space_nd space_to_batch_nd maximum minimum resize_bilinear"
    " resize_nearest_neighbor": "i8=2 i16=4",
    "broadcast_to": "i8=3 i16=3",
    "cast": "u32=2 i8=3 u16=4 f16=5 f64=5 i4=6 bf16=7 i2=8 u4=8",
    "concatenation": "i8=2 i16=3 u32=4 i4=5",
    "conv_2d": "i8=3 i16=4",
    "depth_to_space greater l2_normalization less_equal log_softmax space_to_depth split_v"
    " squared_difference sub sum transpose_conv": "i8=2",
    "depthwise_conv_2d": "i8=3 i16=5",
    "dequantize": "i8=2 i16=3 f16=3 i4=6 i2=7 u4=8",
    "dynamic_update_slice": "f16=3 i16=4 i4=5 bf16=6",
    "embedding_lookup": "i4=4 i2=5",
    "equal": "i8=2 string=3 i16=5",
    "exp floor_mod log reduce_prod sqrt": "i8=2 i16=2",
    "fill": "bool=2 string=2 i8=3 i16=3 f16=4",
    "floor_div": "f32=2 i8=3 i16=3",
    "fully_connected": "i8=4 i16=7",
    "gather": "i8=2 bool=3 i16=4 i4=7",
    "gather_nd": "string=2 i16=3 bool=5",
    "gelu": "i8=2 u8=2",
    "leaky_relu": "i16=2",
    "mul": "i8=2 i16=4 i64=5 c64=6 u32=7 f16=8",
    "not_equal": "i8=2 string=3 i16=4",
    "pack": "i8=2 i16=3 u32=4",
    "pad padv2": "i8=2 i16=3 bool=5",
    "quantize": "i16=2 i4=4 u4=5",
    "range": "i64=2",
    "relu": "i8=2 u8=2 i16=3",
    "reverse_v2": "bool=2 i8=3",
    "select": "i8=2 u32=4",
    "select_v2": "u32=2",
    "sign": "i32=2",
    "slice": "i8=2 string=3 i16=4 u32=6 i4=7",
    "sparse_to_dense": "i64=2 i8=3 u8=3",
    "split": "i8=2 i32=3 i16=4",
    "squeeze": "string=2",
    "strided_slice": "i8=2 bool=3 string=5 u32=7",
    "svdf": "i8=3",
    "tile": "string=2 i8=3",
    "transpose": "i8=2 bool=3 i16=5 i4=7 bf16=8",
    "unpack": "i8=2 u8=2 bool=3 i16=4 f16=5 bf16=5",
}
BY_DTYPE = {
    op: {DType(name): int(version) for name, version in (p.split("=") for p in pairs.split())}
    for ops, pairs in _DTYPES_SINCE.items()
    for op in ops.split()
}
# Where the data is not the first operand.
_DATA = {
    "embedding_lookup": 1,
    "fill": 1,
    "one_hot": 2,
    "scatter_nd": 1,
    "select": 1,
    "select_v2": 1,
    "split": 1,
    "sparse_to_dense": 2,
    "transpose_conv": 2,
}
# Float data with int8 weights: as such, with asymmetric inputs, with a scale per channel.
_HYBRID = {
    "conv_2d": (2, 2, 5),
    "depthwise_conv_2d": (4, 4, 6),
    "fully_connected": (3, 9, 12),
    "batch_matmul": (1, 4, 1),
    "svdf": (2, 4, 2),
    "lstm": (3, 4, 3),
    "rnn": (2, 3, 2),
    "unidirectional_sequence_rnn": (2, 3, 2),
    "unidirectional_sequence_lstm": (2, 3, 2),
    "bidirectional_sequence_rnn": (2, 3, 2),
    "bidirectional_sequence_lstm": (2, 3, 2),
}


def data_operand(node: Node) -> Value | None:
    """Returns the operand whose dtype selects the op's kernel."""
    return node.optional(_DATA.get(node.op, 0))


def needed_version(node: Node) -> int:
    data = data_operand(node)
    if data is None or not node.outputs:
        return 1
    typed = (data, node.output) if node.op in ("cast", "quantize") else (data,)
    by_dtype = (BY_DTYPE.get(node.op, {}).get(value.dtype, 1) for value in typed)
    by_feature = (version for version, used in _features(node, data) if used)
    return max(*by_dtype, *by_feature, _hybrid(node, data))


def stored_version(node: Node) -> int:
    return needed_version(node) if node.version is None else node.version


def used_operators(nodes: Iterable[Node]) -> set[tuple[str, int]]:
    """Returns each op with its version, which `min_runtime_version` follows from."""
    return {(node.op, stored_version(node)) for node in nodes}


def _per_channel(value: Value | None) -> bool:
    return value is not None and value.type.quant is not None and value.type.quant.scales.size > 1


def _hybrid(node: Node, data: Value) -> int:
    weights = node.optional(2 if "lstm" in node.op else 1)
    if (
        node.op not in _HYBRID
        or not weights
        or (data.dtype, weights.dtype.kind) != (DType.F32, "i")
    ):
        return 1
    plain, asymmetric, per_channel = _HYBRID[node.op]
    return max(
        asymmetric if node.attrs.get("asymmetric_quantize_inputs") else plain,
        per_channel if _per_channel(weights) else plain,
    )


def _features(node: Node, data: Value) -> Iterator[tuple[int, object]]:
    """Yields each later version of the op, and whether the node uses the feature that it added."""
    attrs = {**node.decl.defaults, **node.attrs} if node.decl else node.attrs
    second = node.optional(1)
    other = second and second.dtype
    rank = len(data.type.shape or ())
    int16 = data.dtype is DType.I16
    plain_int16 = int16 and not data.type.is_quantized
    typed_bias = int16 and attrs.get("quantized_bias_type", DType.F32) is not DType.F32
    shapes = {value.type.shape or () for value in node.operands}
    deep_broadcast = len(shapes) > 1 and max(map(len, shapes)) > 4
    match node.op:
        case "abs":
            yield 4, plain_int16
        case "add":
            yield 3, int16 and not attrs.get("pot_scale_int16", True)
            yield 5, plain_int16
        case "batch_to_space_nd" | "space_to_batch_nd":
            yield 3, rank != 4
        case "broadcast_to":
            yield 2, True  # version 1 was withdrawn
        case "conv_2d":
            yield 6, second and (data.type.shape or ())[-1:] != (second.type.shape or ())[-1:]
            yield 7, other is DType.I4
            yield 8, typed_bias
        case "depthwise_conv_2d":
            yield 2, attrs.get("dilation", (1, 1)) != (1, 1)
            yield 7, other is DType.I4
        case "dequantize":
            yield 5, _per_channel(data)
        case "div":
            yield 2, deep_broadcast
        case "dynamic_update_slice":
            yield 2, node.operands[-1].dtype is DType.I64
        case "embedding_lookup":
            yield 4, _per_channel(data)
        case "fake_quant":
            yield 2, attrs.get("narrow_range")
        case "fully_connected":
            yield 2, attrs.get("weights_format") == "shuffled4x16int8"
            yield 5, attrs.get("keep_num_dims")
            yield 6, node.optional(2) is None
            yield 8, second and isinstance(second.constant, SparseConstant)
            yield 13 if int16 else 10, other is DType.I4
            yield 11, typed_bias
            yield 14, other is DType.I2
        case "gather":
            yield 5, attrs.get("batch_dims")
            yield 6, other is DType.I16
        case "gather_nd":
            yield 4, other is DType.I16
        case "lstm":
            yield 2, attrs.get("kernel_type") == "basic"
        case "maximum" | "minimum":
            yield 3, deep_broadcast
        case "mul":
            quants = (value.type.quant for value in (*node.operands, node.output))
            scales = [float(q.scales[0]) for q in quants if q and q.per_tensor]
            yield 3, len(scales) == 3 and scales[0] * scales[1] >= scales[2]
            yield 7, plain_int16
        case "pad" | "padv2":
            yield 4, rank > 4
        case "quantize":
            yield 3, _per_channel(node.output)
        case "resize_bilinear":
            yield 3, attrs.get("half_pixel_centers")
        case "resize_nearest_neighbor":
            yield 3, attrs.get("half_pixel_centers") or attrs.get("align_corners")
        case "select":
            yield 3, rank > 4
        case "slice":
            yield 5, rank > 4
        case "strided_slice":
            yield 4, rank > 4
            yield 6, attrs.get("ellipsis_mask") or attrs.get("new_axis_mask")
            yield 8, attrs.get("offset")
        case "sub":
            yield 3, deep_broadcast
            yield 4, data.dtype is DType.I64
            yield 5, int16 and not attrs.get("pot_scale_int16", True)
        case "topk_v2":
            yield 3, DType.I16 in (other, node.outputs[-1].dtype)
        case "transpose":
            yield from ((4, rank > 4), (6, rank > 5), (8, rank > 6))
        case "transpose_conv":
            yield 3, node.optional(3)
            yield 4, attrs.get("act", "none") != "none"
            yield 5, typed_bias
        case "unidirectional_sequence_lstm":
            yield 4, attrs.get("diagonal_recurrent_tensors")
        case "where":
            yield 2, data.dtype is not DType.BOOL
