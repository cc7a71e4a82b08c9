"""Ops that move data, against LiteRT and NumPy."""

import numpy as np
import pytest

import onetui
from onetui.ir import Builder, DType, Quantization, TensorType, constant
from support import assert_matches_litert, built
from support.movement_cases import IN_LITERT, REARRANGING, Case

CASES = 8


def name_of(make):
    return make.__name__.rstrip("_")


def outputs_of(make, seed, dtype, smallest):
    case = Case(seed, dtype, smallest)
    return built(case.b, make(case)).run(case.inputs).outputs


@pytest.mark.parametrize("make", IN_LITERT, ids=name_of)
def test_matches_litert(make):
    for index, dtype in enumerate(IN_LITERT[make].split()):
        for seed in range(index * CASES, (index + 1) * CASES):
            case = Case(seed, DType(dtype))
            assert_matches_litert(built(case.b, make(case)), case.inputs)


@pytest.mark.parametrize("make", REARRANGING, ids=name_of)
def test_every_width_moves_like_strings_even_when_empty(make, isa):
    """Strings go through NumPy's own assignment, and so verify the native copy."""
    for seed in range(8):
        wanted = outputs_of(make, seed, DType.STRING, seed % 2)
        dtype = (DType.F32, DType.U16, DType.F64, DType.C128)[seed // 2]
        for got, words in zip(outputs_of(make, seed, dtype, seed % 2), wanted, strict=True):
            assert got.shape == words.shape
            assert got.reshape(-1).tolist() == [int(word or 0) for word in words.flat]


@pytest.mark.parametrize("dtype", [DType.U8, DType.F32], ids=str)
def test_transposes_of_every_small_plane(dtype, isa):
    for rows in (2, 3, 4, 5, 17, 70):
        for columns in (2, 3, 4, 7, 67):
            case = Case(0, dtype)
            model = built(case.b, case.b.transpose(case.x([2, rows, columns]), [0, 2, 1]))
            (got,) = model.run(case.inputs).outputs
            np.testing.assert_array_equal(got, case.inputs["x0"].swapaxes(1, 2))


def result_of(op, *operands, **attrs):
    b = Builder()
    return built(b, b.op(op, *operands, **attrs)).run().outputs[0]


@pytest.mark.parametrize("mode", ["reflect", "symmetric"])
@pytest.mark.parametrize("shape", [(1, 2), (3, 4)])
def test_a_mirror_wider_than_its_input_goes_on_mirroring(mode, shape):
    x, margins = np.arange(np.prod(shape)).reshape(shape), [[7, 2], [3, 11]]
    got = result_of("mirror_pad", x, margins, mode=mode)
    np.testing.assert_array_equal(got, np.pad(x, margins, mode))


def test_concatenation_applies_its_activation():
    assert result_of("concatenation", [-1.0, 2.0], [9.0], act="relu6").tolist() == [0, 2, 6]


def test_concatenation_rescales_signed_bytes():
    halves = constant(np.array([-100, 6], "i1"), Quantization(0.5, 2))
    wholes = constant(np.array([3], "i1"), Quantization(1.0, -1))
    assert result_of("concatenation", wholes, halves).tolist() == [3, -52, 1]


def test_fill_takes_uint32():
    assert result_of("fill", [2], np.uint32(2**32 - 1)).tolist() == [2**32 - 1] * 2


def test_blockwise_embeddings_scale_each_block():
    table = constant(
        np.array([[1, 2, 3, 4], [5, 6, 7, -8]], "i1"), Quantization([1, 2, 3, 4], None, 1, 2)
    )
    assert result_of("embedding_lookup", [1], table, dtype=DType.F32).tolist() == [
        [15, 18, 28, -32]
    ]


@pytest.mark.parametrize(("lower", "upper"), [(0, 0), (1, -1), (-1, 2), (9, 1)])
def test_band_part(lower, upper):
    x = np.arange(1, 41, dtype="f4").reshape(2, 4, 5)
    want = np.triu(np.tril(x, upper if upper >= 0 else 9), -lower if lower >= 0 else -9)
    np.testing.assert_array_equal(result_of("custom.MatrixBandPart", x, lower, upper), want)


@pytest.mark.parametrize("index", [-1, 3, 2**32 + 1])
@pytest.mark.parametrize(
    "build",
    [
        lambda b, x, i: b.gather(x, i),
        lambda b, x, i: b.gather_nd(x, i),
        lambda b, x, i: b.embedding_lookup(i, x),
        lambda b, x, i: b.scatter_nd(i, 1.0, [3]),
        lambda b, x, i: b.sparse_to_dense(i, [3], 1.0, 0.0),
        lambda b, x, i: b.slice(b.reshape(x, [3]), i, [1]),
    ],
)
def test_an_index_out_of_range_is_an_error(build, index):
    b = Builder()
    x, i = b.input(TensorType(DType.F32, (3, 1))), b.input(TensorType(DType.I64, (1,)), "i")
    with pytest.raises(onetui.Error, match="outside"):
        built(b, build(b, x, i)).run({"i": [index]})


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("dtype", [DType.F32, DType.I8, DType.I16], ids=str)
def test_gathers_of_fixed_indices(dtype):
    """Those that rise evenly are copied as slices."""
    x = np.arange(3 * 70 * 2).reshape(3, 70, 2).astype(dtype.numpy)
    cases = [(2, 0), (2, 1), (2, [1]), (2, [1, 0]), (2, [1, 1]), (0, [0, 2]), (1, [0, 2, 5])]
    for axis, indices in [*cases, (1, np.arange(1, 70, 2)), (1, [[3, 6], [9, 12]])]:
        b = Builder()
        y = b.gather(b.input(TensorType(dtype, x.shape)), np.array(indices, np.int32), axis=axis)
        np.testing.assert_array_equal(built(b, y)(x), x.take(indices, axis), strict=True)


@pytest.mark.parametrize("indices", [[-1, 0], [2, 4], [4]])
def test_a_fixed_index_outside_its_axis_is_an_error(indices):
    b = Builder()
    y = b.gather(b.input(TensorType(DType.F32, (4,))), np.array(indices, np.int32))
    with pytest.raises(onetui.ir.Error, match="outside"):
        built(b, y).run()
