"""Reading a tensor piece by piece gives what NumPy gives for the whole."""

import functools

import numpy as np
import pytest

from onetui.ir import Quantization, constant
from onetui.ir.quantization import dequantize
from onetui.tensors import regions, scans
from onetui.tensors.viewpoint import Viewpoint

SHAPE = (3, 8, 6)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(scans, "slabs", functools.partial(regions.slabs, limit=11))


@pytest.mark.parametrize(("scales", "block"), [(1, 0), (8, 0), (3 * 2 * 6, 4)])
def test_pieces_add_up_to_the_whole(scales, block):
    rng = np.random.default_rng(0)
    quant = Quantization(rng.uniform(1, 2, scales), rng.integers(-9, 9, scales), 1, block)
    value = constant(rng.integers(-99, 99, SHAPE, np.int8), quant)
    tensor, real = regions.Tensor(value.array, value.type), dequantize(value.type, value.array)
    assert scans.extreme(tensor, +1) == np.unravel_index(real.argmax(), SHAPE)
    assert scans.extreme(tensor, -1) == np.unravel_index(real.argmin(), SHAPE)
    ranges = np.array(scans.channel_ranges(tensor, 1, range(2, 7)))
    wanted = [way(real[:, 2:7], (0, 2)) for way in (np.min, np.max, np.mean)]
    np.testing.assert_allclose(ranges.T[:3], wanted, rtol=1e-5)
    point = Viewpoint(SHAPE, (1, 0, 0), (2, 1), 0)
    np.testing.assert_array_equal(scans.thumbnail(tensor, point, (6, 8)), real[1].T)
    means = real[1].T.reshape(3, 2, 2, 4).mean((1, 3))
    np.testing.assert_allclose(scans.thumbnail(tensor, point, (3, 2), smooth=True), means, 1e-5)
    gap = scans.difference(tensor, regions.Tensor.plain(np.ones(SHAPE, np.float32)))
    np.testing.assert_array_equal(gap.array, real - 1)


def test_a_shrunken_map_keeps_outliers_and_nans():
    array = np.ones(95, np.float32)
    array[3], array[60], array[94] = -7, np.inf, np.nan
    tensor, point = regions.Tensor.plain(array), Viewpoint.of(constant(array), array.shape)
    np.testing.assert_array_equal(scans.thumbnail(tensor, point, (2, 2)), [[-7, 1], [np.nan] * 2])
    assert scans.first_not_finite(tensor) == (94,)
    assert not scans.difference(tensor, tensor).array.any()
