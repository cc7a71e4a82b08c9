"""What each method gains, and the traps of quantization."""

import numpy as np
import pytest

import onetui
from onetui.passes.quantize.observing import Samples
from onetui.passes.quantize.plan import Histogram
from onetui.passes.quantize.ranges import chosen_range
from support.commanding import SHAPES, assert_refused
from support.quantizing import DRAWINGS, UNEVEN, built, normal, on_runtime, sqnr, sqnr_of


def after(history, name):
    stage = next(stage for stage in history.stages if stage.pass_.name == name)
    return onetui.Model(history.module_at(stage.end))


def test_equalization_rescues_what_min_max_ruins():
    model = onetui.load(UNEVEN)
    assert model.quantize(DRAWINGS, fast=True).sqnr_db < 6
    assert model.quantize(DRAWINGS).sqnr_db > 35


def residual(b, x):
    sizes = np.logspace(-2, 0, 8, dtype=np.float32)
    a = b.conv_2d(x, normal(8, 1, 1, 3) * sizes[:, None, None, None], normal(8) * sizes, act="relu")
    c = b.depthwise_conv_2d(a, normal(1, 3, 3, 8), normal(8, seed=1) * sizes, padding="same")
    y = b.max_pool_2d(b.prelu(b.add(a, c), normal(8, seed=2)), filter=(2, 2), stride=(2, 2))
    y = b.pad(y, [[0, 0], [0, 0], [0, 0], [2, 0]])
    return b.hard_swish(
        b.conv_2d(y, normal(4, 1, 1, 10) / np.pad(sizes, (2, 0), constant_values=1), normal(4))
    )


def test_equalization_keeps_the_float_results_through_residuals_pools_and_pads():
    model, samples = built((1, 6, 6, 3), residual), normal(16, 1, 6, 6, 3)
    done = model.quantize({"x": samples})
    equalized = after(done, "equalize_channels")
    assert sqnr_of(model, equalized, normal(4, 1, 6, 6, 3, seed=1)) > 110
    peaks = [np.abs(m.run({"x": samples[0]})["t5"]).max((0, 1, 2)) for m in (model, equalized)]
    assert peaks[1].max() == pytest.approx(peaks[0].max())  # the range stays
    assert peaks[1].min() > 2 * peaks[0].min()
    verdicts = [step.verdict for step in done.steps if step.pass_name == "equalize_channels"]
    assert {verdict.outcome for verdict in verdicts} <= {"identical", "rounding"}


def test_rounding_with_compensation_beats_rounding_to_nearest():
    mixing = normal(6, 64)  # inputs that go together, as real ones do
    samples = (normal(200, 1, 6) @ mixing + normal(200, 1, 64) / 20).astype(np.float32)
    model = built((1, 64), lambda b, x: b.fully_connected(x, normal(16, 64), normal(16)))
    nearest, fitted = (
        model.quantize({"x": samples[:128]}, "int4", fast=f).model for f in (True, False)
    )
    assert sqnr_of(model, fitted, samples[128:]) > sqnr_of(model, nearest, samples[128:]) + 10


def attention(b, x):
    outliers = np.where(np.arange(32) % 16, 1, 80).astype(np.float32)
    wide = b.mul(b.tanh(x), outliers)
    q, k = (
        b.fully_connected(wide, normal(32, 32, seed=n) / outliers / 6, keep_num_dims=True)
        for n in (1, 2)
    )
    return b.batch_matmul(b.softmax(b.batch_matmul(q, k, adj_y=True)), q)


def test_smoothing_moves_outliers_into_the_weights():
    model, samples = built((1, 6, 32), attention), normal(32, 1, 6, 32)
    done = model.quantize({"x": samples}, format="onnx")
    unseen = normal(8, 1, 6, 32, seed=1)
    assert sqnr_of(model, after(done, "smooth_activations"), unseen) > 100
    plain = model.quantize({"x": samples}, format="onnx", fast=True).model
    assert sqnr_of(model, done.model, unseen) > sqnr_of(model, plain, unseen) + 6


def test_a_range_clips_a_rare_outlier_only_if_that_lowers_the_error():
    counts = np.zeros(1000)
    counts[:100], counts[-1] = 1e6, 1
    histogram = Histogram(0, 10, counts)
    assert chosen_range([histogram], None) == (0, 10)
    assert chosen_range([histogram], 4)[1] < 4
    counts[-1] = 1e4
    assert chosen_range([histogram], 4)[1] > 9.5


@pytest.mark.parametrize("fast", [True, False])
def test_dead_channels_and_a_bias_that_would_overflow(fast, tmp_path):
    weights, bias = normal(4, 8), np.float32([0, 0, 3, 1])
    weights[1], weights[2] = 0, 1e-12
    model = built((1, 8), lambda b, x: b.fully_connected(x, weights, bias))
    model.quantize({"x": normal(32, 1, 8)}, fast=fast).model.save(path := tmp_path / "net.tflite")
    samples = normal(32, 1, 8)
    for xnnpack in (True, False):
        found = np.concatenate(on_runtime(path, samples, xnnpack))
        assert np.abs(found[:, 1]).max() == 0
        assert np.abs(found[:, 2] - 3).max() < 0.06
        assert sqnr(np.concatenate([model(x) for x in samples]), found) > 30


def test_a_mask_does_not_swallow_a_range():
    mask = np.float32([0, 0, 0, -3.4e38])
    model = built(
        (1, 8),
        lambda b, x: b.softmax(
            b.add(
                b.fully_connected(x, normal(4, 8) / 3),
                b.mul(b.logistic(b.sum(x, [1], keep_dims=True)), mask),
            )
        ),
    )
    samples = normal(32, 1, 8)
    done = model.quantize({"x": samples})
    assert any("mask" in reason for reason in done.left_in_float.values())
    assert sqnr_of(model, done.model, samples) > 30


def test_bad_samples_are_named(tmp_path):
    samples = normal(8, 3, 32, 32)
    samples[5, 0, 0, 0] = np.nan
    np.save(data := tmp_path / "data.npy", samples)
    flags = "quantize", SHAPES, "-o", tmp_path / "out.tflite", "--calibrate"
    assert_refused(*flags, data, saying="data.npy[5]: the input image holds a NaN")
    (folder := tmp_path / "photos").mkdir()
    (folder / "a.png").write_bytes(next(DRAWINGS.glob("*/*.png")).read_bytes())
    (folder / "b.png").write_text("not an image")
    assert_refused(*flags, folder, saying="b.png")
    assert not (tmp_path / "out.tflite").exists()


def test_cached_samples_are_read_once_as_far_as_they_fit(monkeypatch):
    monkeypatch.setattr("onetui.passes.quantize.observing._CACHED_BYTES", 8)
    reads = []
    samples = Samples(lambda n: reads.append(n) or [np.float32([n])], str, range(3)).cached()
    assert [samples.read(n)[0][0] for n in (0, 1, 2, 0, 1, 2)] == [0, 1, 2, 0, 1, 2]
    assert reads == [0, 1, 2, 2]
