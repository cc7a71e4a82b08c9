"""Empty tensors convert to forms that LiteRT and XNNPACK get right."""

import numpy as np
import pytest

import onetui
from onetui.compare.runtimes import run_file
from support import assert_same
from support.onnx_text import opened, proto_of, runtime_outputs

GROWING = """g (float[m,3] x, int64 n) => (float[q,3] y) {
  zero = Constant<value=int64[1]{0}>()
  empty = %s
  y = Loop(n, "", empty) <body = b (int64 i, bool c, float[k,3] s) => (bool d, float[l,3] o) {
    d = Identity(c)
    f = Cast<to=1>(i)
    rows = Add(x, f)
    o = Concat<axis=0>(s, rows)
  }>
}"""


@pytest.mark.parametrize("empty", ["Constant<value=float[0,3]{}>()", "Slice(x, zero, zero, zero)"])
def test_a_loop_whose_state_starts_empty(empty, tmp_path):
    pytest.importorskip("ai_edge_litert")
    proto = proto_of(GROWING % empty)
    opened(proto).optimize("O1").model.save(path := tmp_path / "loop.tflite")
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    samples = [[x, np.array(count)] for count in (1, 3)]
    for (_, n), (got,) in zip(samples, run_file("litert", path, samples), strict=True):
        (wanted,) = runtime_outputs(proto, {"x": x, "n": n})
        assert_same(got, wanted)
        assert_same(onetui.load(path).run({"x": x, "n": n}).outputs[0], wanted)
