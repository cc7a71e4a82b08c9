import numpy as np
import pytest

from onetui.ir import DType
from support import seeds
from support.marks import on_x86
from support.single_op import QUANTIZED, check, elements, ours, quantization


@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        pytest.param(op, dtype, marks=[on_x86] * ((op, dtype) == ("resize_bilinear", DType.U8)))
        for op in ("resize_bilinear", "resize_nearest_neighbor")
        for dtype in (DType.F32, *QUANTIZED)
    ],
    ids=str,
)
@pytest.mark.usefixtures("isa")
def test_resize_matches_litert(op, dtype):
    for rng in seeds(20):
        x = elements(rng, dtype, rng.integers(1, [3, 12, 12, 40]))
        corners = bool(rng.random() < 0.4)
        half = bool(rng.integers(2)) and not (corners and op == "resize_bilinear")
        size, flags = rng.integers(1, 25, 2), {"align_corners": corners, "half_pixel_centers": half}
        check(op, x, size.astype("i4"), input_quant=quantization(rng, dtype), **flags)


def test_float64_matches_float32():
    x = elements(np.random.default_rng(0), DType.F32, (2, 3, 4, 5))
    wide, narrow = (ours("resize_bilinear", x.astype(dtype), [7, 3]) for dtype in ("f8", "f4"))
    np.testing.assert_allclose(wide, narrow, atol=1e-5)
