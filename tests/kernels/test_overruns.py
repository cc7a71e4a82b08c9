"""Kernels that let vectors run past a pixel must stop at the end of their arrays."""

import ctypes
import mmap

import numpy as np
import pytest

from onetui.ir import DType
from onetui.runtime.binding import bind
from support import seeds
from support.single_op import QUANTIZED, elements, model_for, quantization


def before_a_forbidden_page(array):
    size = (array.nbytes // mmap.PAGESIZE + 1) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    last_page = ctypes.c_void_p(memory.ctypes.data + size)
    assert ctypes.CDLL(None).mprotect(last_page, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    placed = np.ndarray(array.shape, array.dtype, memory, size - array.nbytes)
    placed[...] = array
    return placed


@pytest.mark.parametrize("dtype", [DType.F32, *QUANTIZED], ids=str)
@pytest.mark.usefixtures("isa")
def test_arrays_may_end_where_memory_does(dtype):
    window = {"filter": (3, 2), "stride": (2, 1), "padding": "same"}
    for rng in seeds(6):
        x = elements(rng, dtype, rng.integers(1, [3, 6, 6, rng.choice([4, 70])]))
        for op, constants, attrs in (
            ("max_pool_2d", [], window),
            ("average_pool_2d", [], window),
            ("mean", [[1, 2]], {}),
            ("sum", [[3]], {}),
            ("reduce_min", [[3]], {}),
            ("arg_max", [3], {}),
            ("softmax", [], {}),
            ("resize_bilinear", [rng.integers(1, 9, 2)], {}),
        ):
            model = model_for(op, x, *constants, input_quant=quantization(rng, dtype), **attrs)
            (want,) = model.run({"x": x}).outputs
            got = before_a_forbidden_page(np.zeros_like(want))
            bind(model.module.main.nodes[0])[1].kernel(before_a_forbidden_page(x), got)
            np.testing.assert_array_equal(got, want)
