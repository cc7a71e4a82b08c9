import itertools
from fractions import Fraction

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import onetui
from onetui.ir import DType
from onetui.ir.onnx.tensors import dtype_of
from support.commanding import onetui as command
from support.onnx_node import Input, OneNode
from support.onnx_text import opened

NUMBERS = sorted(set(TensorProto.DataType.values()) - {TensorProto.UNDEFINED})
NEWEST = onnx.defs.onnx_opset_version()
HALVES = [DType.F16, DType.BF16]


def ones(number):
    """Every type holds 1."""
    one = "1" if number == TensorProto.STRING else 1
    return np.full(5, one, helper.tensor_dtype_to_np_dtype(number))


def cast(array, dtype, version=NEWEST, **attrs):
    to = helper.np_dtype_to_tensor_dtype(dtype.numpy)
    return OneNode("Cast", Input(array), to=to, version=version, **attrs).model()(array)


@pytest.mark.parametrize("number", NUMBERS, ids=TensorProto.DataType.Name)
def test_a_type_loads_prints_runs_and_saves(number, tmp_path):
    array = ones(number)
    nodes = [helper.make_node("Identity", [a], [b]) for a, b in ("xy", "wz")]
    x, y, z = (helper.make_tensor_value_info(name, number, (5,)) for name in "xyz")
    graph = helper.make_graph(nodes, "g", [x], [y, z], [numpy_helper.from_array(array, "w")])
    model = opened(helper.make_model(graph))
    (line,) = (line for line in model.text().splitlines() if f'"w": {dtype_of(number)}[5]' in line)
    assert line.count(",") == 4
    model.save(tmp_path / "model.ir")
    onetui.load(tmp_path / "model.ir").save(path := tmp_path / "model.onnx")
    assert onnx.load(path).graph.initializer == graph.initializer
    for output in onetui.load(path)(array):
        assert (output.dtype, output.tolist()) == (array.dtype, array.tolist())
    assert f"w  {dtype_of(number)}[5]" in command("run", path, "--show", "w").out
    assert len(command("run", path, "--json").json["outputs"]) == 2


@pytest.mark.parametrize("number", NUMBERS, ids=TensorProto.DataType.Name)
def test_a_type_casts_to_and_from_others(number):
    own = dtype_of(number)
    for other in (DType.F64, DType.BF16, DType.I64, DType.U4, DType.BOOL):
        there = cast(ones(number), other)
        back = cast(there, own)
        assert (there.dtype, back.dtype) == (other.numpy, own.numpy)
        assert cast(back, DType.F32).tolist() == [1] * 5


def nearest(exact, dtype):
    """Ties to even, in exact arithmetic, for a number in the normal range."""
    step = Fraction(1, 2 ** (10 if dtype is DType.F16 else 7))
    step *= Fraction(2) ** max(n for n in range(-14, 64) if Fraction(2) ** n <= abs(exact))
    return float(round(exact / step) * step)


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_arithmetic_rounds_each_result_to_nearest_even(dtype):
    a, b = np.random.default_rng(0).uniform((1, 3), (2, 9), (100, 2)).T.astype(dtype.numpy)
    for op in ("Add", "Sub", "Mul", "Div"):
        exact = getattr(Fraction, "__truediv__" if op == "Div" else f"__{op.lower()}__")
        want = [exact(Fraction(float(x)), Fraction(float(y))) for x, y in zip(a, b, strict=True)]
        run = OneNode(op, Input(a), b).model().run({"x0": a}, fallback=False)
        assert run.outputs[0].dtype == dtype.numpy
        assert run.outputs[0].astype(float).tolist() == [nearest(x, dtype) for x in want]


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_a_cast_rounds_once(dtype):
    """Rounded to f32 first, a number just beside a tie would become that tie."""
    half = 2.0 ** (-11 if dtype is DType.F16 else -8)
    ties = [sign * (1 + n * half) for sign in (1, -1) for n in (1, 3)]
    wide = np.array([tie + nudge for tie, nudge in itertools.product(ties, (-1e-12, 0, 1e-12))])
    whole = [(wide * 2**50).astype(np.int64), (wide * 2**30).astype(np.int32) + 1]
    for array in (wide, wide.astype(np.float32), *(whole if dtype is DType.BF16 else ())):
        want = [nearest(Fraction(x), dtype) for x in array.tolist()]
        assert cast(array, dtype).astype(float).tolist() == want


def test_wide_types_are_not_narrowed():
    for x in (np.float64([1 + 2**-50]), np.int64([2**61 + 1]), np.uint64([2**63 + 1])):
        for op, other in (("Add", 0), ("Mul", 1), ("Div", 1), ("Max", 0), ("Pow", 1)):
            model = OneNode(op, Input(x), np.full(1, other, x.dtype)).model()
            assert model(x).tolist() == x.tolist(), op
        assert OneNode("ReduceSum", Input(x)).model()(x).tolist() == x.tolist()
        assert cast(cast(x, DType.STRING), DType.of(x)).tolist() == x.tolist()


def test_a_batch_norm_keeps_the_type_of_its_statistics():
    x, one = np.float16([[1], [2]]), np.float32([1])
    node = OneNode("BatchNormalization", Input(x), one, one, one, one, training_mode=1, outputs=3)
    assert [y.dtype for y in node.model()(x)] == [x.dtype, one.dtype, one.dtype]


def test_eight_bit_floats_saturate_by_default():
    x = np.float32([1e6, -np.inf])
    assert cast(x, DType.F8E4M3FN).astype(float).tolist() == [448, -448]
    assert cast(x, DType.F8E5M2, saturate=0).astype(float).tolist() == [np.inf, -np.inf]
    assert cast(x, DType.F8E4M3FNUZ, 24).astype(float).tolist() == [240, -240]
    np.testing.assert_array_equal(cast(x, DType.F8E4M3FNUZ, 23).astype(float), [240, np.nan])
