"""What each core op means in ONNX ops, by family."""
