"""Compares the arithmetic `tflite-micro` with TFLite Micro itself."""

import tempfile
from pathlib import Path

import numpy as np
import pytest

from onetui.ir import DType
from support import assert_same


def micro_interpreter(model):
    runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model.tflite")
        return runtime.Interpreter.from_bytes(path.read_bytes(), arena_size=64 << 20)


def random_frames(rng, model, count):
    """Returns the inputs of `count` runs. Integers cover their whole range."""

    def elements(value):
        if value.dtype is DType.F32:
            return rng.normal(0, 2, value.dims).astype(np.float32)
        return rng.integers(*value.dtype.limits, value.dims, value.dtype.numpy, endpoint=True)

    return [list(map(elements, model.module.main.inputs)) for _ in range(count)]


def assert_matches_micro(model, frames, has_flag=False):
    """Runs the frames in turn, with the state carried.

    With `has_flag`, the last output says whether the others were written.
    """
    micro, run = micro_interpreter(model), None
    names = [value.label for value in model.module.main.inputs]
    for arrays in frames:
        for position, array in enumerate(arrays):
            micro.set_input(array, position)
        micro.invoke()
        inputs = dict(zip(names, arrays, strict=True))
        run = model.run(inputs, after=run, arithmetic="tflite-micro")
        outputs = list(enumerate(run.outputs))
        for position, got in outputs[-1:] if has_flag and not run.outputs[-1] else outputs:
            assert_same(got, micro.get_output(position))
