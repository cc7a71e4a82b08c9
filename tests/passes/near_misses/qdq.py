CASES = {
    "compute_on_integers": (
        "fully_connected",
        ("%real, %weights", "%real, %given", "graph(", "graph(%given: f32[3,4], "),
        ("%weights, $b", "%weights, %bias", "graph(", "graph(%bias: f32[3], "),
        ("%real, %weights", "%float, %weights", "graph(", "graph(%float: f32[2,4], "),
        ("return %y", "return %y, %sums"),
        ("0.125, -20.0", "0.25, -20.0"),
        ("quantize_by %sums, 0.125, -20.0", "quantize %sums"),
        ("0.125, -20.0", "1e-7, -20.0", "scale=0.125", "scale=1e-7"),
    ),
    "quantize_for_integer_op": (
        "quantize relu",
        ("relu %stored : i8[2,3]{scale=0.125}", "dequantize %stored"),
    ),
    "dequantize_signed_bytes": ("dequantize", ("zero=3", "zero=4"), ("0.1 zero=3", "0.2 zero=3")),
    "select_from_quantized": (
        "max_pool_2d cast",
        ("max_pool_2d", "average_pool_2d"),
        ("%x : u8", "%x : i8"),
        ("max_pool_2d %plain filter=[2,2] stride=[2,2]", "pad %plain, [[0,0],[1,1],[1,1],[0,0]]"),
        ("max_pool_2d %plain filter=[2,2] stride=[2,2]", "reshape %plain, [32]"),
    ),
    "round_to_symmetric_int16": (
        "maximum quantize dequantize",
        ("i16[] = -12000", "i8[] = 20"),
        ("%stored, 0.0002", "%stored, 0.0003"),
    ),
    "rearrange_quantized_weights": (
        "dequantize fully_connected",
        ("transpose %real, [1,0]", "reshape %real, [3,2]"),
    ),
    "multiply_by_quantized_weights": (
        "dequantize transpose fully_connected",
        ("dequantize $w", "dequantize %given", "graph(", "graph(%given: i8[2,3]{scale=0.1}, "),
        ("f32[4,2]", "f32[2,4]", "%x, %weights", "%x, %weights adj_x=true"),
    ),
    "fold_scale_into_quantized_weights": (
        "dequantize fully_connected",
        ("-0.5,3.0", "0.0,3.0"),
        ("%weights, $b", "%weights, $b act=relu"),
        ("scale=0.01", "scale=[0.01,0.02] axis=1"),
    ),
    "multiply_by_int4_blocks": (
        "fully_connected",
        ("i4[8,16]", "i8[8,16]"),
        ("0.25]}", "0.25] zero=[0,1,0,0,0,0,0,0]}"),
        ("[0.5,", "[1e6,"),
    ),
    "negate_int4_blocks": ("dequantize fully_connected", ("-0.25", "0.25"), ("i4[", "i8[")),
    "recognize_dynamic_dense": (
        "fully_connected",
        ("Mul %scale,", "Mul %other,", "graph(", "graph(%other: f32[], "),
        ("$w, %zero", "$w"),
    ),
    "lower_dynamic_dense": (
        "fully_connected",
        ("$w, 0.01", "$w, %scale", "graph(", "graph(%scale: f32[], "),
    ),
    "recognize_dynamic_convolution": (
        None,
        ("Mul %scale,", "Mul %other,", "graph(", "graph(%other: f32[], "),
    ),
    "fold_quantized_weights": (
        "fully_connected",
        ("dequantize $w", "dequantize %given", "graph(", "graph(%given: i8[3,2]{scale=0.1}, "),
    ),
    "fold_quantized_vector": (
        "mul",
        ("i8[3]", "i8[3,3]", "[1,-2,30]", "[[1,2,3],[4,5,6],[7,8,9]]"),
    ),
}
