CASES = {
    "multiply_by_rsqrt_of_positive": (
        "mul add rsqrt mul",
        ("1e-05", "0.0"),
        ("1e-05", "1e-42"),
        ("mul %x, %x", "neg %x"),
    ),
    "drop_double_negation": ("tanh", ("-1.0", "-2.0"), ("-1.0", "[[[-1.0]]]"), ("neg", "abs")),
}
