"""The time of each hot elementwise kernel over XNNPACK's, on one thread.

./dev python benchmarks/elementwise.py
"""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from timing import fastest

import onetui
from onetui.ir import Array, Builder, DType, Module, Quantization, TensorType
from onetui.ir.numbering import renumbered
from onetui.runtime.binding import Native, bind
from onetui.runtime.inputs import complete_inputs

IMAGE = (1, 56, 56, 24)


def aligned(array: Array) -> Array:
    """Returns a copy that is aligned to 64 bytes, like a tensor in the arena."""
    store = np.empty(array.nbytes + 64, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, store, -store.ctypes.data % 64)
    copy[...] = array
    return copy


def compare(op: str, *types: TensorType, **attrs: Any) -> None:
    b = Builder()
    module = renumbered(Module((b.graph(b.op(op, *map(b.input, types), **attrs)),)))
    with tempfile.TemporaryDirectory() as folder:
        onetui.Model(module).save(path := Path(folder) / "op.tflite")
        litert = Interpreter(model_content=path.read_bytes(), num_threads=1)
    litert.allocate_tensors()
    arrays = list(map(aligned, complete_inputs(module.main, {})))
    for slot, array in zip(litert.get_input_details(), arrays, strict=True):
        litert.set_tensor(slot["index"], array)
    node, native = bind(module.main.nodes[0])
    assert isinstance(native, Native)
    arrays.append(aligned(np.zeros(node.output.dims, node.output.dtype.numpy)))
    ours, theirs = fastest([lambda: native.kernel(*arrays), litert.invoke])
    label = f"{op} {', '.join(map(str, types))}"
    print(f"{label:48}{ours * 1e6:10.1f}{theirs * 1e6:12.1f}{ours / theirs:8.2f}", flush=True)


def main() -> None:
    print(f"{'op':48}{'onetui µs':>10}{'XNNPACK µs':>12}{'ratio':>8}")
    real, quantized = (
        TensorType(DType.F32, IMAGE),
        TensorType(DType.I8, IMAGE, Quantization(0.031, 5)),
    )
    for op in ("add", "mul"):
        for shape in (IMAGE, (), IMAGE[-1:]):
            compare(op, real, real.with_shape(shape))
            other = TensorType(DType.I8, shape, Quantization(0.0437, -9))
            compare(op, quantized, other, quant=Quantization(0.0719, 2))
    for op in ("relu", "exp", "sin", "tanh", "logistic", "gelu", "hard_swish"):
        compare(op, real)
    compare("logistic", quantized, quant=Quantization(1 / 256, -128))
    compare("quantize", real, dtype=DType.I8, quant=quantized.quant)
    compare("dequantize", quantized)


if __name__ == "__main__":
    main()
