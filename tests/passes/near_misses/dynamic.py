CASES = {
    "read_known_sequence": (
        None,
        ("f32[2,6]", "f32[2,?]"),
        ("i64[](1)", "i64[](2)"),
    ),
    "read_split_tensor": (
        None,
        ("%x axis", "%x, i64[](2) axis"),
        ("SplitToSequence %x axis=1", "SequenceConstruct %x"),
    ),
    "take_sequence_out_of_loop": (
        "onnx.Loop onnx.SplitToSequence onnx.ConcatFromSequence",
        ("%list, %element", "%list, %element, i64[](0)"),
        ("onnx.SequenceEmpty", "onnx.SequenceConstruct %x"),
    ),
    "compute_sizes_from_inputs": (
        None,
        ("batch,seq", "?,?"),
        ("reshape %a, %sizes", "add %sizes, %sizes"),
    ),
}
