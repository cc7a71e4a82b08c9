CASES = {
    "fold_crop_for_circle": ("transpose_conv", ("[0,1,1,0], [1,6,6,2]", "[0,8,8,0], [1,2,2,2]")),
    "narrow_exactly": (
        "arg_max cast div cast",
        ("= 3", "= 3000000000"),
        ("arg_max %scores, 1", "cast %scores : i64[2,12]"),
        ("div", "pow"),
        ("div", "mul"),
    ),
    "narrow_with_loss": (
        "cast div cast",
        ("= 3", "= 3000000000"),
        ("div %x", "mul %x"),
        ("div %x", "squared_difference %x"),
    ),
    "find_position_in_32_bits": (
        "arg_max",
        (": i32[2]", ": i8[2]"),
        ("output_type=i64", "output_type=i32"),
    ),
    "skip_widening_to_64_bits": ("relu", ("f64", "f16"), ("f64", "i64"), ("%x: f32", "%x: i32")),
}
