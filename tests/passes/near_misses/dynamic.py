CASES = {
    "read_known_sequence": (
        None,
        ("f32[2,6]", "f32[2,?]"),
        ("i64[](1)", "i64[](2)"),
    ),
    "compute_sizes_from_inputs": (
        None,
        ("batch,seq", "?,?"),
        ("reshape %a, %sizes", "add %sizes, %sizes"),
    ),
}
