"""Ops that TFLite lacks are saved as formulas, which give NumPy's values on LiteRT."""

import math

import numpy as np
import pytest

from onetui.ir import DType, Error, TensorType
from onetui.passes.legalizing import legalized
from onetui.passes.targets import LITERT
from support import litert_outputs, model_of, seeds
from support.elementwise_cases import one_op, random_array, run

RESOLVERS = ("AUTO", "BUILTIN_REF")
FUNCTIONS = {
    "erf": np.vectorize(math.erf),
    "log1p": np.log1p,
    "tan": np.tan,
    "atan": np.arctan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
}
# Beyond these, XNNPACK's own cosine, exponential and logarithm are less accurate.
RANGE_ON_XNNPACK = {"tan": 1.4, "sinh": 20, "cosh": 20, "log1p": 1e38}
INTEGERS = [DType(name) for name in ("i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64")]


def model_for(op, *arrays):
    return one_op(op, *(TensorType(DType.of(array), array.shape) for array in arrays))


def real_numbers():
    near_one = np.geomspace(1e-7, 0.5, 200)
    sizes = [np.geomspace(1e-30, 3e38, 600), np.linspace(0, 6, 900), 1 - near_one, 1 + near_one]
    sizes = np.concatenate([*sizes, [1, 88.5, 89.3]])
    return np.concatenate([sizes, -sizes]).astype(np.float32)


@pytest.mark.parametrize("op", FUNCTIONS)
def test_a_function_is_accurate_to_a_few_roundings(op):
    x = real_numbers()
    with np.errstate(all="ignore"):
        want = FUNCTIONS[op](x.astype(np.float64)).astype(np.float32)
    for resolver in RESOLVERS:
        (got,) = litert_outputs(model_for(op, x), [x], resolver)
        # Some kernels give the largest float for infinity.
        compared = ~np.isinf(want)
        if resolver == "AUTO":
            compared &= ~np.isnan(want) & (np.abs(x) < RANGE_ON_XNNPACK.get(op, np.inf))
        np.testing.assert_allclose(got[compared], want[compared], rtol=1e-6, err_msg=resolver)


@pytest.mark.parametrize("op", ["erf", "atan"])
@pytest.mark.parametrize("resolver", RESOLVERS)
def test_a_function_has_its_limits_at_infinity(op, resolver):
    x = np.array([np.inf, -np.inf], np.float32)
    (got,) = litert_outputs(model_for(op, x), [x], resolver)
    np.testing.assert_allclose(got, FUNCTIONS[op](x), rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("resolver", RESOLVERS)
def test_nan_is_found(dtype, resolver):
    x = np.array([np.nan, np.inf, -np.inf, 0, np.finfo(dtype).max] * 9, dtype)
    (got,) = litert_outputs(model_for("is_nan", x), [x], resolver)
    np.testing.assert_array_equal(got, np.isnan(x))


@pytest.mark.parametrize("resolver", RESOLVERS)
def test_fmod_of_floats_is_exact(resolver):
    x = np.array([[5.5], [-5.5], [1e9], [-1e-9], [0], [-6]], np.float32)
    divisor = np.array([2, -2, 0.3, -1e-3, np.inf], np.float32)
    (got,) = litert_outputs(model_for("fmod", x, divisor), [x, divisor], resolver)
    np.testing.assert_array_equal(got, np.fmod(x, divisor))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
@pytest.mark.parametrize(
    ("op", "function"),
    [
        ("bitwise_and", np.bitwise_and),
        ("bitwise_or", np.bitwise_or),
        ("bitwise_xor", np.bitwise_xor),
        ("add", np.add),
        ("sub", np.subtract),
        ("mul", np.multiply),
        ("bitwise_not", np.invert),
    ],
)
def test_integer_ops_keep_every_bit(op, function, dtype):
    (rng,) = seeds(1)
    arrays = [random_array(rng, dtype, shape) for shape in ((9, 7), (7,))][: function.nin]
    for array in arrays:
        array.flat[:2] = dtype.limits
    (got,) = litert_outputs(model_for(op, *arrays), arrays, "AUTO")
    np.testing.assert_array_equal(got, function(*arrays), strict=True)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
@pytest.mark.parametrize("op", ["left_shift", "right_shift"])
def test_shifts_by_every_count(op, dtype):
    (rng,) = seeds(1)
    x, count = random_array(rng, dtype, (9, 1)), np.arange(70).astype(dtype.numpy)
    model = model_for(op, x, count)
    (got,) = litert_outputs(model, [x, count], "AUTO")
    within = count[: dtype.bits]
    np.testing.assert_array_equal(got[:, : dtype.bits], getattr(np, op)(x, within), strict=True)
    np.testing.assert_array_equal(got, run(model, x, count))


@pytest.mark.parametrize("dtype", INTEGERS[:-1], ids=str)
def test_fmod_of_integers_has_the_sign_of_the_dividend(dtype):
    (rng,) = seeds(1)
    x = random_array(rng, dtype, (30, 1))
    x[0] = dtype.limits[0]
    divisor = np.array([2, 7, -7, 100, -100]).astype(dtype.numpy)
    (got,) = litert_outputs(model_for("fmod", x, divisor), [x, divisor], "AUTO")
    np.testing.assert_array_equal(got, np.fmod(x, divisor), strict=True)


@pytest.mark.parametrize("op", ["logical_xor", "bitwise_and", "bitwise_or", "bitwise_xor"])
def test_logic_on_bools(op):
    x, y = np.array([[False], [True]]), np.array([False, True])
    (got,) = litert_outputs(model_for(op, x, y), [x, y], "AUTO")
    np.testing.assert_array_equal(got, getattr(np, op)(x, y), strict=True)


@pytest.mark.parametrize("op", ["arg_max", "arg_min"])
def test_the_position_of_an_int64_extreme_is_exact(op):
    x = 2**60 + np.array([[0, 1, 1, -1, -1], [2, 0, 2, 0, 1]])
    model = model_of(f"graph(%x: i64[2,5]) {{\n%y = {op} %x, 1\nreturn %y\n}}")
    (got,) = litert_outputs(model, [x], "AUTO")
    np.testing.assert_array_equal(got, getattr(np, op.replace("_", ""))(x, 1))


def legalizing_steps(body, inputs):
    model = model_of(f"graph({inputs}) {{\n$three: i64[] = 3\n{body}\nreturn %y\n}}")
    history = legalized(model.optimize([]), LITERT)
    assert not history.failures
    assert not any(map(LITERT.refusal, history.module.nodes()))
    old, new = model.module.main, history.module.main
    assert [v.dtype for v in (*new.inputs, *new.outputs)] == [
        v.dtype for v in (*old.inputs, *old.outputs)
    ]
    return history


@pytest.mark.parametrize(
    ("body", "inputs", "is_lossy"),
    [
        ("%v, %i = topk_v2 %x, 2\n%w = cast %i : i64[2]\n%y = div %w, $three", "%x: f32[9]", False),
        ("%s = shape %x out_type=i64\n%t = add %s, $three\n%y = div %t, %s", "%x: f32[n]", False),
        ("%w = cast %x : i64[2]\n%y = div %w, $three", "%x: i16[2]", False),
        ("%w = cast %x : i64[2]\n%p = mul %w, $three\n%y = div %p, $three", "%x: i32[2]", True),
        ("%y = div %x, $three", "%x: i64[2]", True),
        ("%w = cast %x : f64[2]\n%y = less %w, %w", "%x: f32[2]", False),
        ("%w = cast %x : f64[2]\n%y = less %w, %w", "%x: i32[2]", True),
        ("%w = cast %x : f64[2]\n%y = exp %w", "%x: f32[2]", True),
    ],
)
def test_narrowing_is_lossy_unless_the_values_are_known_to_fit(body, inputs, is_lossy):
    history = legalizing_steps(body, inputs)
    assert any(stage.pass_.is_lossy for stage in history.stages) == is_lossy


def test_a_chain_of_float64_ops_is_cast_only_at_its_ends():
    history = legalizing_steps("%a = exp %x\n%b = add %a, %x\n%y = sqrt %b", "%x: f64[3]")
    ops = [node.op for node in history.module.main.nodes]
    assert ops == ["cast", "exp", "cast", "add", "sqrt", "cast"]
    x = np.array([0.1, 2, 5])
    (got,) = litert_outputs(history.model, [x], "AUTO")
    np.testing.assert_allclose(got, np.sqrt(np.exp(x) + x), rtol=1e-6, strict=True)


def test_saving_from_python_names_the_lossy_pass_rather_than_running_it(tmp_path):
    model = model_of("graph(%x: f64[3]) {\n%y = exp %x\nreturn %y\n}")
    with pytest.raises(Error, match=r"no exp for f64; the lossy pass narrow_to_32_bits"):
        model.save(tmp_path / "a.tflite")
    model.optimize("narrow_to_32_bits").model.save(tmp_path / "a.tflite")


@pytest.mark.parametrize(("largest", "fits"), [(40_000, True), (60_000, False)])
def test_a_product_of_looked_up_constants_is_narrowed_only_if_it_fits(largest, fits):
    model = model_of(f"""graph(%i: i32[2]) {{
        $table: i64[2] = [{largest},3]
        $seven: i64[] = 7
        %found = gather $table, %i
        %square = mul %found, %found
        %y = floor_div %square, $seven
        return %y
    }}""")
    history = model.optimize("decompose_for_tflite")
    assert bool(history.steps) == fits
    assert history.model(np.int32([0, 1])).tolist() == [largest**2 // 7, 1]
