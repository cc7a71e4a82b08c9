"""The ONNX dialect: one `onnx.*` op per ONNX operator, and what each means in core ops.

Importing this imports `onnx`, which is slow, so `find_op` does it on first meeting such an op.
"""
