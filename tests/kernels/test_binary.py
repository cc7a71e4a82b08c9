import numpy as np
import pytest

from onetui.ir import Builder, DType, Error, Quantization, TensorType
from support import assert_same, built, seeds
from support.elementwise_cases import (
    broadcast_shapes,
    check,
    evaluate,
    every_quantized_value,
    one_op,
    quantization,
    random_array,
    run,
)

F32, I8, U8, I16, I32, I64 = DType.F32, DType.I8, DType.U8, DType.I16, DType.I32, DType.I64
FUSING = ("add", "sub", "mul", "div")
COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")


def activation(rng, op):
    acts = ["none", "relu", "relu6", "relu_n1_to_1"]
    return {"act": str(rng.choice(acts))} if op in FUSING else {}


def operand_shapes(rng, op):
    a, b = broadcast_shapes(rng)
    return (np.broadcast_shapes(a, b) if op == "prelu" else a), b  # LiteRT broadcasts only slopes


def check_plain(op, dtype, cases):
    for rng in seeds(cases):
        a, b = (random_array(rng, dtype, shape) for shape in operand_shapes(rng, op))
        if dtype.kind == "i":  # overflow is undefined in LiteRT
            a, b = (np.asarray(x % 23 - 11) for x in (a, b))
            b = np.asarray(abs(b) % 5) if op == "pow" else np.where(b == 0, 3, b)
        types = TensorType(dtype, a.shape), TensorType(dtype, b.shape)
        check(one_op(op, *types, **activation(rng, op)), a, b)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("op", [*FUSING, "maximum", "minimum", "squared_difference", "prelu"])
def test_vector_floats(op):
    check_plain(op, F32, 10)


@pytest.mark.parametrize(
    ("ops", "dtypes"),
    [
        ("pow floor_div floor_mod", (F32, I32)),
        ("add sub mul maximum minimum", (I32, I64)),
        ("div squared_difference", (I32,)),
        ("floor_div floor_mod", (I8, I16)),
        (" ".join(COMPARISONS), (F32, I32, I64)),
        ("logical_and logical_or equal not_equal", (DType.BOOL,)),
        ("bitwise_xor right_shift", (I8, U8, I16, DType.U16, I32, DType.U32)),
        ("mul", (DType.C64, DType.U32)),
    ],
)
def test_plain(ops, dtypes):
    for op in ops.split():
        for dtype in dtypes:
            if op == "mul" and dtype.kind in "cu":  # no activation applies to these
                a, b = (random_array(np.random.default_rng(i), dtype, (3, 5)) for i in (0, 1))
                check(one_op(op, *[TensorType(dtype, (3, 5))] * 2), a, b)
            else:
                check_plain(op, dtype, 3)


def check_quantized(op, dtype, cases, second=None):
    for rng in seeds(cases):
        pairs = zip((dtype, second or dtype), operand_shapes(rng, op), strict=True)
        types = [TensorType(d, shape, quantization(rng, d, 8)) for d, shape in pairs]
        if second:
            types[1] = TensorType(second, types[1].shape, Quantization(0.01))
        a, b = (random_array(rng, type.dtype, type.shape) for type in types)
        if op == "div":
            b = np.asarray(np.where(b == types[1].quant.zero_points[0], b ^ 1, b))
        result = {} if op in COMPARISONS else {"quant": quantization(rng, dtype, 20)}
        check(one_op(op, *types, **result, **activation(rng, op)), a, b)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("dtype", [I8, U8], ids=str)
@pytest.mark.parametrize("op", ["add", "sub", "mul"])
class TestVectorBytes:
    def test_broadcasting(self, op, dtype):
        check_quantized(op, dtype, 10)

    def test_every_pair_of_quantized_values(self, op, dtype):
        a, b = (
            np.repeat(every_quantized_value(dtype), 256),
            np.tile(every_quantized_value(dtype), 256),
        )
        for rng in seeds(8):
            quants = [quantization(rng, dtype, span) for span in (8, 8, 10 ** rng.uniform(-1, 2.5))]
            if rng.random() < 0.4:  # half of all sums are ties
                scales = np.float32(0.03) * np.array([1, 1, 2])
                quants = [
                    Quantization(s, q.zero_points) for s, q in zip(scales, quants, strict=True)
                ]
            types = (TensorType(dtype, a.shape, quant) for quant in quants[:2])
            check(one_op(op, *types, quant=quants[2]), a, b)


@pytest.mark.parametrize(
    ("ops", "dtypes"),
    [
        ("add sub mul", (I16,)),
        ("div maximum minimum less equal greater_equal", (I8, U8, I16)),
        ("prelu", (I8, U8)),
        ("squared_difference", (I8,)),
    ],
)
def test_quantized(ops, dtypes):
    for op in ops.split():
        for dtype in dtypes:
            check_quantized(op, dtype, 4)


@pytest.mark.parametrize("op", ["add", "mul"])
def test_zero_points_outside_the_type(op):
    a, b = (random_array(rng, U8, (300,)) for rng in seeds(2))
    type = TensorType(U8, (300,), Quantization(1 / 256, -128))
    check(one_op(op, type, type, quant=Quantization(1 / 128, -128)), a, b)


def test_prelu_of_int16_has_int8_slopes():
    check_quantized("prelu", I16, 4, second=I8)


@pytest.mark.parametrize("op", ["add", "sub"])
@pytest.mark.parametrize("pot", [True, False])
def test_int16_scales_that_are_powers_of_two(op, pot):
    a, b = (random_array(rng, I16, (300,)) for rng in seeds(2))
    types = (TensorType(I16, (300,), Quantization(2.0**log)) for log in (-10, -12))
    check(one_op(op, *types, quant=Quantization(2**-10), pot_scale_int16=pot), a, b)


@pytest.mark.parametrize("dtype", [F32, I8, I16, I64, DType.BOOL], ids=str)
def test_selection(dtype):
    for rng in seeds(3):
        general = broadcast_shapes(rng, 3)
        rows = [[(4,), (), (4, 3, 2)][rng.integers(3)], (4, 3, 2), (4, 3, 2)]
        for op, shapes in (("select_v2", general), ("select", rows)):
            types = list(map(TensorType, (DType.BOOL, dtype, dtype), shapes))
            check(one_op(op, *types), *(random_array(rng, t.dtype, t.shape) for t in types))


def test_add_n_and_atan2():
    arrays = [random_array(rng, F32, (2, 9)) for rng in seeds(3)]
    check(one_op("add_n", *[TensorType(F32, (2, 9))] * 3), *arrays)
    check(one_op("atan2", *[TensorType(F32, (2, 9))] * 2), *arrays[:2])
    assert_same(evaluate("custom.AddV2", *arrays[:2]), arrays[0] + arrays[1])


@pytest.mark.parametrize("dtype", [DType.F64, I8, DType.U16, I64, DType.U64], ids=str)
def test_types_and_ranks_beyond_litert(dtype):
    ops = {"add": np.add, "mul": np.multiply, "minimum": np.minimum, "less": np.less}
    ops |= {"fmod": np.fmod, "floor_mod": np.mod}
    if dtype.kind != "f":
        ops |= {"bitwise_and": np.bitwise_and, "bitwise_or": np.bitwise_or}
        ops |= {"left_shift": np.left_shift}
    for rng, (op, function) in zip(seeds(9), ops.items(), strict=False):
        a, b = (random_array(rng, dtype, shape) for shape in broadcast_shapes(rng, most_axes=8))
        b = np.asarray(abs(b % 70) if op == "left_shift" else np.where(b == 0, 1, b))
        assert_same(evaluate(op, a, b), np.asarray(function(a, b)))


def test_small_constant_powers():
    x = random_array(np.random.default_rng(0), F32, (20,))
    for exponent in (2.0, 3.0, 4.0):
        b = Builder()
        model = built(b, b.pow(b.input(TensorType(F32, (20,)), "x0"), exponent))
        assert_same(run(model, x), x ** np.float32(exponent))


@pytest.mark.usefixtures("isa")
def test_many_short_rows():
    for rng in seeds(12):
        shapes = [(int(rng.integers(8, 60)), 6, channels := int(rng.integers(2, 40))), (channels,)]
        a, b = (random_array(rng, F32, shape) for shape in shapes[:: rng.choice([1, -1])])
        np.testing.assert_array_equal(evaluate("sub", a, b), a - b)
        np.testing.assert_array_equal(evaluate("select_v2", a > 0, a, b), np.where(a > 0, a, b))


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize(
    "shapes", [[(20, 9, 2), (20, 1, 2)], [(50, 3), (50, 1)], [(7, 1, 5), (9, 1)]], ids=str
)
def test_rows_of_a_few_elements(shapes):
    rng = np.random.default_rng(0)
    a, b = (random_array(rng, F32, shape) for shape in shapes)
    np.testing.assert_array_equal(evaluate("sub", b, a), b - a)
    np.testing.assert_array_equal(evaluate("select_v2", b > 0, a, b), np.where(b > 0, a, b))
    types = [TensorType(I8, shape, quantization(rng, I8, 4)) for shape in shapes]
    check(one_op("mul", *types, quant=types[0].quant), *(random_array(rng, I8, s) for s in shapes))
    with pytest.raises(Error, match="division by zero"):
        evaluate("div", np.ones(shapes[0], "i4"), np.zeros(shapes[1], "i4"))


def test_strings():
    a, b = np.array([[b"a"], [b"bc"]], object), np.array([b"a", b"b", b"bc"], object)
    assert evaluate("equal", a, b).tolist() == [[True, False, False], [False, False, True]]
    picked = evaluate("select_v2", np.array([True, False, True]), a, b)
    assert picked.tolist() == [[b"a", b"b", b"a"], [b"bc", b"b", b"bc"]]


def test_empty_tensors():
    assert evaluate("add", np.zeros((0, 3), "f4"), np.zeros(3, "f4")).shape == (0, 3)


@pytest.mark.parametrize("op", ["div", "floor_div", "floor_mod", "fmod"])
def test_integer_division_never_traps(op):
    least = np.array([-(2**31)], "i4")
    assert evaluate(op, least, np.array([-1], "i4"))[0] == (least[0] if "div" in op else 0)
    with pytest.raises(Error, match="division by zero"):
        evaluate(op, least, np.array([0], "i4"))


def test_operands_that_do_not_fit_are_named():
    with pytest.raises(Error, match=r"\[2\] and \[3\] do not broadcast"):
        evaluate("add", np.zeros(2, "f4"), np.zeros(3, "f4"))
    with pytest.raises(Error, match="mix f32 and i32"):
        evaluate("add", np.zeros(2, "f4"), np.zeros(2, "i4"))
