"""TensorRT's fourteen elementwise operations, in each dtype that it gives them."""

import operator

import numpy as np
import pytest

from onetui.ir import DType, Error
from support.elementwise_cases import evaluate

FLOATS = (DType.F32, DType.F16, DType.BF16)
INTEGERS = (DType.I8, DType.I32, DType.I64)
ARITHMETIC = {
    "add": operator.add,
    "mul": operator.mul,
    "maximum": max,
    "minimum": min,
    "sub": operator.sub,
    "div": lambda a, b: abs(a) // abs(b) * (-1 if a * b < 0 else 1) if type(a) is int else a / b,
    "floor_div": operator.floordiv,
}
COMPARISONS = {"equal": operator.eq, "greater": operator.gt, "less": operator.lt}
LOGIC = {"logical_and": operator.and_, "logical_or": operator.or_, "logical_xor": operator.xor}


def check_every_pair(op, function, dtype, left, right):
    """A column against a row. Python's result is rounded, or wrapped around, into the dtype."""
    a, b = np.array(left, dtype.numpy), np.array(right, dtype.numpy)
    exact = [[function(x, y) for y in b.tolist()] for x in a.tolist()]
    if op in COMPARISONS:
        want = np.array(exact)
    elif dtype.kind == "i":
        want = (np.array(exact, object) % 2**64).astype(np.uint64).astype(dtype.numpy)
    else:
        want = np.array(exact).astype(dtype.numpy)
    got = evaluate(op, a[:, None], b)
    assert (got.dtype, got.tolist()) == (want.dtype, want.tolist())


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS, ids=str)
@pytest.mark.parametrize("op", ARITHMETIC | COMPARISONS)
def test_numbers(op, dtype):
    numbers = [-7, -2, -1, 1, 2, 7, *(dtype.limits if dtype.kind == "i" else (-0.375, 100.5))]
    check_every_pair(op, (ARITHMETIC | COMPARISONS)[op], dtype, [0, *numbers], numbers)


@pytest.mark.parametrize("dtype", [*FLOATS, DType.I8], ids=str)
def test_powers(dtype):
    least = -128 if dtype is DType.I8 else -0.5
    check_every_pair("pow", operator.pow, dtype, [least, -3, -1, 0, 2, 5], [0, 1, 2, 3, 5])
    if dtype in FLOATS:
        check_every_pair("pow", operator.pow, dtype, [0.25, 4], [-2, -0.5, 1.5])


@pytest.mark.parametrize("op", LOGIC)
def test_logic_takes_only_bools(op):
    check_every_pair(op, LOGIC[op], DType.BOOL, [False, True], [False, True])
    for dtype in FLOATS + INTEGERS:
        with pytest.raises(Error, match=f"must be bool, not {dtype}"):
            evaluate(op, *np.ones((2, 1), dtype.numpy))


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS, ids=str)
@pytest.mark.parametrize("op", ["div", "floor_div"])
def test_division_by_zero(op, dtype):
    a, zero = np.array([3, -3, 0], dtype.numpy), np.zeros(1, dtype.numpy)
    if dtype in FLOATS:
        np.testing.assert_array_equal(evaluate(op, a, zero).astype("f4"), [np.inf, -np.inf, np.nan])
    else:
        with pytest.raises(Error, match="division by zero"):
            evaluate(op, a, zero)
