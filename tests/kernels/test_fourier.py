import numpy as np

from onetui.ir import DType
from support import seeds
from support.single_op import check, elements, ours


def test_powers_of_two_match_litert():
    for rng in seeds(12):
        x = elements(rng, DType.F32, rng.integers(1, [3, 20, 40]))
        check("rfft2d", x, (2 ** rng.integers(1, 6, 2)).astype("i4"))


def test_other_lengths_match_numpy():
    for rng in seeds(12):
        x, lengths = elements(rng, DType.F32, (2, 9, 30)), rng.integers(1, [12, 50]).tolist()
        np.testing.assert_allclose(ours("rfft2d", x, lengths)[0], np.fft.rfft2(x, lengths), 0, 1e-4)
