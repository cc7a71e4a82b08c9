"""What each ONNX op means in core ops, one file per family. Every file here is imported."""
