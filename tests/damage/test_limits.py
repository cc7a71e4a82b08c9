"""Every file reader enforces the limits, and nothing is allocated that cannot fit."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import onetui
from onetui.ir import Builder, DType, TensorType, limits
from support import built, model_of

SUFFIXES = [".tflite", ".circle", ".recipe", ".ir"]


def negating(shape, times=1):
    b = Builder()
    x = b.input(TensorType(DType.F32, shape), "x")
    for _ in range(times):
        x = b.neg(x)
    return built(b, x)


def calling(depth, calls=1):
    """IR text in which each graph calls the next."""
    lines = []
    for level in range(depth):
        lines.append(f"graph @{level}(%x: f32[1]) {{")
        lines += (f"%y{i} = call %x subgraph=@{level + 1} : f32[1]" for i in range(calls))
        lines += ("return %y0", "}")
    return "\n".join([*lines, f"graph @{depth}(%x: f32[1]) {{", "return %x", "}"])


def onnx_file(path, nodes, shape=(1,), functions=()):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in "xy")
    model = helper.make_model(helper.make_graph(nodes, "g", [x], [y]), functions=functions)
    path.write_bytes(model.SerializeToString())
    return path


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    ("limit", "needed", "make"),
    [
        ("RANK", 5, lambda: negating((1,) * 5)),
        ("ELEMENTS", 12, lambda: negating((3, 0, 4))),
        ("OPS", 7, lambda: negating((1,), 7)),
        ("OPS", 14, lambda: model_of(calling(3, calls=2))),
        ("NESTING", 6, lambda: model_of(calling(6))),
    ],
)
def test_a_file_opens_at_a_limit_and_not_past_it(
    limit, needed, make, suffix, tmp_path, monkeypatch
):
    make().save(path := tmp_path / f"net{suffix}")
    monkeypatch.setattr(limits, limit, needed)
    onetui.load(path)
    monkeypatch.setattr(limits, limit, needed - 1)
    with pytest.raises(onetui.Error, match=f"the limit is {needed - 1}"):
        onetui.load(path)


@pytest.mark.parametrize("shape", [(1,) * 33, (2**20, 2**20)])
def test_onnx_shapes_are_checked_against_the_limits(shape, tmp_path):
    with pytest.raises(onetui.Error, match="the limit is"):
        onetui.load(onnx_file(tmp_path / "a.onnx", [helper.make_node("Neg", "x", "y")], shape))


@pytest.mark.parametrize(("calls", "saying"), [(1, "nest too deeply"), (2, "too many ops")])
def test_onnx_functions_cannot_expand_without_limit(calls, saying, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "OPS", 1000)

    def body(level):
        return [helper.make_node(f"f{level}", "x", name, domain="own") for name in "yz"[:calls]]

    functions = [
        helper.make_function("own", f"f{level}", "x", "y", body(level + 1), [])
        for level in range(40 // calls)
    ]
    with pytest.raises(onetui.Error, match=saying):
        onetui.load(onnx_file(tmp_path / "a.onnx", body(0), functions=functions))


@pytest.mark.parametrize(
    "text", [calling(500), "graph() {\n%y = neg " + "[" * 5000], ids=["graphs", "brackets"]
)
def test_deep_text_is_refused_by_name(text):
    with pytest.raises(onetui.Error, match=r"line \d+: .* nest too deeply"):
        model_of(text)


def test_a_result_past_the_limits_is_marked():
    text = "graph() {\n%y = fill [1000000,1000000], 0.0 : f32[*]\nreturn %y\n}"
    assert "invalid: its result is f32[1000000,1000000]" in model_of(text).text()


ENDLESS = """graph @0() {
  %y = while 1.0 cond=@1 body=@2
  return %y
}
graph @1(%x: f32[]) {
  %going = equal %x, %x
  return %going
}
graph @2(%x: f32[]) {
  return %x
}"""


def test_an_endless_loop_ends(monkeypatch):
    monkeypatch.setattr(limits, "CALLS", 50)
    model = model_of(ENDLESS)
    assert "while" in model.optimize("O1").model.text()
    with pytest.raises(onetui.Error, match=r"while .*a loop does not end"):
        model.run()


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(limits, "free_memory", lambda: 20 << 20)


@pytest.mark.usefixtures("little_memory")
@pytest.mark.parametrize(
    "body",
    [
        "%y = neg %large",
        "$w: f32[4000,4000] = 1\n%y = neg $w",
        "$w: f32[4000,4000] = random\n%y = reduce_max $w, [0,1]",
        "%v: f32[4000,4000] = variable\n%y = reduce_max %v, [0,1]",
        "$w: f32[1,16000000] = sparse order=[0,1] blocks=[] levels=[1,[[0,1],[3]]]"
        " values=f32[1]([1])\n%y = reduce_max $w, [0,1]",
        "%y = tile %x, [1,4000,4000,1]",
        "%a = tile %x, [1,2000,2000,1]\n%y = neg %a",
        "$w: f32[4,3,3,4] = 1\n%a = tile %x, [1,1,1,4]\n"
        "%y = conv_2d %a, $w padding=same dilation=[9000,9000]",
        "%y = transpose_conv [1,1,1,1], f32[1,1,1,1](1), %x stride=[3000,3000]",
    ],
    ids=["input", "filled", "random", "variable", "sparse", "result", "arena", "scratch", "table"],
)
def test_what_cannot_fit_is_not_allocated(body):
    large = ", %large: f32[4000,4000]" if "%large" in body else ""
    model = model_of(f"graph(%x: f32[1,1,1,1]{large}) {{\n{body}\nreturn %y\n}}")
    with pytest.raises(onetui.Error, match=r"needs [\d,]+ MiB of memory, and 20 MiB are free"):
        model.run()


@pytest.mark.usefixtures("little_memory")
def test_a_filler_that_cannot_fit_is_refused_with_its_line(tmp_path):
    (path := tmp_path / "a.recipe").write_text(
        'operand { name: "w" type: FLOAT32 shape { dim: 4000 dim: 4000 }\n'
        'filler { tag: "constant" arg: "1" } }'
    )
    with pytest.raises(onetui.Error, match="line 2: the filler needs"):
        onetui.load(path)


@pytest.mark.usefixtures("little_memory")
def test_a_constant_that_cannot_fit_is_not_folded():
    model = model_of("graph() {\n%y = fill [4000,4000], 0.0 : f32[*]\nreturn %y\n}")
    assert "fill" in model.optimize("O1").model.text()


def test_free_memory_respects_ulimit():
    resource = pytest.importorskip("resource")
    before, old = limits.free_memory(), resource.getrlimit(resource.RLIMIT_RSS)
    resource.setrlimit(resource.RLIMIT_RSS, (before // 2, old[1]))
    try:
        assert limits.free_memory() <= before // 2
    finally:
        resource.setrlimit(resource.RLIMIT_RSS, old)


def test_a_large_random_input_is_drawn_like_a_small_one():
    small, large = (negating((size,)).run()["x"] for size in (10, 2**20 + 10))
    np.testing.assert_array_equal(large[:10], small)
    assert np.unique(large[-10:]).size == 10
