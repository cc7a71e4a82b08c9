"""What TFLite Micro's portable kernels take. tests/passes/test_micro_kernels.py checks it.

`i8` stands for plain integers, and `qi8` for quantized ones. A kernel that accepts something and
then computes wrong values counts as missing. An op that is not named here is missing.
"""

from __future__ import annotations

from onetui.ir import Error, Node
from onetui.passes.targets.litert_kernels import by_op, names

_INT8 = "i8 qi8"
_SIGNED = f"{_INT8} i16 qi16"

# The elements that each op takes as its data.
ELEMENTS = by_op(
    {
        "neg ceil floor round sqrt square exp log sin cos floor_div floor_mod l2_pool_2d": "f32",
        "elu hard_swish prelu cumsum log_softmax l2_normalization add_n svdf": "f32 qi8",
        "rsqrt relu relu6 leaky_relu logistic tanh softmax mean sum batch_matmul conv_2d"
        " depthwise_conv_2d transpose_conv fully_connected"
        " unidirectional_sequence_lstm": "f32 qi8 qi16",
        "abs": "f32 i16 qi8 qi16",
        "add sub mul squared_difference": "f32 i32 qi8 qi16",
        "div": "f32 i32 qi8",
        "maximum minimum pack": f"f32 i64 i32 {_SIGNED}",
        "equal not_equal": "f32 i64 i32 bool qi8",
        "less less_equal greater_equal": "f32 i64 i32 qi8",
        "greater": "f32 i64 i32 qi8 qi16",
        "logical_not logical_and logical_or reduce_all": "bool",
        "zeros_like": f"f32 i64 i32 {_INT8}",
        "fill": f"f32 i32 {_INT8}",
        "reduce_max reduce_min arg_max arg_min mirror_pad gather gather_nd embedding_lookup"
        " depth_to_space space_to_depth space_to_batch_nd batch_to_space_nd"
        " resize_bilinear": f"f32 {_INT8}",
        "expand_dims select_v2 transpose resize_nearest_neighbor average_pool_2d"
        " max_pool_2d": f"f32 {_SIGNED}",
        "pad padv2 split split_v unpack dynamic_update_slice": f"f32 i32 {_SIGNED}",
        "slice strided_slice": f"f32 i32 bool {_SIGNED}",
        "cast": f"f32 i32 u32 bool {_SIGNED}",
        "concatenation": f"f32 i64 i32 bool {_SIGNED}",
        "reverse_v2": f"f32 i64 i32 u8 qu8 bool {_SIGNED}",
        "quantize": "f32 qi8 qu8 qi16 qi32",
        "dequantize": "qi8 qu8 qi16",
        "custom.TFLite_Detection_PostProcess": "f32",
    }
)
# These only copy bytes, or their operands' dtypes follow from the op.
ANY_ELEMENTS = names(
    """
    reshape squeeze shape broadcast_to broadcast_args if while call_once var_handle read_variable
    assign_variable custom.ethos-u custom.CIRCULAR_BUFFER custom.TFLM_DECODE custom.BasicClassifier
    custom.SignalDelay custom.SignalEnergy custom.SignalFftAutoScale custom.SignalFilterBank
    custom.SignalFilterBankLog custom.SignalFilterBankSpectralSubtraction custom.SignalFramer
    custom.SignalFilterBankSquareRoot custom.SignalIrfft custom.SignalOverlapAdd custom.SignalPCAN
    custom.SignalRfft custom.SignalStacker custom.SignalWindow
    """
)
OPS = ANY_ELEMENTS | ELEMENTS.keys()

# By what an op reads, the dtypes that `quantize` can write.
QUANTIZES_TO = by_op(
    {"f32 qi32": "i8 i16", "qi8": "i8 u8 i16 i32", "qu8": "i8", "qi16": "i8 i16 i32"}
)
CASTS_TO = names("f32 i32 u32 i16 i8 bool")
LAYERS = names("conv_2d depthwise_conv_2d transpose_conv fully_connected")
# By a layer's data, the dtypes of the weights that go with it.
WEIGHTS = by_op({"f32": "f32", "qi8": "qi8 qi4", "qi16": "qi8"})
NEEDS_I64_BIAS = names("depthwise_conv_2d transpose_conv")  # with int16 data

# The operands that must be constants, because shapes are fixed before the model runs.
CONSTANT_OPERANDS = {
    **dict.fromkeys(("split", "fill"), (0,)),
    **dict.fromkeys(("transpose", "pad", "padv2", "expand_dims", "broadcast_to"), (1,)),
    **dict.fromkeys(("resize_bilinear", "resize_nearest_neighbor"), (1,)),
    "split_v": (2,),
    "strided_slice": (1, 2, 3),
}
# The indices, axes and sizes of all other ops must be i32.
TAKES_I64_INDICES = names(
    "slice mirror_pad broadcast_to fill dynamic_update_slice reshape split split_v transpose_conv"
)

MAX_RANK = {
    **dict.fromkeys(("l2_normalization", "strided_slice", "prelu"), 4),
    **dict.fromkeys(("transpose", "pad", "padv2", "broadcast_to", "slice", "batch_matmul"), 5),
    **dict.fromkeys(("reverse_v2", "concatenation", "dynamic_update_slice"), 6),
}
MAX_CONCATENATED = 10

# The result must have the scale and zero point of the data, or the kernel refuses or ignores it.
KEEPS_SCALE = by_op(
    {
        "concatenation pack padv2": "qi8",
        "relu6 reduce_max reduce_min average_pool_2d max_pool_2d": "qi8 qi16",
    }
)
# Quantized int16 data of these ops must have the zero point 0.
SYMMETRIC_INT16 = names(
    "mul logistic tanh softmax relu abs rsqrt batch_matmul concatenation pad squared_difference"
)
# The scale and zero point that a result must have.
FIXED_RESULTS = {
    ("softmax", "qi8"): (1 / 256, -128),
    ("softmax", "qi16"): (1 / 32768, 0),
    ("logistic", "qi8"): (1 / 256, -128),
    ("logistic", "qi16"): (1 / 32768, 0),
    ("tanh", "qi8"): (1 / 128, 0),
    ("tanh", "qi16"): (1 / 32768, 0),
    ("log_softmax", "qi8"): (1 / 16, 127),
    ("l2_normalization", "qi8"): (1 / 128, 0),
}

# Where a method of MicroMutableOpResolver is not the op's name in camel case.
_METHODS = {
    "batch_matmul": "BatchMatMul",
    "cumsum": "CumSum",
    "padv2": "PadV2",
    "unidirectional_sequence_lstm": "UnidirectionalSequenceLSTM",
    "custom.TFLite_Detection_PostProcess": "DetectionPostprocess",
    "custom.ethos-u": "EthosU",
    "custom.CIRCULAR_BUFFER": "CircularBuffer",
    "custom.TFLM_DECODE": "Decode",
}


def resolver_method(node: Node) -> str:
    """Returns the method of MicroMutableOpResolver that adds a node's kernel, as `AddConv2D`."""
    op = node.op
    if op not in OPS:
        raise Error(f"TFLite Micro has no {op}")
    if op in _METHODS:
        return f"Add{_METHODS[op]}"
    if op.startswith("custom."):
        return "Add" + op.removeprefix("custom.").removeprefix("Signal")
    return "Add" + op.title().replace("_", "")
