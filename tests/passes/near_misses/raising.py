CASES = {
    "raise_op_to_onnx": (
        "onnx.Transpose onnx.Conv onnx.Clip onnx.Transpose",
        ("conv_2d %x, $weights padding=same act=relu6", "onnx.Relu %x"),
        ("conv_2d %x, $weights padding=same act=relu6", "rfft2d %x, [4,2]"),
    ),
    "change_opset": ("onnx.Relu", ("%x\n", "%x !version=21\n"), ("onnx.Relu", "relu")),
}
