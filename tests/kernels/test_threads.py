import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from onetui import Run
from onetui.ir import Builder, DType, Error, Quantization, TensorType, constant
from onetui.kernels_cy.threads import helped, set_own_limit, set_usual_limit
from onetui.runtime.binding import bind
from onetui.runtime.inputs import complete_inputs
from onetui.runtime.threads import cores
from support import built
from support.commanding import SHAPES, assert_refused, onetui
from support.layer_cases import FLOAT, HYBRID, INT8, UINT8, activations, layer

# Sizes that no tile, vector or number of threads divides, and worth splitting on AVX-512.
LAYERS = {
    "many pixels": ("conv_2d", (2, 37, 41, 19), (21, 3, 3, 19), 0),
    "many filters": ("conv_2d", (1, 13, 9, 67), (531, 3, 3, 67), 0),
    "groups": ("conv_2d", (1, 21, 13, 134), (406, 3, 3, 67), 0),
    "depthwise": ("depthwise_conv_2d", (3, 31, 53, 75), (1, 3, 3, 75), 3),
    "dense": ("fully_connected", (9, 1501), (1301, 1501), 0),
}


def large(name, types=FLOAT):
    op, *shapes = LAYERS[name]
    attrs = {} if name == "dense" else {"padding": "same", "stride": (2, 1)}
    return layer(np.random.default_rng(0), op, types, *shapes, act="none", **attrs)


def run_on(threads, model):
    """The bytes of its one op's result, written over nonsense."""
    graph = model.module.main
    result = np.full(graph.outputs[0].type.nbytes, 0x55, np.uint8)
    kernel, arrays = bind(graph.nodes[0])[1].kernel, complete_inputs(graph, {})
    before, deadline, limit = helped(), time.monotonic() + 30, set_own_limit(threads)
    try:
        while time.monotonic() < deadline:  # on a busy machine the caller often does it all
            kernel(*arrays, written := result.copy())
            if threads == 1 or helped() > before:
                return written.tobytes()
    finally:
        set_own_limit(limit)
    raise AssertionError("the pool never took part")


def assert_same_bits(model):
    assert run_on(3, model) == run_on(1, model)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("types", [FLOAT, INT8])
@pytest.mark.parametrize("name", LAYERS)
def test_layers_keep_their_bits(name, types):
    assert_same_bits(large(name, types))


@pytest.mark.parametrize("types", [UINT8, HYBRID])
def test_other_types_keep_their_bits(types):
    assert_same_bits(large("many pixels", types))


def test_blockwise_layers_keep_their_bits():
    b, rng = Builder(), np.random.default_rng(0)
    quant = Quantization(rng.uniform(0.01, 0.1, 1301 * 32), axis=1, block=32)
    weights = constant(rng.integers(-8, 8, (1301, 1024)).astype(DType.I4.numpy), quant)
    x = b.input(TensorType(DType.F32, (9, 1024)))
    assert_same_bits(built(b, b.fully_connected(x, weights)))


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("dtype", [DType.F32, DType.I8], ids=str)
@pytest.mark.parametrize("shapes", [[(7, 61, 97), (7, 97, 203)], [(211, 97), (97, 403)]], ids=str)
def test_products_keep_their_bits(shapes, dtype):
    b, rng = Builder(), np.random.default_rng(0)
    x, y = (b.input(TensorType(dtype, shape, activations(rng, dtype))) for shape in shapes)
    assert_same_bits(built(b, b.batch_matmul(x, y, quant=activations(rng, dtype, 0.5, 1))))


def test_small_ops_and_plain_runs_stay_on_one_thread():
    small = layer(np.random.default_rng(0), "conv_2d", FLOAT, (1, 16, 16, 8), (8, 3, 3, 8), 0)
    model, before = large("many pixels"), helped()
    for _ in range(20):
        small.run(threads=4), model.run()
    assert helped() == before


@pytest.mark.skipif(cores() < 2, reason="one core gets one thread")
def test_run_takes_a_number_of_threads():
    model, before, deadline = large("many pixels"), helped(), time.monotonic() + 30
    while helped() == before:
        assert time.monotonic() < deadline
        model.run(threads=10**30)
    assert set_own_limit(0) == 0


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2"])
def test_an_impossible_number_is_refused(threads):
    with pytest.raises(Error, match="threads must be a whole number"):
        large("depthwise").run(threads=threads)


def test_python_threads_may_run_at_once():
    models = [large("many pixels"), large("depthwise", INT8)] * 2
    with ThreadPoolExecutor(len(models)) as executor:
        list(executor.map(assert_same_bits, models * 2))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_a_pool_of_its_own():
    model = large("depthwise")
    want = run_on(3, model)
    if not (child := os.fork()):
        same = False
        try:
            signal.alarm(60)
            same = run_on(3, model) == want
        finally:
            os._exit(not same)
    assert os.waitpid(child, 0)[1] == 0


def test_the_flag_holds_for_the_whole_command(monkeypatch):
    limits, run = [], Run.__init__

    def watched(*arguments, **named):
        limits.append(set_usual_limit(1))
        return run(*arguments, **named)

    monkeypatch.setattr(Run, "__init__", watched)
    assert onetui("run", SHAPES, "--threads", 2) == onetui("run", SHAPES)
    assert limits == [min(2, cores()), 1]
    assert_refused("run", SHAPES, "--threads", 0, saying="--threads")
