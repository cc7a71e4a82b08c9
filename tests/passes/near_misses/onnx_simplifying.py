CASES = {
    "read_onnx_sizes_directly": ("onnx.Shape onnx.Gather", ("batch,seq", "?,?")),
    "use_constant_onnx_shape": (
        "onnx.Reshape",
        ("%leading, i64[2]([2,3])", "i64[2]([2,3]), %leading"),
    ),
    "drop_onnx_op_that_keeps_shape": (
        "onnx.Relu",
        ("([9])", "([2])"),
        (
            "([0]), i64[1]([9]), i64[1]([1]), i64[1]([1])",
            "([-1]), i64[1]([-9]), i64[1]([1]), i64[1]([-1])",
        ),
    ),
    "merge_onnx_reshapes": (
        "onnx.Unsqueeze",
        ("onnx.Unsqueeze %x, i64[1]([0])", "onnx.Transpose %x"),
    ),
    "merge_onnx_transposes": ("onnx.Transpose", ("Transpose %x perm=[1,0,2]", "Relu %x")),
    "merge_onnx_transposes_across_reshape": (
        "onnx.Reshape onnx.Transpose onnx.Reshape",
        ("[-1,5,3]", "[-1,3,5]"),
    ),
    "merge_onnx_slices": ("onnx.Slice", ("[4,9]", "[4,n]"), ("return %y", "return %y, %first")),
    "merge_onnx_concats": (
        "onnx.Concat",
        ("%first, %x axis=-1", "%first, %first axis=0"),
        ("return %y", "return %y, %first"),
    ),
    "keep_reduced_onnx_axes": ("onnx.ReduceSum", ("[-2]", "[2]"), ("keepdims=0", "keepdims=1")),
    "fold_constant_into_onnx_layer": (
        "onnx.Conv",
        ("f32[4,1,1]", "f32[4]"),
        ("onnx.Mul", "onnx.Div"),
    ),
    "fold_onnx_batch_norm": (
        "onnx.Conv",
        ("[0.1,0.2]", "[100000.0,0.2]"),
        ("return %y", "return %y, %conv"),
    ),
    "recognize_onnx_gemm": ("onnx.Gemm", ("f32[2,3]", "f32[5,2,3]"), ("f32[4]", "f32[5,2,4]")),
    "fold_transpose_into_onnx_gemm": (
        "onnx.Gemm",
        ("f32[4,3]", "f32[3,3]", "Transpose %w", "Transpose %w perm=[0,1]"),
    ),
    "fold_pad_into_onnx_layer": (
        "onnx.Conv",
        ("1,2])", "1,-1])"),
        ("1,2])", "1,2]), 1.0"),
        ("1,2])", '1,2]) mode="edge"'),
        ("pads=[1,0,0,0]", 'auto_pad="SAME_UPPER"'),
    ),
    "drop_neutral_onnx_operand": ("onnx.Relu", ("Mul", "Div"), ("1.0", "[[[1.0]]]")),
}
