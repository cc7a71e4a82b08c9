"""What counts as rounding, element by element."""

import pickle

import numpy as np
import pytest

from onetui.ir import DType, TensorType
from onetui.runtime.checking.judging import check
from onetui.runtime.checking.tolerance import Tolerance
from onetui.runtime.tracing.cache import TensorCache


def verdict(expected, actual, rerun=None):
    tolerance = Tolerance.of(TensorType(DType.of(expected), expected.shape))
    return check(expected, pickle.loads(pickle.dumps(actual)), tolerance, rerun)


@pytest.fixture
def scores():
    return np.random.default_rng(0).normal(size=200_000).astype(np.float32)


@pytest.mark.parametrize("mask", [-1e4, -1e9, np.finfo(np.float32).min, -np.inf])
def test_a_mask_excuses_no_error_beside_it(scores, mask):
    scores[::2] = mask
    wrong = scores.copy()
    wrong[-1] += 0.001
    assert verdict(scores, wrong).reason == "values"
    assert verdict(
        scores, np.nextafter(scores, 0, where=scores > -10, out=scores.copy())
    ).reason == ("float_rounding")


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_the_tolerance_follows_the_tensor_s_scale(scores, scale):
    scores *= np.float32(scale)
    assert verdict(scores, scores + np.float32(1e-6 * scale)).outcome == "rounding"
    assert verdict(scores, scores + np.float32(1e-3 * scale)).outcome == "different"


def test_an_element_that_is_tiny_by_chance_is_judged_with_the_rest(scores):
    scores *= 1000
    scores[5] = 1e-9
    assert verdict(scores, scores + np.float32(1e-3)).outcome == "rounding"


def test_a_sum_that_cancels_is_judged_by_its_terms():
    terms = np.float32([0.7, -0.3, -0.4])

    def rerun(change):
        return change(terms).sum(keepdims=True)

    total = rerun(np.asarray)
    assert verdict(total, total + np.float32(7e-9)).outcome == "different"
    assert verdict(total, total + np.float32(7e-9), rerun).outcome == "rounding"
    assert verdict(total, total + np.float32(1e-3), rerun).outcome == "different"


@pytest.mark.parametrize("large", [np.int64([2**62, -(2**62)]), np.uint64([2**64 - 2, 2**53])])
def test_large_integers_compare_exactly(large):
    assert verdict(large, large.copy()).outcome == "identical"
    found = verdict(large, large + 1)
    assert (found.outcome, found.max_error) == ("different", 1)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_the_imaginary_part_counts(dtype):
    array = np.array([1 + 2j, 3 - 1j], dtype)
    assert verdict(array, array.conj()).max_error == 4
    assert verdict(array, array * (1 + np.finfo(dtype).eps)).outcome == "rounding"


def test_a_spilling_cache_keeps_little_in_memory_and_loses_nothing():
    cache = TensorCache(budget=100 << 20)
    with cache.spilling():
        for key in range(8):
            cache.put(key, [np.full((4, 1 << 18), key, np.float64).T])
        assert cache.size <= 16 << 20
        assert all(np.array_equal(cache.get(k)[0], np.full((1 << 18, 4), k)) for k in range(8))
    assert cache.get(0) is None
