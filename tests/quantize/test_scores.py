import numpy as np

from onetui import ops


def test_scores_a_little_above_the_calibrated_ones_still_decide():
    with ops.graph() as g:
        x = g.input("x", "f32", (1, 4))
        model = g.model(ops.softmax(ops.fully_connected(x, np.diag(np.float32([1, 8, 8, 8])))))
    rng = np.random.default_rng(0)
    samples = [{"x": rng.uniform(0, 1, (1, 4)).astype(np.float32)} for _ in range(16)]
    samples[0]["x"][0, 0] = 2  # widens the input's range, but not that of the scores
    quantized = model.quantize(samples).model
    probabilities = quantized(np.float32([[0, 1.05, 1.15, 0]]))[0]
    assert probabilities[2] > 1.5 * probabilities[1]
