import numpy as np
import pytest

from onetui.ir import DType, Error, Quantization
from support import seeds
from support.single_op import QUANTIZED, check, elements, ours, quantization

PLAIN = [DType.F32, DType.I32, DType.I64]


def random_reduction(rng, dtype, longest=150):
    shape = rng.integers(1, 5, rng.integers(1, 6))
    shape[rng.choice([-1, -1, 0])] = rng.integers(1, longest)
    axes = rng.integers(-shape.size, shape.size, rng.integers(0, 4)).astype("i4")
    return elements(rng, dtype, shape), axes, bool(rng.integers(2))


@pytest.mark.parametrize("dtype", [*PLAIN, *QUANTIZED], ids=str)
@pytest.mark.usefixtures("isa")
def test_reductions_match_litert(dtype):
    for op in ("mean", "sum", "reduce_max", "reduce_min"):
        for rng in seeds(6 if dtype.bits > 16 and dtype.kind == "i" else 20):
            x, axes, keep = random_reduction(rng, dtype)
            quant = None if op.startswith("reduce") else quantization(rng, dtype)
            check(op, x, axes, input_quant=quantization(rng, dtype), quant=quant, keep_dims=keep)


@pytest.mark.parametrize("dtype", [*PLAIN, DType.I8, DType.I16], ids=str)
def test_product_matches_litert(dtype):
    for rng in seeds(20):
        x, axes, keep = random_reduction(rng, dtype, longest=4)
        quants = {}
        if dtype in QUANTIZED:
            scale = 1 / dtype.limits[1]
            quants = {
                name: Quantization(scale * rng.uniform(0.5, 2), 3 * (dtype is DType.I8))
                for name in ("input_quant", "quant")
            }
        check("reduce_prod", x, axes, keep_dims=keep, **quants)


@pytest.mark.parametrize("op", ["reduce_any", "reduce_all"])
def test_logical_reductions_match_litert(op):
    for rng in seeds(15):
        x, axes, keep = random_reduction(rng, DType.BOOL)
        check(op, x, axes, keep_dims=keep)


@pytest.mark.parametrize("op", ["mean", "sum", "reduce_prod", "reduce_max", "reduce_min"])
def test_empty_reductions_match_litert(op):
    for dtype in ("f4", "i4"):
        check(op, np.zeros((2, 0, 3), dtype), [1])
        assert ours(op, np.zeros((2, 0, 3), dtype), [2])[0].shape == (2, 0)


@pytest.mark.parametrize("dtype", ["f8", "i1", "u1", "i2", "u2", "u4", "u8"])
def test_unquantized_dtypes_match_numpy(dtype):
    x = np.random.default_rng(0).integers(-100, 100, (3, 4, 5)).astype(dtype)
    for axes in ((1,), (0, 2), (2,)):
        for op, want in {
            "sum": x.sum(axes, dtype),
            "reduce_prod": x.prod(axes, dtype),
            "reduce_max": x.max(axes),
            "reduce_min": x.min(axes),
        }.items():
            np.testing.assert_array_equal(ours(op, x, axes)[0], want, strict=True)
    np.testing.assert_array_equal(ours("arg_max", x, 1)[0], x.argmax(1))
    np.testing.assert_array_equal(ours("cumsum", x, 1)[0], x.cumsum(1, dtype))
    np.testing.assert_array_equal(ours("topk_v2", x, 5)[0], np.sort(x)[..., ::-1])


@pytest.mark.parametrize("dtype", [DType.F32, DType.I8, DType.U8, DType.I32, DType.BOOL], ids=str)
@pytest.mark.usefixtures("isa")
def test_positions_match_litert(dtype):
    for rng in seeds(20):
        x, *_ = random_reduction(rng, dtype)
        x = x.round() if dtype is DType.F32 else x  # ties
        op, axis = rng.choice(["arg_max", "arg_min"]), rng.choice([-1, rng.integers(x.ndim)])
        check(str(op), x, [int(axis)], output_type=rng.choice([DType.I32, DType.I64]))


@pytest.mark.parametrize("dtype", PLAIN, ids=str)
def test_cumsum_matches_litert(dtype):
    for rng in seeds(10):
        x, _, reverse = random_reduction(rng, dtype)
        axis, exclusive = int(rng.integers(-x.ndim, x.ndim)), bool(rng.integers(2))
        check("cumsum", x, axis, exclusive=exclusive, reverse=reverse)


@pytest.mark.parametrize("dtype", [DType.F32, DType.I32], ids=str)
def test_segments_match_litert(dtype):
    for rng in seeds(6):
        x = elements(rng, dtype, rng.integers(1, 7, 3))
        numbers = np.cumsum([0, *rng.integers(0, 2, len(x) - 1)]).astype("i4")
        check("segment_sum", x, numbers)
        numbers = rng.integers(-1, 4, x.shape[: rng.integers(1, 3)]).astype("i4")
        for fold in ("sum", "prod", "max", "min"):
            check(f"unsorted_segment_{fold}", x, numbers, [5])
    with pytest.raises(Error, match="segment number"):
        ours("unsorted_segment_sum", np.ones(2, "f4"), [0, 2], 2)


@pytest.mark.parametrize("dtype", [*PLAIN, *QUANTIZED], ids=str)
def test_top_k_matches_litert(dtype):
    for rng in seeds(8):
        x, *_ = random_reduction(rng, dtype)
        check("topk_v2", x, int(rng.integers(x.shape[-1])) + 1)
