import numpy as np
import pytest

import onetui
from onetui.runtime.context import Context
from onetui.runtime.tracing.cache import TensorCache
from onetui.runtime.tracing.streaming import stream
from onetui.runtime.tracing.trace import Trace
from support import model_of
from support.onnx_text import opened, proto_of

X = np.arange(6, dtype=np.float32)


def reshaping(index=1):
    body = f"""
        rows = Constant<value = int64[2] {{7, 2}}>()
        index = Constant<value = int64[1] {{{index}}}>()
        first = Gather(rows, index)
        rest = Constant<value = int64[1] {{-1}}>()
        sizes = Concat<axis = 0>(first, rest)
        y = Reshape(x, sizes)
    """
    return opened(proto_of(f"g (float[6] x) => (float[A,B] y, int64[2] sizes) {{ {body} }}"))


def test_ops_on_constants_give_the_same_op_by_op_as_in_a_plan():
    graph, seen = reshaping().module.main, []
    outputs = stream(graph, [X], Context(), lambda node, _, array: seen.append(node.op) or array)
    assert [array.tolist() for array in outputs] == [X.reshape(2, 3).tolist(), [2, -1]]
    assert seen == ["onnx.Reshape"]
    trace, run = Trace(graph, [X], TensorCache()), reshaping().run({"x": X})
    for value in (node.output for node in graph.nodes):
        np.testing.assert_array_equal(trace.tensor(value), run[value.name], strict=True)


def test_an_op_on_constants_that_fails_is_named():
    with pytest.raises(onetui.Error, match="Gather"):
        stream(reshaping(index=5).module.main, [X], Context())


def test_an_override_of_a_constant_s_result_reaches_its_consumers():
    graph = reshaping().module.main
    index = next(value for value in graph.values.values() if value.name == "rows")
    trace = Trace(graph, [X], TensorCache(), overrides={index.id: np.int64([7, 3])})
    assert trace.tensor(graph.outputs[0]).shape == (3, 2)


def test_a_trace_keeps_only_the_wanted_tensors_and_can_still_give_the_others():
    lines = "".join(f"  %v{i + 1} = add %v{i}, 1.0\n" for i in range(8))
    graph = model_of(f"graph(%v0: f32[6]) {{\n{lines}  return %v8\n}}").module.main
    results = [node.output for node in graph.nodes]
    trace = Trace(graph, [X], cache := TensorCache())
    trace.wanted = {results[2].id}
    trace.run_to(8)
    assert cache.size == 2 * X.nbytes
    assert [trace.tensor(value)[0] for value in results] == list(range(1, 9))
