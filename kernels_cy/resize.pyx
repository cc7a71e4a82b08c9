"""Scales channels-last images."""

import numpy as np

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from onetui.kernels_cy.kernel cimport Call, Kernel


cdef extern from "resize.h" nogil:
    ctypedef struct Between:
        int32_t low, high
        float fraction
    ctypedef struct ResizeKernels:
        void (*stretch)(
            size_t, const char*, const char*, const Between*, size_t, size_t, char*
        ) noexcept nogil
        void (*blend)(size_t, const char*, const char*, float, size_t, char*) noexcept nogil
        void (*corners)(
            const uint8_t*, const uint8_t*, float, const Between*, size_t, size_t, uint8_t*
        ) noexcept nogil
    const ResizeKernels* resize_kernels(int isa)

cdef size_t SLACK = 64  # a vector


cdef class Resize(Kernel):
    """`rows` and `columns` tell where in the source each of the result's lies."""

    cdef ptrdiff_t batch, source_height, height, width, channels
    cdef size_t size, source_row, target_row  # in bytes
    cdef const Between* rows
    cdef const Between* columns
    cdef bint unsigned_bytes

    def __init__(self, shape, dtype, rows, columns):
        self.batch, self.source_height, source_width, self.channels = shape
        self.height, self.width, self.size = len(rows), len(columns), dtype.itemsize
        self.rows, self.columns = self.table(rows, shape[1]), self.table(columns, source_width)
        self.source_row = source_width * self.channels * self.size
        self.target_row = self.width * self.channels * self.size
        self.unsigned_bytes = dtype == np.uint8
        self.sizes = (
            self.batch * self.source_height * self.source_row,
            self.batch * self.height * self.target_row,
        )

    cdef const Between* table(self, places, size) except NULL:
        table = np.empty(len(places), "i4,i4,f4")
        table["f0"] = low = np.floor(places).clip(0, size - 1)
        table["f1"] = np.ceil(places).clip(0, size - 1)
        table["f2"] = (places - low).clip(-1, 1)
        return <const Between*>self.keep(table)

    cdef void image(self, const char* source, char* target, char* scratch) noexcept nogil:
        pass

    cdef int run(self, const Call* call) noexcept nogil:
        cdef ptrdiff_t n
        for n in range(self.batch):
            self.image(
                call.data[0] + n * self.source_height * self.source_row,
                call.data[1] + n * self.height * self.target_row,
                call.scratch,
            )
        return 0


cdef class Nearest(Resize):
    cdef void image(self, const char* source, char* target, char* scratch) noexcept nogil:
        cdef size_t pixel = self.channels * self.size
        cdef const char* row
        cdef ptrdiff_t y, x
        for y in range(self.height):
            row = source + self.rows[y].low * self.source_row
            if y and self.rows[y].low == self.rows[y - 1].low:
                memcpy(target, target - self.target_row, self.target_row)
            else:
                for x in range(self.width):
                    memcpy(target + x * pixel, row + self.columns[x].low * pixel, pixel)
            target += self.target_row


cdef class Bilinear(Resize):
    """In float32, float64, bytes or int16. For signed integers, places are whole 1024ths."""

    def __init__(self, shape, dtype, rows, columns):
        if dtype.char not in "fdhbB":
            raise ValueError(f"there is no kernel for {dtype}")
        Resize.__init__(self, shape, dtype, rows, columns)
        self.scratch_size = 2 * (4 * self.width * self.channels + SLACK)

    cdef void image(self, const char* source, char* target, char* scratch) noexcept nogil:
        cdef const ResizeKernels* kernels = resize_kernels(self.isa)
        cdef const char* upper
        cdef const char* lower
        cdef int32_t[2] stretched = [-1, -1]
        cdef Between at
        cdef ptrdiff_t y
        for y in range(self.height):
            at = self.rows[y]
            upper, lower = source + at.low * self.source_row, source + at.high * self.source_row
            if self.unsigned_bytes:
                kernels.corners(
                    <const uint8_t*>upper, <const uint8_t*>lower, at.fraction, self.columns,
                    self.width, self.channels, <uint8_t*>target,
                )
            elif self.size == 8:
                self.doubles(<double*>upper, <double*>lower, at.fraction, <double*>target)
            else:
                upper = self.stretch(source, at.low, stretched, scratch)
                lower = self.stretch(source, at.high, stretched, scratch)
                kernels.blend(
                    self.size, upper, lower, at.fraction, self.width * self.channels, target
                )
            target += self.target_row

    cdef const char* stretch(
        self, const char* source, int32_t row, int32_t* stretched, char* scratch
    ) noexcept nogil:
        """A source row at the result's width. The last even and the last odd one are kept."""
        cdef char* kept = scratch + (row & 1) * (self.scratch_size // 2)
        if stretched[row & 1] != row:
            stretched[row & 1] = row
            resize_kernels(self.isa).stretch(
                self.size, source + row * self.source_row,
                source + self.source_height * self.source_row, self.columns, self.width,
                self.channels, kept,
            )
        return kept

    cdef void doubles(
        self, const double* upper, const double* lower, double down, double* target
    ) noexcept nogil:
        cdef ptrdiff_t x, c, left, right
        cdef double across
        for x in range(self.width):
            across = self.columns[x].fraction
            for c in range(self.channels):
                left = self.columns[x].low * self.channels + c
                right = self.columns[x].high * self.channels + c
                target[x * self.channels + c] = (
                    (upper[left] * (1 - across) + upper[right] * across) * (1 - down)
                    + (lower[left] * (1 - across) + lower[right] * across) * down
                )
