CASES = {
    "decompose_op_for_micro": ("maximum minimum", ("relu_n1_to_1", "relu6")),
    "fold_constant_for_micro": ("mul", ("f16[2] = [1.5,-2.0]", "i8[2]{scale=0.5} = [3,-4]")),
    "compute_in_int8": (
        "quantize max_pool_2d quantize",
        ("u8", "i8"),
        ("{scale=0.1 zero=100}", ""),
    ),
    "center_uint8_weights": ("quantize fully_connected quantize", ("zero=60", "zero=128")),
    "dequantize_layer_weights": ("fully_connected", ("i8[2,3]{scale=0.01}", "f32[2,3]")),
}
