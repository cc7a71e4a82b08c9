"""What every kernel shares: its life cycle, and the choice of instruction set."""

import numpy as np

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdlib cimport getenv


cdef extern from "processor.h":
    const char* ISA_NAMES
    int best_isa()

_SUPPORTED = tuple(ISA_NAMES.decode().split()[:best_isa() + 1])
_ALIGNMENT = 64


def instruction_sets():
    """Those that this processor runs, best last."""
    return _SUPPORTED


def instruction_set():
    """The one that new kernels use: the best, unless ONETUI_ISA names another."""
    cdef const char* wanted = getenv("ONETUI_ISA")
    name = wanted.decode("utf-8", "replace") if wanted and wanted[0] else _SUPPORTED[-1]
    if name not in _SUPPORTED:
        choices = ", ".join(_SUPPORTED)
        raise ValueError(f"ONETUI_ISA is {name}, but this build and processor run {choices}")
    return name


cdef char* address(array, size_t size) except NULL:
    """Where a C-contiguous array's data is, after checking that it has `size` bytes."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef char* data = <char*>view.buf
    cdef size_t found = view.len
    PyBuffer_Release(&view)
    if found != size:
        raise ValueError(f"a kernel was configured for {size} bytes and given {found}")
    return data if size else <char*>""


cdef class Kernel:
    """Configured with shapes, prepared once with constants, then run many times without the GIL.

    A subclass's `__init__` configures it and sets `sizes`, the bytes of each array in a call, which
    every caller checks. `run` changes nothing in the kernel, so threads may share one. It touches
    no byte outside those arrays and `scratch_size` bytes of scratch, and returns 0, or 1 to raise
    `failure`.
    """

    def __cinit__(self):
        self.isa = _SUPPORTED.index(instruction_set())
        self.kept = []

    cdef const char* keep(self, array) except NULL:
        """An aligned copy that lives as long as the kernel."""
        array = np.asarray(array)
        cdef const char* data
        self.kept_space(array.shape, array.dtype, array.nbytes, &data)[...] = array
        return data

    cdef kept_space(self, shape, dtype, size_t size, const char** data):
        """An aligned array of `size` bytes to fill, which lives as long as the kernel."""
        store = np.empty(size + <size_t>_ALIGNMENT, np.uint8)
        self.kept.append(store)
        cdef char* start = address(store, store.nbytes)
        cdef size_t skip = -<size_t>start % <size_t>_ALIGNMENT
        data[0] = start + skip
        return np.ndarray(shape, dtype, store, skip)

    cdef int run(self, const Call* call) noexcept nogil:
        return 1

    def __call__(self, *arrays):
        """Runs once: the operands, then arrays for the results."""
        if len(arrays) != len(self.sizes):
            raise ValueError(f"a kernel takes {len(self.sizes)} arrays, not {len(arrays)}")
        scratch = np.empty(self.scratch_size, np.uint8)
        cdef Call call = Call(NULL, NULL, NULL, 0)
        cdef int failed
        call.scratch = address(scratch, self.scratch_size)
        call.data = <char**>PyMem_Malloc(len(arrays) * sizeof(char*))
        if call.data == NULL:
            raise MemoryError
        try:
            for index, array in enumerate(arrays):
                call.data[<Py_ssize_t>index] = address(array, self.sizes[index])
            with nogil:
                failed = self.run(&call)
        finally:
            PyMem_Free(call.data)
        if failed:
            raise ValueError(self.failure)
