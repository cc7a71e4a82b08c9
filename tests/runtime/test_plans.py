"""A plan leaves copies out and shares memory, yet every tensor is what its op alone gives."""

import numpy as np
import pytest

import onetui
from onetui.runtime.context import Context
from onetui.runtime.inputs import complete_inputs
from onetui.runtime.plan import NodeRunner, execute, plan_for
from support.onnx_text import opened, proto_of


def written(tmp_path, text):
    (path := tmp_path / "model.ir").write_text(f"onetui-ir 1\n{text}")
    return onetui.load(path)


def kernels_of_a_faithful_plan(model):
    graph = model.module.main
    arrays = complete_inputs(graph, {})
    frame, alone = execute(graph, arrays, Context()), {}
    alone.update(zip((value.id for value in graph.inputs), arrays, strict=True))
    for node in graph.nodes:
        operands = [v and (v.array if v.constant else alone[v.id]) for v in node.inputs]
        for value, array in zip(node.outputs, NodeRunner(node)(operands, Context()), strict=True):
            alone[value.id] = array
            np.testing.assert_array_equal(frame[value.id], array, str(node), strict=True)
    return [task.kernel for task in plan_for(graph, arrays).tasks]


@pytest.mark.usefixtures("isa")
def test_channels_stay_last_between_onnx_convolutions():
    proto = proto_of("""g (float[2,3,9,12] x, float[8,3,3,3] w, float[8] s, float[4,16,1,1] v)
        => (float[2,4,11,14] y) <int64[8] p = {0,0,1,0,0,0,1,2}> {
      a = Conv <pads = [1,1,1,1]> (x, w)
      variance = Abs(s)
      b = BatchNormalization(a, s, s, s, variance)
      c = Relu(b)
      gate = GlobalAveragePool(c)
      d = Mul(c, gate)
      e = Concat <axis = 1> (d, a)
      f = Pad(e, p)
      y = Conv(f, v)
    }""")
    kernels = kernels_of_a_faithful_plan(opened(proto))
    # The input, the first weights, the pooled tensor, the concatenation, the pad and the output.
    assert kernels.count("StridedCopy") == 6


def test_a_transposed_tensor_is_copied_for_consumers_that_need_its_order():
    proto = proto_of("""g (float[1,3,4,5] x, float[2,3,1,1] w, float[1,2,4,5] z) => (float[1,?] y) {
      a = Conv(x, w)
      b = Add(a, z)
      c = Softmax(a)
      d = NonZero(a)
      e = Transpose <perm = [0,3,1,2]> (a)
      y = Flatten(a)
    }""")
    kernels_of_a_faithful_plan(opened(proto))


@pytest.mark.parametrize(
    "halves",
    [
        "p, q = Split <axis = 1, num_outputs = 2> (d)",
        "p, q = Split <axis = -3> (d, sizes)",
        "p = Slice(d, start, middle, axis)  q = Slice(d, middle, end, axis)",
    ],
)
@pytest.mark.parametrize("batch", [1, 2])
def test_channels_stay_last_through_a_shuffle(halves, batch):
    proto = proto_of(f"""g (float[{batch},3,4,5] x) => (float[{batch},1,4,5] y) <
      float[6,3,1,1] w = {{{", ".join(map(str, range(18)))}}}, float[1,3,1,1] v = {{1,2,3}},
      float[3,1,1,1] u = {{4,5,6}},
      int64[5] groups = {{0,2,3,4,5}}, int64[4] image = {{0,6,4,5}}, int64[2] sizes = {{3,3}},
      int64[1] start = {{0}}, int64[1] middle = {{3}}, int64[1] end = {{6}}, int64[1] axis = {{1}}
    > {{
      a = Conv(x, w)
      b = Reshape(a, groups)
      c = Transpose <perm = [0,2,1,3,4]> (b)
      d = Reshape(c, image)
      {halves}
      e = Conv <group = 3> (q, u)
      f = Sub(p, e)
      y = Conv(f, v)
    }}""")
    kernels = kernels_of_a_faithful_plan(opened(proto))
    # The input, the shuffle, and the split or the two slices.
    assert kernels.count("StridedCopy") == (4 if "Slice" in halves else 3)


def test_a_transpose_is_copied_only_if_something_needs_its_order(tmp_path):
    text = """graph @0 (%x: f32[2,3,4]) {
      %a = transpose %x, [2,0,1]
      %b = logistic %a
      %c = transpose %b, [1,2,0]
      %y = softmax %c
      return %y
    }"""
    assert "StridedCopy" not in kernels_of_a_faithful_plan(written(tmp_path, text))
    graph = written(tmp_path, text.replace("softmax %c", "softmax %a")).module.main
    tasks = plan_for(graph, complete_inputs(graph, {})).tasks
    assert [task.origin for task in tasks if task.kernel == "StridedCopy"] == [graph.nodes[0]]


@pytest.mark.parametrize("axes", ["[3,1,0,2]", "[0,3,1,2]", "[2,3,0,1]", "[1,0,3,2]"])
def test_any_reshape_of_a_transposed_tensor(tmp_path, axes):
    shapes = [[48], [1, 48, 1], [6, 8], [8, 6], [2, 3, 8], [4, 1, 2, 6], [6, 2, 2, 2], [2, 4, 6, 1]]
    reshapes = (f"%r{i} = reshape %a, {s}\n%n{i} = neg %r{i}" for i, s in enumerate(shapes))
    lines = ["graph @0 (%x: f32[2,1,4,6]) {", f"%a = transpose %x, {axes}", *reshapes, "return %n0"]
    kernels_of_a_faithful_plan(written(tmp_path, "\n".join([*lines, "}"])))


@pytest.mark.parametrize("width", [5, 23])
@pytest.mark.parametrize("stride", [1, 2, 3])
@pytest.mark.usefixtures("isa")
def test_convolutions_read_through_a_pad(tmp_path, width, stride):
    text = f"""graph @0 (%x: f32[2,6,{width},16]) {{
      $w: f32[4,3,3,16] = random
      $d: f32[1,3,3,16] = random
      %p = pad %x, [[0,0],[1,4],[5,2],[0,0]]
      %a = conv_2d %p, $w stride=[1,{stride}] padding=same
      %b = depthwise_conv_2d %p, $d stride=[{stride},{stride}] padding=valid
      return %a, %b
    }}"""
    assert "StridedCopy" not in kernels_of_a_faithful_plan(written(tmp_path, text))
    also_read = text.replace("return", "%c = neg %p\nreturn %c,")
    assert "StridedCopy" in kernels_of_a_faithful_plan(written(tmp_path, also_read))


def test_a_loop_may_swap_its_values(tmp_path):
    text = """graph @0 (%a: f32[2], %b: f32[2]) {
      $zero: i32[] = 0
      %n, %x, %y = while $zero, %a, %b cond=@1 body=@2
      return %x, %y
    }
    graph @1 (%i: i32[], %p: f32[2], %q: f32[2]) {
      $three: i32[] = 3
      %more = less %i, $three
      return %more
    }
    graph @2 (%j: i32[], %r: f32[2], %s: f32[2]) {
      $one: i32[] = 1
      %next = add %j, $one
      %sum = add %r, %s
      return %next, %sum, %r
    }"""
    x, y = written(tmp_path, text)([1, 10], [0, 0])
    assert (x.tolist(), y.tolist()) == ([3, 30], [2, 20])


def test_a_repeated_call_notices_every_change_of_its_inputs(tmp_path):
    text = 'graph @0 (%0 "a": f32[?], %1 "b": f32[?]) {\n %y = sub %0, %1\n return %y\n}'
    model, x = written(tmp_path, text), np.array([1, 2, 4, 8], "f4")
    first = model.run({"a": x[:2], "b": x[2:]})
    for inputs, wanted in [
        ({"b": x[:2], "a": x[2:]}, [3, 6]),
        ({"a": x[::2], "b": x[::-2]}, [-7, 2]),
        ({"a": x[:2].astype(">f4"), "b": np.array([1, 1], "i4")}, [0, 1]),
        ({"a": [3, 4], "b": x[:2]}, [2, 2]),
        ({"%1": x[:2], "%0": x[2:]}, [3, 6]),
        ({"%1": x[:3], "%0": x[1:]}, [1, 2, 4]),
    ]:
        assert model.run(inputs).outputs[0].tolist() == wanted
    with pytest.raises(onetui.Error, match="no input named c"):
        model.run({"%1": x[:3], "%0": x[1:], "c": x})
    with pytest.raises(onetui.Error, match=r"was given \[3, 1\]"):
        model.run({"%1": x[:3, None], "%0": x[1:]})
    x[:] = 0
    assert first["a"].tolist() == [1, 2] and first.outputs[0].tolist() == [-3, -6]
