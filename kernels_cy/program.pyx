"""Runs a row of prepared kernels over one block of memory, in one call without the GIL."""

import math

import numpy as np

cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from cpython.ref cimport PyObject
from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy
from posix.stdlib cimport posix_memalign
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec

from onetui.kernels_cy.kernel cimport Call, Kernel, address


cdef extern from *:
    """
    #include <sys/mman.h>
    static void ask_for_huge_pages(void *start, size_t size) {
    #ifdef MADV_HUGEPAGE
      madvise(start, size, MADV_HUGEPAGE);
    #endif
    }
    """
    void ask_for_huge_pages(void* start, size_t size)

cdef size_t HUGE_PAGE = 2 << 20
cdef size_t AHEAD = 4 << 20  # well within a last-level cache; a smaller arena stays there anyway


cdef class Pool:
    """Hands out arenas of one size. Fresh pages cost several runs' time, so it keeps a spare."""

    cdef size_t size
    cdef void* spare

    def __init__(self, size_t size):
        self.size = size

    def take(self):
        cdef Arena arena = Arena.__new__(Arena)
        cdef void* data = self.spare
        cdef bint huge = self.size >= HUGE_PAGE
        self.spare = NULL
        if data == NULL:
            if posix_memalign(&data, HUGE_PAGE if huge else 64, self.size + 1):
                raise MemoryError(f"{self.size} bytes")
            if huge:
                ask_for_huge_pages(data, self.size)
        arena.pool, arena.data, arena.size = self, <char*>data, self.size
        return arena

    def __dealloc__(self):
        free(self.spare)


@cython.no_gc_clear
cdef class Arena:
    """Memory for one run's tensors. It goes back to its pool once no array refers to it."""

    cdef Pool pool
    cdef char* data
    cdef size_t size

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.data, self.size, 0, flags)

    def __dealloc__(self):
        if self.pool is not None and self.pool.spare == NULL:
            self.pool.spare = self.data
        else:
            free(self.data)


cdef object ndarray = np.ndarray, empty = np.empty, contiguous = np.ascontiguousarray


cdef class Ports:
    """Copies tensors into and out of arenas. Each of `slots` is (offset, shape, dtype)."""

    cdef list slots
    cdef size_t extent

    def __init__(self, slots):
        self.slots = []
        for offset, shape, dtype in slots:
            if dtype.hasobject:
                raise ValueError("an arena cannot hold objects")
            size = math.prod(shape) * dtype.itemsize
            self.slots.append((offset, size, shape, dtype))
            self.extent = max(self.extent, <size_t>(offset + size))

    cdef char* start(self, Arena arena) except NULL:
        if arena.size < self.extent:
            raise ValueError("the arena is too small for these tensors")
        return arena.data

    def load(self, Arena arena not None, arrays, tuple keys not None):
        """Fills each slot from the mapping `arrays`, by its key.

        Returns −1, or the index of the first one that is not an array of that shape and dtype.
        """
        cdef char* data = self.start(arena)
        cdef size_t offset, size
        cdef Py_ssize_t i
        for i in range(len(self.slots)):
            offset, size, shape, dtype = <tuple>self.slots[i]
            array = arrays.get(keys[i])
            if not isinstance(array, ndarray) or array.shape != shape or array.dtype != dtype:
                return i
            array = contiguous(array)
            memcpy(data + offset, address(array, size), size)
        return -1

    def copies(self, Arena arena not None):
        """Returns a new array for each slot."""
        cdef char* data = self.start(arena)
        cdef size_t offset, size
        arrays = []
        for offset, size, shape, dtype in self.slots:
            array = empty(shape, dtype)
            memcpy(address(array, size), data + offset, size)
            arrays.append(array)
        return arrays


cdef int64_t nanoseconds() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return <int64_t>now.tv_sec * 1000000000 + now.tv_nsec


cdef struct Step:
    PyObject* kernel
    size_t first_argument
    size_t upcoming, upcoming_size  # the arena past all that has been written by its end


cdef class Program:
    """`calls` are (kernel, arguments); an argument is an offset into the arena or a fixed array."""

    cdef list calls
    cdef object tables
    cdef Step* steps
    cdef size_t* arguments  # pairs: whether it is in the arena, and its offset or address
    cdef size_t count, argument_count, scratch, extent

    def __init__(self, calls, size_t scratch_offset):
        cdef Kernel kernel
        self.calls, self.count, self.scratch = list(calls), len(calls), scratch_offset
        steps, arguments = [], []
        cdef size_t reached = 0, ahead = AHEAD if scratch_offset > AHEAD else 0
        for kernel, places in self.calls:
            steps += <size_t><PyObject*>kernel, len(arguments) // 2
            self.extent = max(self.extent, scratch_offset + kernel.scratch_size)
            for place, size in zip(places, kernel.sizes, strict=True):
                if isinstance(place, int):
                    arguments += 1, place
                    reached = max(reached, <size_t>(place + size))
                else:
                    arguments += 0, <size_t>address(place, size)
            steps += reached, min(ahead, scratch_offset - min(reached, scratch_offset))
        self.extent = max(self.extent, reached)
        self.argument_count = len(arguments) // 2
        self.tables = np.array(steps, np.uintp), np.array(arguments, np.uintp)
        self.steps = <Step*>address(self.tables[0], self.tables[0].nbytes)
        self.arguments = <size_t*>address(self.tables[1], self.tables[1].nbytes)

    cdef char** locate(self, Arena arena) except NULL:
        """The address of each argument. The caller frees them."""
        if arena.size < self.extent:
            raise ValueError("the arena is too small for this program")
        cdef char** data = <char**>malloc((self.argument_count + 1) * sizeof(char*))
        if data == NULL:
            raise MemoryError
        cdef size_t i, base = <size_t>arena.data
        for i in range(self.argument_count):
            data[i] = <char*>(self.arguments[2 * i] * base + self.arguments[2 * i + 1])
        return data

    cdef Py_ssize_t once(self, char* arena, char** data, int64_t* clock) noexcept nogil:
        cdef Call call
        cdef size_t i
        call.scratch = arena + self.scratch
        for i in range(self.count):
            if clock:
                clock[i] = nanoseconds()
            call.data = data + self.steps[i].first_argument
            call.upcoming = arena + self.steps[i].upcoming
            call.upcoming_size = self.steps[i].upcoming_size
            if (<Kernel>self.steps[i].kernel).run(&call):
                return i
        if clock:
            clock[self.count] = nanoseconds()
        return -1

    def run(self, Arena arena not None, list seconds=None):
        """The index of the kernel that failed, or −1. Each one's time is added to `seconds`."""
        cdef int64_t* clock = NULL
        if seconds is not None:
            readings = np.zeros(self.count + 1, np.int64)
            clock = <int64_t*>address(readings, readings.nbytes)
        cdef char** data = self.locate(arena)
        cdef Py_ssize_t failed
        with nogil:
            failed = self.once(arena.data, data, clock)
        free(data)
        if clock:
            seconds.extend((np.diff(readings) * 1e-9).tolist())
        return failed

    def repeat(self, Arena arena not None, flag, double seconds):
        """Runs until the byte `flag` is zero or the time is up: `run`'s result, and how often."""
        cdef const char* going = address(flag, 1)
        cdef char** data = self.locate(arena)
        cdef int64_t end = nanoseconds() + <int64_t>(seconds * 1e9)
        cdef Py_ssize_t failed = -1, count = 0
        with nogil:
            while failed < 0 and going[0] and (count == 0 or nanoseconds() < end):
                failed = self.once(arena.data, data, NULL)
                count += 1
        free(data)
        return failed, count
