import numpy as np
import pytest

from onetui.ir import DType, Quantization
from support import seeds
from support.single_op import QUANTIZED, check, elements, ours, quantization


def random_rows(rng, dtype):
    length = rng.choice([1, 2, rng.integers(3, 20), rng.integers(20, 400)])
    return elements(rng, dtype, (*rng.integers(1, 12, rng.integers(0, 3)), length))


@pytest.mark.usefixtures("isa")
class TestAgainstLiteRT:
    @pytest.mark.parametrize("dtype", [DType.F32, *QUANTIZED], ids=str)
    def test_softmax(self, dtype):
        for rng in seeds(25):
            x, beta = random_rows(rng, dtype), float(rng.choice([1, rng.uniform(0.3, 3)]))
            check("softmax", x, input_quant=quantization(rng, dtype), beta=beta)

    @pytest.mark.parametrize("op", ["log_softmax", "l2_normalization"])
    @pytest.mark.parametrize("dtype", [DType.F32, DType.I8, DType.U8], ids=str)
    def test_others(self, op, dtype):
        for rng in seeds(20):
            check(op, random_rows(rng, dtype), input_quant=quantization(rng, dtype))


def test_softmax_from_bytes_to_int16_matches_litert():
    wide = {"dtype": DType.I16, "quant": Quantization(1 / 65536, -32768)}
    for rng in seeds(10):
        check("softmax", random_rows(rng, DType.I8), input_quant=Quantization(0.1), **wide)


def test_softmax_of_many_equal_bytes_rounds_to_zero():
    (y,) = ours("softmax", np.zeros(5000, "u1"), input_quant=Quantization(0.1))
    assert not y.any()


def test_softmax_keeps_masks_and_nan():
    x = np.float32([[0, -np.inf, 0], [1, np.nan, 2]])
    np.testing.assert_array_equal(ours("softmax", x)[0], [[0.5, 0, 0.5], [np.nan] * 3])


@pytest.mark.parametrize("op", ["softmax", "log_softmax", "l2_normalization"])
def test_float64_matches_float32(op):
    x = elements(np.random.default_rng(0), DType.F32, (3, 17))
    np.testing.assert_allclose(ours(op, x.astype("f8")), ours(op, x), 0, 1e-5)
    assert ours(op, x[:, :0])[0].shape == (3, 0)


def test_local_response_matches_litert():
    """Compares with LiteRT's default kernel.

    Its reference kernel omits the window's last channel.
    """
    for rng in seeds(10):
        attrs = dict(zip(("bias", "alpha", "beta"), rng.uniform(0.1, 2, 3).tolist(), strict=True))
        attrs["resolver"] = "BUILTIN"
        x = elements(rng, DType.F32, rng.integers(1, 9, 4))
        check("local_response_normalization", x, radius=int(rng.integers(6)), **attrs)


@pytest.mark.parametrize("shape, axes", [((2, 3, 4, 5), (1, 2)), ((2, 5, 7), (2,))])
def test_instance_norm(shape, axes):
    rng = np.random.default_rng(0)
    x, (gamma, beta) = elements(rng, DType.F32, shape), elements(rng, DType.F32, (2, 5))
    unit = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 0.1)
    spread = (5, 1) if x.ndim == 3 else 5
    want = np.maximum(unit * gamma.reshape(spread) + beta.reshape(spread), 0)
    (got,) = ours("instance_norm", x, gamma, beta, epsilon=0.1, act="relu")
    np.testing.assert_allclose(got, want, atol=1e-5)


def test_rms_norm():
    x = elements(np.random.default_rng(0), DType.F32, (2, 3, 5))
    want = x[0, 0] * x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.1)
    np.testing.assert_allclose(ours("rms_norm", x, x[0, 0], epsilon=0.1)[0], want, atol=1e-5)


@pytest.mark.parametrize("mode, want", [("gpt_neox", [-3, -4, 1, 2]), ("gpt_j", [-2, 1, -4, 3])])
def test_rope_rotates_pairs_by_a_right_angle(mode, want):
    x = np.float32([[[[1, 2, 3, 4]]]])
    (got,) = ours("rope", x, np.ones_like(x), np.zeros_like(x), mode=mode)
    assert got.ravel().tolist() == want
