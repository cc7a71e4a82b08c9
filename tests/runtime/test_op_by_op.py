"""A run op by op shares lowerings between sizes and leaves copies out, yet keeps every value."""

import numpy as np
import pytest

import onetui
from onetui.runtime.context import Context
from onetui.runtime.tracing.streaming import stream
from support import assert_same
from support.onnx_text import opened, proto_of, runtime_outputs


def drawn(*shape):
    return np.random.default_rng(sum(shape)).uniform(-1, 1, shape).astype(np.float32)


def streamed(model, inputs):
    """Returns every tensor by name, after checking it against the plan's, bit for bit."""
    seen, planned = {}, model.run(inputs)

    def noted(node, value, array):
        np.testing.assert_array_equal(array, planned[value.name], value.name, strict=True)
        return seen.setdefault(value.name, array)

    stream(model.module.main, list(inputs.values()), Context(), noted)
    return seen


@pytest.mark.parametrize("batch", ["2", "N"])
def test_channels_stay_last_through_elementwise_ops(batch):
    proto = proto_of(f"""g (float[{batch},3,4,4] x, float[4,3,1,1] w, float[4,4,1,1] v)
        => (float[{batch},4,4,4] y)
        <float s = {{0.01}}, uint8 z = {{100}}, float[4] scales = {{0.01, 0.02, 0.03, 0.04}},
         int8[4] zeros = {{0, 0, 0, 0}}, float[4] row = {{1, 2, 3, 4}}, int64[1] two = {{2}}> {{
      a = Conv(x, w)
      b = Relu(a)
      q = QuantizeLinear(b, s, z)
      c = DequantizeLinear(q, s, z)
      sum = Add(c, a)
      by_channel = QuantizeLinear <axis = 1> (sum, scales, zeros)
      by_row = Mul(sum, row)
      gate = GlobalAveragePool(sum)
      gated = Mul(sum, gate)
      mixed = Sub(sum, by_row)
      flat = Flatten(sum)
      sorted, order = TopK(sum, two)
      y = Conv(sum, v)
    }}""")
    inputs = {"x": drawn(2, 3, 4, 4), "w": drawn(4, 3, 1, 1), "v": drawn(4, 4, 1, 1)}
    tensors = streamed(opened(proto), inputs)
    for name in ("a", "b", "q", "c", "sum"):
        assert tensors[name].transpose(0, 2, 3, 1).flags.c_contiguous, name


def test_one_model_runs_at_many_sizes():
    proto = proto_of("""g (float[N,M] x) => (float[N,M] y, float[A,B] flat)
        <int64[1] axes = {1}, int64[2] sizes = {0, -1}> {
      a = Sigmoid(x)
      y = Mul(a, x)
      b = Unsqueeze(y, axes)
      c = Transpose <perm = [2, 1, 0]> (b)
      flat = Reshape(c, sizes)
    }""")
    model = opened(proto)
    for shape in ((1, 1), (2, 3), (3, 2), (0, 3), (2, 3)):
        tensors = streamed(model, {"x": drawn(*shape)})
        assert_same(tensors["flat"], runtime_outputs(proto, {"x": drawn(*shape)})[1])


def test_a_tensor_that_contradicts_its_declared_shape_is_not_run_as_declared():
    proto = proto_of("""g (float[6] x, int64[1] count) => (float[A,B] y)
        <int64[1] zero = {0}, float[4] part> {
      part = Slice(x, zero, count)
      y = Unsqueeze(part, zero)
    }""")
    graph = opened(proto).module.main
    for count in (4, 2):
        (y,) = stream(graph, [drawn(6), np.int64([count])], Context())
        np.testing.assert_array_equal(y, drawn(6)[None, :count], strict=True)


def test_sizes_that_arrive_as_data_are_read_in_every_run():
    proto = proto_of("""g (float[2,6] x, int64[2] sizes, int64[2] times) => (float[A,B] y) {
      a = Reshape(x, sizes)
      y = Tile(a, times)
    }""")
    graph = opened(proto).module.main
    for sizes, times in (([3, 4], [1, 2]), ([0, -1], [1, 2]), ([3, 4], [2, 1]), ([-1, 1], [1, 1])):
        inputs = {"x": drawn(2, 6), "sizes": np.int64(sizes), "times": np.int64(times)}
        (y,) = stream(graph, list(inputs.values()), Context())
        np.testing.assert_array_equal(y, runtime_outputs(proto, inputs)[0], strict=True)
    with pytest.raises(onetui.Error, match="Reshape"):
        stream(graph, [drawn(2, 6), np.int64([5, 5]), np.int64([1, 1])], Context())
