"""Random ONNX graphs are simplified and converted, and the files run on the real runtimes.

Set RANDOM_GRAPHS to try more of them.
"""

import os

import numpy as np
import onnx
import pytest

from support.commanding import onetui
from support.onnx_text import runtime_outputs
from support.random_onnx import RandomGraph

litert = pytest.importorskip("ai_edge_litert.interpreter")


def assert_close(outputs, expected):
    for got, want in zip(outputs, expected, strict=True):
        if want.dtype.kind == "f":
            size = max(np.abs(want).max(initial=0), 1)
            np.testing.assert_allclose(got, want, rtol=0, atol=1e-4 * size, strict=True)
        else:
            np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_GRAPHS", "60"))))
def test_written_files_give_the_original_outputs(seed, tmp_path):
    graph = RandomGraph(seed)
    proto = graph.proto()
    print(onnx.printer.to_text(proto))
    source, simple, converted = (tmp_path / name for name in ("a.onnx", "b.onnx", "c.tflite"))
    onnx.save(proto, source)
    # Without verifying, so that a wrong file is seen here, on inputs that onetui never had.
    for arguments in ((simple, "-p", "simplify"), (converted,)):
        result = onetui("convert", source, *arguments, "--no-verify", "--json")
        assert result.status == 0, result.err
        assert not result.json["failures"]
    interpreter = litert.Interpreter(str(converted), num_threads=1)
    interpreter.allocate_tensors()
    runner = interpreter.get_signature_runner()
    for _ in range(3):
        inputs = graph.fresh_inputs()
        expected = runtime_outputs(proto, inputs)
        assert_close(runtime_outputs(onnx.load(simple), inputs), expected)
        outputs = runner(**inputs)
        assert_close([outputs[output.name] for output in proto.graph.output], expected)
