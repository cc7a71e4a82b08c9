"""Models with open sizes convert once, and the file is right on LiteRT at several sizes."""

import itertools
import re

import numpy as np
import pytest

import onetui
from support import assert_same
from support.onnx_text import opened, proto_of, runtime_outputs

SIZES = ({"N": 2, "H": 5, "W": 7}, {"N": 1, "H": 8, "W": 4}, {"N": 3, "H": 11, "W": 6})
IMAGE = "float[N,4,H,W] x"
MATRIX = "float[H,W] x"


def graph(inputs, body, constants="", outputs="y"):
    numbers = "int64 i0={0}, int64 i1={1}, int64 i2={2}, int64[1] v0={0}, int64[1] v1={1}"
    return f"g ({inputs}) => ({outputs}) <{numbers}{constants and ','}{constants}> {{ {body} }}"


def filters(*shape):
    numbers = np.random.default_rng(0).integers(-4, 5, shape).flat
    return f"float[{','.join(map(str, shape))}] w = {{{','.join(map(str, numbers))}}}"


def inputs_of(proto, sizes, rng):
    inputs = {}
    for value in proto.graph.input:
        tensor = value.type.tensor_type
        shape = [
            sizes[dim.dim_param] if dim.dim_param else dim.dim_value for dim in tensor.shape.dim
        ]
        is_float = tensor.elem_type == 1
        inputs[value.name] = (
            rng.normal(size=shape).astype("f4") if is_float else rng.integers(-3, 4, shape)
        )
    return inputs


def on_litert(path, inputs):
    runner = pytest.importorskip("ai_edge_litert.interpreter").Interpreter(model_path=str(path))
    slots = {slot["name"]: slot["index"] for slot in runner.get_input_details()}
    for name, index in slots.items():
        runner.resize_tensor_input(index, inputs[name].shape)
    runner.allocate_tensors()
    for name, index in slots.items():
        runner.set_tensor(index, inputs[name])
    runner.invoke()
    return [runner.get_tensor(slot["index"]) for slot in runner.get_output_details()]


def converted(text, folder, named=True, opset=21, sizes=SIZES):
    """Checks the converted model at each size, and returns it."""
    proto, rng = proto_of(text, opset), np.random.default_rng(1)
    model = opened(proto if named else proto_of(re.sub(r"\b[NHW]\b", "?", text), opset))
    history = model.optimize("O1")
    assert not history.failures
    history.model.save(path := folder / "model.tflite")
    for each in sizes:
        inputs = inputs_of(proto, each, rng)
        for outputs in (on_litert(path, inputs), onetui.load(path).run(inputs).outputs):
            for got, want in zip(outputs, runtime_outputs(proto, inputs), strict=True):
                assert_same(got, want)
    return history.model


H = "s = Shape(x) h = Gather(s, i0) "
ROWS = "s = Shape <end=1> (x) "
CASES = {
    "expand": graph(f"{MATRIX}, float[W] r", "s = Shape(x) y = Expand(r, s)"),
    "expand_by_ones": graph(
        "float[1,W] r, float[H,2] x", ROWS + "t = Concat <axis=0> (s, v1) y = Expand(r, t)"
    ),
    "expand_by_constant": graph(MATRIX, "y = Expand(x, t)", "int64[3] t={2,1,1}"),
    "tile": graph(MATRIX, ROWS + "t = Concat <axis=0> (v1, s) y = Tile(x, t)"),
    "range": graph(MATRIX, H + "y = Range(i2, h, i2)"),
    "range_down": graph(MATRIX, H + "y = Range(h, i0, m)", "int64 m={-2}"),
    "constant_of_shape": graph(MATRIX, "s = Shape(x) y = ConstantOfShape <value=float[1]{2}> (s)"),
    "eye": graph(MATRIX, "y = EyeLike <k=1> (x)"),
    "size": graph(IMAGE, "y = Size(x)"),
    "flatten": graph(IMAGE, "y = Flatten(x)"),
    "flatten_in_the_middle": graph(IMAGE, "y = Flatten <axis=3> (x)"),
    "reshape": graph(
        IMAGE,
        "s = Shape(x) t = Gather(s, order) y = Reshape(x, t)",
        "int64[4] order={3,0,2,1}",
    ),
    "split_evenly": graph(
        MATRIX, "d = Concat <axis=1> (x, x) y, z = Split <axis=1, num_outputs=2> (d)", "", "y, z"
    ),
    "split_unevenly": graph(MATRIX, "y, z = Split <num_outputs=2> (x)", "", "y, z"),
    "split_by_sizes": graph(
        MATRIX,
        ROWS + "r = Sub(s, v1) t = Concat <axis=0> (r, v1) y, z = Split(x, t)",
        outputs="y, z",
    ),
    "slice_backwards": graph(
        MATRIX, ROWS + "b = Sub(s, v1) y = Slice(x, b, v0, v0, m)", "int64[1] m={-2}"
    ),
    "gather_from_the_end": graph(MATRIX, "y = Gather(x, k)", "int64 k={-1}"),
    "gather_from_both_ends": graph(MATRIX, "y = Gather <axis=1> (x, k)", "int64[2] k={1,-2}"),
    "gather": graph(f"{MATRIX}, int64[N] k", "y = Gather(x, k)"),
    "gather_elements": graph(f"{MATRIX}, int64[N,2] k", "y = GatherElements <axis=1> (x, k)"),
    "gather_nd": graph(f"{MATRIX}, int64[N,2] k", "y = GatherND(x, k)"),
    "gather_nd_in_batches": graph(f"{IMAGE}, int64[N,3,2] k", "y = GatherND <batch_dims=1> (x, k)"),
    "scatter_elements": graph(
        f"{MATRIX}, int64[H,1] k, float[H,1] u", "y = ScatterElements <axis=1> (x, k, u)"
    ),
    "scatter_nd": graph(
        f"{MATRIX}, int64[N,1] k, float[N,W] u", 'y = ScatterND <reduction="add"> (x, k, u)'
    ),
    "one_hot": graph(f"{MATRIX}, int64[N] k", H + "y = OneHot(k, h, v)", "float[2] v={2,3}"),
    "where": graph(f"{MATRIX}, float[W] r", "c = Less(x, r) y = Where(c, x, r)"),
    "trilu": graph(IMAGE, "y = Trilu(x, i1)"),
    "cumsum": graph(IMAGE, "y = CumSum(x, i2)"),
    "reduce": graph(IMAGE, "y = ReduceLogSumExp(x, v0)"),
    "last_largest": graph(MATRIX, "y = ArgMax <select_last_index=1> (x)"),
    "top_k": graph(MATRIX, ROWS + "k = Sub(s, v1) y, z = TopK <axis=0> (x, k)", "", "y, z"),
    "depth_to_space": graph(IMAGE, 'y = DepthToSpace <blocksize=2, mode="CRD"> (x)'),
    "scan": graph(
        f"{MATRIX}, float[W] r",
        """y, z = Scan <num_scan_inputs=1, body = b (float[W] a, float[W] e) => (n, o) {
            n = Add(a, e) o = Neg(n) }> (r, x)""",
        outputs="y, z",
    ),
    "pieces_of_a_sequence": graph(
        IMAGE,
        """q = SplitToSequence <axis=1, keepdims=0> (x)
        a = SequenceAt(q, m) e = SequenceErase(q, i0)
        l = SequenceInsert(e, a, i1) y = ConcatFromSequence <axis=-1, new_axis=1> (l)
        z = SequenceLength(e)""",
        "int64 m={-1}",
        "y, z",
    ),
    "listed_sequence": graph(
        f"{MATRIX}, float[N,W] r",
        "q = SequenceConstruct(x, r) l = SequenceInsert(q, x) y = ConcatFromSequence <axis=0> (l)",
    ),
}
for mode in ("constant", "reflect", "edge", "wrap"):
    CASES[f"pad_{mode}"] = graph(MATRIX, f'y = Pad <mode="{mode}"> (x, p)', "int64[4] p={2,0,1,2}")
    CASES[f"pad_{mode}_by_a_size"] = graph(
        "float[N,H,W] x",
        ROWS + f'p = Concat <axis=0> (v1, s) y = Pad <mode="{mode}"> (x, p, "", v1)',
    )
CASES["crop"] = graph(MATRIX, "y = Pad(x, p)", "int64[4] p={-1,2,1,-2}")
CASES["pad_or_crop"] = graph(
    MATRIX,
    ROWS + "d = Sub(n, s) p = Concat <axis=0> (v0, v1, d, v0) y = Pad(x, p)",
    "int64[1] n={8}",
)
for attrs in ('auto_pad="SAME_UPPER"', 'auto_pad="SAME_LOWER"', "pads=[1,0,1,2]"):
    CASES[f"conv {attrs}"] = graph(
        IMAGE, f"y = Conv <strides=[2,3], {attrs}> (x, w)", filters(2, 4, 3, 4)
    )
for attrs in (
    "strides=[2,1], pads=[1,1,1,0]",
    'strides=[2,2], auto_pad="SAME_UPPER"',
    "dilations=[2,2], pads=[1,1,2,1], storage_order=1",
    "strides=[2,2], ceil_mode=1",
):
    CASES[f"pool with indices {attrs}"] = graph(
        IMAGE, f"r = Round(x) y, z = MaxPool <kernel_shape=[3,2], {attrs}> (r)", "", "y, z"
    )
for attrs in (
    "strides=[2,3]",
    "strides=[2,2], pads=[1,1,1,1], output_padding=[1,0]",
    "strides=[2,2], pads=[0,1,1,1]",
    'strides=[2,2], auto_pad="SAME_UPPER"',
    "strides=[2,1], group=2, dilations=[1,2], pads=[3,0,1,1]",
):
    CASES[f"transposed conv {attrs}"] = graph(
        IMAGE, f"y = ConvTranspose <{attrs}> (x, w)", filters(4, 2, 3, 4)
    )


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("name", CASES)
def test_an_op_converts_with_open_sizes(name, named, tmp_path):
    converted(CASES[name], tmp_path, named)


@pytest.mark.parametrize("name", CASES)
def test_every_size_has_a_name(name):
    assert "?" not in str(
        opened(proto_of(CASES[name])).optimize("O1").model.module.main.outputs[0].type
    )


TARGETS = {
    "doubled": ('y = Resize <{}> (x, "", f)', "float[4] f={1,1,2,3}"),
    "scaled": ('y = Resize <{}> (x, "", f)', "float[4] f={1,1,0.5,1.7}"),
    "fixed": (
        ROWS + 't = Concat <axis=0> (s, n) y = Resize <{}> (x, "", "", t)',
        "int64[3] n={4,9,3}",
    ),
    "swapped": (
        's = Shape(x) t = Gather(s, n) y = Resize <{}> (x, "", "", t)',
        "int64[4] n={0,1,3,2}",
    ),
}
MODES = [
    *itertools.product(["linear"], ["half_pixel", "pytorch_half_pixel", "align_corners"]),
    *itertools.product(["nearest"], ["asymmetric", "half_pixel"]),
    ("cubic", "half_pixel_symmetric"),
]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("mode", "transform"), MODES)
def test_resizing_converts_with_open_sizes(target, mode, transform, tmp_path):
    body, constants = TARGETS[target]
    attrs = f'mode="{mode}", coordinate_transformation_mode="{transform}"'
    attrs += ', nearest_mode="floor"' if transform == "asymmetric" else ""
    model = converted(graph(IMAGE, body.format(attrs), constants), tmp_path)
    if target == "doubled" and mode != "cubic":
        assert "resize_" in model.text()
        assert str(model.module.main.outputs[0].type) == "f32[N,4,2*H,3*W]"


@pytest.mark.parametrize("target", ["doubled", "scaled", "fixed"])
@pytest.mark.parametrize("mode", ['mode="linear"', 'mode="cubic", exclude_outside=1'])
def test_antialiasing_converts_with_open_sizes(target, mode, tmp_path):
    body, constants = TARGETS[target]
    converted(graph(IMAGE, body.format(f"{mode}, antialias=1"), constants), tmp_path)


@pytest.mark.parametrize("policy", ["not_larger", "not_smaller"])
def test_keeping_the_aspect_ratio_converts_with_open_sizes(policy, tmp_path):
    attrs = f'mode="linear", axes=[2,3], keep_aspect_ratio_policy="{policy}"'
    converted(graph(IMAGE, f'y = Resize <{attrs}> (x, "", "", t)', "int64[2] t={6,5}"), tmp_path)


@pytest.mark.parametrize("mode", ["linear", "nearest"])
@pytest.mark.parametrize("roi", ["Identity(box)", "Add(box, shift)"])
def test_cropping_and_resizing_converts_with_open_sizes(mode, roi, tmp_path):
    attrs = 'coordinate_transformation_mode="tf_crop_and_resize", extrapolation_value=7.0'
    body = f'r = {roi} y = Resize <mode="{mode}", axes=[2,3], {attrs}> (x, r, "", t)'
    constants = "int64[2] t={6,5}, float[4] box={0.13,-0.21,0.77,1.33}"
    converted(graph(f"{IMAGE}, float[4] shift", body, constants), tmp_path)


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("flags", ["exclusive=0", "exclusive=1", "exclusive=1, reverse=1"])
def test_a_cumulative_product_converts_with_open_sizes(flags, named, tmp_path):
    converted(graph(IMAGE, f"y = CumProd <{flags}> (x, i2)"), tmp_path, named, opset=26)


@pytest.mark.parametrize("ordered", [0, 1])
@pytest.mark.parametrize(
    ("given", "axis"),
    [
        ("int64[H,W]", ""),
        ("float[H]", "axis=0,"),
        ("int64[H,2]", "axis=0,"),
        ("int64[3,1,W]", "axis=-1,"),
    ],
)
def test_unique_converts(given, axis, ordered, tmp_path):
    body = f"s = Sign(x) y, a, b, c = Unique <{axis} sorted={ordered}> (s)"
    converted(graph(f"{given} x", body, "", "y, a, b, c"), tmp_path)


@pytest.mark.parametrize(("number", "dtype"), [(6, np.int32), (7, np.int64)])
def test_multinomial_converts_and_draws_by_the_logits(number, dtype, tmp_path):
    text = graph(MATRIX, f"y = Multinomial <sample_size=2000, dtype={number}, seed=1.0> (x)")
    opened(proto_of(text)).optimize("O1").model.save(path := tmp_path / "model.tflite")
    shares = np.array([[0.1, 0.2, 0.7], [0.5, 0.45, 0.05]], "f4")
    (drawn,) = on_litert(path, {"x": np.log(shares)})
    assert drawn.dtype == dtype
    assert np.allclose([np.bincount(row) / 2000 for row in drawn], shares, atol=0.04)


@pytest.mark.parametrize(
    "overlap", ["Identity(none)", "Identity(some)", "Identity(all)", "Sigmoid(t)"]
)
@pytest.mark.parametrize(("batch", "classes"), [("N", "W"), ("2", "3")])
def test_suppression_converts_with_open_sizes_and_settings(batch, classes, overlap, tmp_path):
    inputs = f"float[{batch},H,4] b, float[{batch},{classes},H] s, float[1] t, int64[1] k"
    body = f"o = {overlap} a = Abs(k) m = Add(a, v1) "
    body += "r = Round(b) y = NonMaxSuppression(r, s, m, o, none)"  # some boxes have no area
    constants = "float[1] none={0}, float[1] some={0.1}, float[1] all={1}"
    converted(graph(inputs, body, constants), tmp_path)


def test_sizes_are_computed_in_int32_from_the_input(tmp_path):
    body = "a = Relu(x) s = Shape(a) t = Gather(s, order) y = Reshape(a, t)"
    model = converted(graph(IMAGE, body, "int64[4] order={3,0,2,1}"), tmp_path)
    assert "i64" not in model.text()
    (shape,) = (node for node in model.module.main.nodes if node.op == "shape")
    assert shape.input(0).name == "x"


@pytest.mark.parametrize("dtype", ["int64", "float"])
@pytest.mark.parametrize("step", ["k", "one", "back"])
def test_a_range_that_runs_backwards_is_empty(dtype, step, tmp_path):
    text = graph(
        MATRIX,
        f"""{H} w = Gather(s, i1) d = Sub(h, seven) a = Cast <to={7 if dtype == "int64" else 1}> (h)
        b = CastLike(w, a) k = CastLike(d, a) r = Range(a, b, {step})
        first = Unsqueeze(a, v0) y = Concat <axis=0> (first, r)""",
        f"int64 seven={{7}}, {dtype} one={{1}}, {dtype} back={{-1}}",
    )
    converted(text, tmp_path)


def test_a_shape_that_depends_on_data_converts(tmp_path):
    body = """c = Greater(x, zero) n = NonZero(c) t = Transpose(n) v = GatherND(x, t) e = Exp(v)
        y = ScatterND(x, t, e)"""
    converted(graph(MATRIX, body, "float zero={0}"), tmp_path)


@pytest.mark.parametrize("row", ["Neg(o)", "ReduceSum <keepdims=0> (o)"])
@pytest.mark.parametrize("named", [True, False])
def test_a_loop_stacks_its_rows(row, named, tmp_path):
    body = f"""{H} y, z = Loop <body = b (int64 i, bool c, float[H,W] a) => (bool d, o, r) {{
        o = Add(a, x) d = Less(i, h) r = {row} }}> (n, go, x)"""
    converted(graph(MATRIX, body, "int64 n={9}, bool go={1}", "y, z"), tmp_path, named)


READERS = {
    "stacked": "y = ConcatFromSequence <axis=1, new_axis=1> (q)",
    "joined": "y = ConcatFromSequence <axis=-1> (q)",
    "last": "m = Neg(i1) y = SequenceAt(q, m)",
    "length": "y = SequenceLength(q)",
}


@pytest.mark.parametrize("keepdims", [0, 1])
@pytest.mark.parametrize("reader", READERS)
def test_a_split_along_an_open_axis_converts(reader, keepdims, tmp_path):
    body = f"q = SplitToSequence <axis=2, keepdims={keepdims}> (x) {READERS[reader]}"
    converted(graph(IMAGE, body), tmp_path)


def appending(step, reader):
    body = f"""{H} e = SequenceEmpty() rows = SplitToSequence <keepdims=0> (x)
        q, z = Loop <body = b (int64 i, bool c, seq(float) l, float[W] a)
            => (bool d, seq(float) k, o) {{
            d = Identity(c) o = Add(a, a) {step} k = SequenceInsert(l, t)
        }}> (h, go, e, r) {reader}"""
    return graph(f"{MATRIX}, float[W] r", body, "bool go={1}", "y, z")


@pytest.mark.parametrize("step", ["t = Neg(a)", "row = SequenceAt(rows, i) t = Mul(row, a)"])
@pytest.mark.parametrize("reader", READERS)
def test_a_sequence_that_a_loop_builds_converts(reader, step, tmp_path):
    converted(appending(step, READERS[reader]), tmp_path)


def test_a_loop_joins_pieces_that_differ_in_length(tmp_path):
    step = "n = Add(i, i1) t = Range(i0, n, i1)"
    text = appending(step, READERS["joined"]).replace("seq(float)", "seq(int64)")
    converted(text.replace("SequenceEmpty()", "SequenceEmpty <dtype=7> ()"), tmp_path)


def test_a_loop_that_reads_the_sequence_that_it_builds_runs_but_is_refused(tmp_path):
    step = "n = SequenceLength(l) f = CastLike(n, a) t = Mul(a, f)"
    text = appending(step, READERS["stacked"])
    with pytest.raises(onetui.Error, match=r"onnx.Loop .* reads the sequence that it builds$"):
        converted(text, tmp_path)
    inputs = inputs_of(proto_of(text), SIZES[0], np.random.default_rng(0))
    outputs = opened(proto_of(text)).optimize("O1").model.run(inputs).outputs
    assert_same(outputs[0], runtime_outputs(proto_of(text), inputs)[0])
