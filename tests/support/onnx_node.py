"""Models of one ONNX node, compared with ONNX Runtime as they are and once converted."""

import tempfile
from pathlib import Path

import numpy as np
from onnx import helper, numpy_helper

import onetui
from support import litert_outputs
from support.onnx_text import opened, runtime_outputs


class Input:
    """An operand that arrives at run time. A bare array is a constant, and None is omitted."""

    def __init__(self, array):
        self.array = np.asarray(array)


def floats(rng, *shape):
    return rng.uniform(-1, 1, shape).astype(np.float32)


def integers(rng, dtype, *shape):
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


class OneNode:
    def __init__(self, op, *operands, outputs=1, version=21, **attrs):
        domain, _, op = op.rpartition(".")
        names = ["" if operand is None else f"x{i}" for i, operand in enumerate(operands)]
        named = {name: operand for name, operand in zip(names, operands, strict=True) if name}
        self.inputs = {name: x.array for name, x in named.items() if isinstance(x, Input)}
        results = [f"y{i}" for i in range(outputs)]
        graph = helper.make_graph(
            [helper.make_node(op, names, results, domain=domain, **attrs)],
            "one_node",
            [_described(name, array) for name, array in self.inputs.items()],
            [helper.make_empty_tensor_value_info(name) for name in results],
            [
                numpy_helper.from_array(np.asarray(x), n)
                for n, x in named.items()
                if n not in self.inputs
            ],
        )
        opsets = [helper.make_opsetid("", version), helper.make_opsetid("com.microsoft", 1)]
        self.proto = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        self.summary = f"{op} {[array.shape for array in self.inputs.values()]} {attrs}"

    def model(self):
        return opened(self.proto)

    def converted(self):
        with tempfile.TemporaryDirectory() as folder:
            self.model().save(path := Path(folder) / "model.tflite")
            return onetui.load(path).optimize("fold_constants").model

    def expected(self):
        return runtime_outputs(self.proto, self.inputs)

    def assert_agrees(self, steps=0):
        """`steps` is how far integers may be off, where ONNX leaves the rounding open."""
        self._compare(self.model().run(self.inputs, fallback=False).outputs, steps)

    def assert_converts(self, *ops, steps=0):
        """Converted, it is these core ops besides transposes and reshapes, and LiteRT runs it."""
        model = self.converted()
        found = [node.op for node in model.module.main.nodes]
        assert [op for op in found if op not in ("transpose", "reshape")] == list(ops), found
        self._compare(litert_outputs(model, self.inputs.values()), steps)

    def _compare(self, outputs, steps):
        for got, want in zip(outputs, self.expected(), strict=True):
            assert (got.dtype, got.shape) == (want.dtype, want.shape), self.summary
            size = np.abs(want[np.isfinite(want)]).max(initial=1)
            allowed = 2e-5 * size if want.dtype.kind == "f" else steps
            np.testing.assert_allclose(
                got.astype(float), want.astype(float), rtol=0, atol=allowed, err_msg=self.summary
            )


def _described(name, array):
    dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, dtype, array.shape)
